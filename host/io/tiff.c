/* The first page of a TIFF file, through libtiff. In this format alone, Pillow applies the
 * orientation tag. */
#include <stdlib.h>
#include <string.h>
#include <tiffio.h>

#include "host/io/codec.h"

typedef struct {
    char text[1024]; /* the size that libtiff asks for; empty until something fails */
} complaint;

static int on_error(TIFF *tiff, void *context, const char *module, const char *format,
                    va_list arguments)
{
    (void)tiff, (void)module;
    complaint *first = context;
    if (!*first->text)
        vsnprintf(first->text, sizeof first->text, format, arguments);
    return 1;
}

/* Most warnings concern tags, but libjpeg's mean that it made up pixels. */
static int on_warning(TIFF *tiff, void *context, const char *module, const char *format,
                      va_list arguments)
{
    return module && strcmp(module, "JPEGLib") == 0
               ? on_error(tiff, context, module, format, arguments)
               : 1;
}

static uint16_t field_of(TIFF *tiff, uint32_t tag)
{
    uint16_t value = 0;
    TIFFGetFieldDefaulted(tiff, tag, &value);
    return value;
}

static bool is_premultiplied(TIFF *tiff)
{
    uint16_t count = 0, *kinds = NULL;
    TIFFGetFieldDefaulted(tiff, TIFFTAG_EXTRASAMPLES, &count, &kinds);
    return count && kinds[0] == EXTRASAMPLE_ASSOCALPHA;
}

/* libtiff would flip the rows, multiply by alpha and round 16 bits. Pillow does none of these. */
static void keep_samples(TIFFRGBAImage *reader)
{
    reader->req_orientation = reader->orientation = ORIENTATION_TOPLEFT;
    for (size_t i = 0; i <= UINT16_MAX; i++) {
        if (reader->UaToAa)
            reader->UaToAa[i] = (uint8_t)i;
        if (reader->Bitdepth16To8)
            reader->Bitdepth16To8[i] = (uint8_t)(i >> 8);
    }
}

static void store_pixel(uint32_t packed, bool inks, bool premultiplied, uint8_t *to)
{
    const uint32_t alpha = TIFFGetA(packed);
    for (int c = 0; c < (inks ? 4 : 3); c++) {
        uint32_t level = packed >> 8 * c & 255;
        if (premultiplied)
            level = alpha ? rap_min(level * 255 / alpha, 255) : 0;
        to[c] = (uint8_t)(inks ? 255 - level : level);
    }
}

static bool read_pixels(TIFFRGBAImage *reader, bool inks, rap_image *image, rap_error *error)
{
    const int orientation = reader->orientation;
    const bool transposed = orientation >= ORIENTATION_LEFTTOP;
    const bool mirror_x = orientation == 2 || orientation == 3 || orientation >= 7;
    const bool mirror_y =
        orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
    const bool premultiplied = is_premultiplied(reader->tif);
    const size_t height = reader->height, width = reader->width, channels = inks ? 4 : 3;
    if (!rap_image_alloc(image, transposed ? width : height, transposed ? height : width, channels,
                         error))
        return false;
    uint32_t *raster = rap_alloc(height * width, sizeof *raster, error);
    if (!raster)
        return false;
    keep_samples(reader);
    const bool ok = TIFFRGBAImageGet(reader, raster, width, height);
    for (size_t y = 0; ok && y < height; y++)
        for (size_t x = 0; x < width; x++) {
            const size_t row = mirror_y ? height - 1 - y : y, column = mirror_x ? width - 1 - x : x;
            const size_t to = transposed ? column * height + row : row * width + column;
            store_pixel(raster[y * width + x], inks, premultiplied, image->pixels + channels * to);
        }
    free(raster);
    if (ok && inks)
        rap_image_from_inks(image);
    return ok || rap_fail(error, RAP_INPUT, "damaged TIFF");
}

static bool read_page(TIFF *tiff, complaint *first, rap_image *image, rap_error *error)
{
    const uint16_t colours = field_of(tiff, TIFFTAG_PHOTOMETRIC);
    if (field_of(tiff, TIFFTAG_SAMPLEFORMAT) != SAMPLEFORMAT_UINT || colours > PHOTOMETRIC_YCBCR)
        return rap_fail(error, RAP_INPUT,
                        "a TIFF of floats, signed numbers or Lab colours; convert it to 8-bit RGB");
    /* Read as RGBA, the inks arrive untouched, to be rounded as Pillow does. */
    const bool inks = colours == PHOTOMETRIC_SEPARATED &&
                      field_of(tiff, TIFFTAG_SAMPLESPERPIXEL) == 4 &&
                      TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_RGB);
    TIFFRGBAImage reader;
    if (!TIFFRGBAImageBegin(&reader, tiff, 1, first->text))
        return false;
    const bool ok = read_pixels(&reader, inks, image, error);
    TIFFRGBAImageEnd(&reader);
    return ok;
}

bool rap_tiff_decode(const char *path, rap_image *image, rap_error *error)
{
    enum { LARGEST_STRIP = 1 << 30 };
    TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
    if (!options)
        return rap_fail(error, RAP_SYSTEM, "libtiff cannot start");
    complaint first = {""};
    TIFFOpenOptionsSetErrorHandlerExtR(options, on_error, &first);
    TIFFOpenOptionsSetWarningHandlerExtR(options, on_warning, &first);
    TIFFOpenOptionsSetMaxSingleMemAlloc(options, LARGEST_STRIP);
    TIFF *tiff = TIFFOpenExt(path, "r", options);
    TIFFOpenOptionsFree(options);
    if (!tiff)
        return rap_fail(error, RAP_INPUT, "damaged TIFF: %s", first.text);
    *first.text = '\0'; /* it opened, so a complaint was of a tag that can be done without */
    const bool ok = read_page(tiff, &first, image, error);
    TIFFClose(tiff);
    return *first.text ? rap_fail(error, RAP_INPUT, "damaged or unusual TIFF: %s", first.text) : ok;
}
