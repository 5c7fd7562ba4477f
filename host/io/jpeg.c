#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <jpeglib.h>

#include <jerror.h>

#include "host/io/codec.h"

typedef struct {
    struct jpeg_error_mgr base;
    jmp_buf escape;
    rap_error *error;
} handler;

static void on_error(j_common_ptr jpeg)
{
    handler *h = (handler *)jpeg->err;
    char message[JMSG_LENGTH_MAX];
    h->base.format_message(jpeg, message);
    rap_error_set(h->error, RAP_INPUT, "damaged JPEG: %s", message);
    longjmp(h->escape, 1);
}

/* libjpeg only warns of a truncated or corrupt file, and makes up the missing pixels. */
static void on_message(j_common_ptr jpeg, int level)
{
    const int code = jpeg->err->msg_code;
    if (level < 0 && code != JWRN_EXTRANEOUS_DATA && code != JWRN_JFIF_MAJOR &&
        code != JWRN_NOT_SEQUENTIAL)
        on_error(jpeg);
}

static size_t exif_number(const uint8_t *at, int bytes, bool big_endian)
{
    size_t value = 0;
    for (int i = 0; i < bytes; i++)
        value = value << 8 | at[big_endian ? i : bytes - 1 - i];
    return value;
}

/* The EXIF orientation: 1, upright, to 8. */
static int orientation_of(const struct jpeg_decompress_struct *jpeg)
{
    enum { PREFIX = 6, ENTRY = 12, ORIENTATION_TAG = 0x112 };
    for (jpeg_saved_marker_ptr marker = jpeg->marker_list; marker; marker = marker->next) {
        if (marker->data_length < PREFIX + 8 || memcmp(marker->data, "Exif\0", PREFIX) != 0)
            continue;
        const uint8_t *tiff = marker->data + PREFIX;
        const size_t size = marker->data_length - PREFIX;
        const bool big = tiff[0] == 'M';
        size_t at = exif_number(tiff + 4, 4, big) + 2;
        for (size_t left = at <= size ? exif_number(tiff + at - 2, 2, big) : 0;
             left > 0 && at + ENTRY <= size; left--, at += ENTRY)
            if (exif_number(tiff + at, 2, big) == ORIENTATION_TAG)
                return (int)exif_number(tiff + at + 8, 2, big);
    }
    return 1;
}

static bool turn_upright(rap_image *image, int orientation, rap_error *error)
{
    if (orientation < 2 || orientation > 8)
        return true;
    const bool transposed = orientation >= 5;
    const bool mirror_x = orientation == 2 || orientation == 3 || orientation >= 7;
    const bool mirror_y =
        orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
    const rap_image from = *image;
    if (!rap_image_alloc(image, transposed ? from.width : from.height,
                         transposed ? from.height : from.width, 3, error)) {
        *image = from;
        return false;
    }
    for (size_t y = 0; y < (size_t)from.height; y++)
        for (size_t x = 0; x < (size_t)from.width; x++) {
            const size_t row = mirror_y ? from.height - 1 - y : y,
                         column = mirror_x ? from.width - 1 - x : x;
            const size_t to =
                transposed ? column * image->width + row : row * image->width + column;
            memcpy(image->pixels + 3 * to, from.pixels + 3 * (y * from.width + x), 3);
        }
    free(from.pixels);
    return true;
}

/* JPEG files hold inverted inks, so each colour is a product with the black. */
static void inks_to_rgb(rap_image *image)
{
    uint8_t *p = image->pixels;
    for (size_t i = 0; i < (size_t)image->height * image->width; i++) {
        const int black = p[4 * i + 3];
        for (size_t c = 0; c < 3; c++)
            p[3 * i + c] = (uint8_t)((p[4 * i + c] * black + 127) / 255);
    }
}

static bool read_pixels(struct jpeg_decompress_struct *jpeg, handler *h, const uint8_t *data,
                        size_t size, rap_image *image)
{
    if (setjmp(h->escape))
        return false;
    jpeg_create_decompress(jpeg);
    jpeg_mem_src(jpeg, data, size);
    jpeg_save_markers(jpeg, JPEG_APP0 + 1, 0xffff);
    jpeg_read_header(jpeg, TRUE);
    const int orientation = orientation_of(jpeg);
    const size_t channels = jpeg->num_components == 4 ? 4 : 3;
    jpeg->out_color_space = channels == 4 ? JCS_CMYK : JCS_RGB;
    if (!rap_image_alloc(image, jpeg->image_height, jpeg->image_width, channels, h->error))
        return false;
    jpeg_start_decompress(jpeg);
    while (jpeg->output_scanline < jpeg->output_height) {
        JSAMPROW row = image->pixels + channels * jpeg->output_scanline * image->width;
        jpeg_read_scanlines(jpeg, &row, 1);
    }
    jpeg_finish_decompress(jpeg);
    if (channels == 4)
        inks_to_rgb(image);
    return turn_upright(image, orientation, h->error);
}

bool rap_jpeg_decode(const uint8_t *data, size_t size, rap_image *image, rap_error *error)
{
    handler h = {.error = error};
    struct jpeg_decompress_struct jpeg = {.err = jpeg_std_error(&h.base)};
    h.base.error_exit = on_error;
    h.base.emit_message = on_message;
    const bool ok = read_pixels(&jpeg, &h, data, size, image);
    jpeg_destroy_decompress(&jpeg);
    return ok;
}

static bool write_pixels(struct jpeg_compress_struct *jpeg, handler *h, const rap_image *image,
                         int quality, uint8_t **data, unsigned long *size)
{
    if (setjmp(h->escape))
        return false;
    jpeg_create_compress(jpeg);
    jpeg_mem_dest(jpeg, data, size);
    jpeg->image_width = image->width;
    jpeg->image_height = image->height;
    jpeg->input_components = 3;
    jpeg->in_color_space = JCS_RGB;
    jpeg_set_defaults(jpeg);
    jpeg_set_quality(jpeg, quality, TRUE);
    jpeg_start_compress(jpeg, TRUE);
    while (jpeg->next_scanline < jpeg->image_height) {
        JSAMPROW row = image->pixels + (size_t)3 * jpeg->next_scanline * image->width;
        jpeg_write_scanlines(jpeg, &row, 1);
    }
    jpeg_finish_compress(jpeg);
    return true;
}

bool rap_jpeg_round_trip(rap_image *image, int quality, rap_error *error)
{
    handler h = {.error = error};
    struct jpeg_compress_struct jpeg = {.err = jpeg_std_error(&h.base)};
    h.base.error_exit = on_error;
    uint8_t *data = NULL;
    unsigned long size = 0;
    const bool written = write_pixels(&jpeg, &h, image, quality, &data, &size);
    jpeg_destroy_compress(&jpeg);
    if (!written)
        return false; /* libjpeg may have freed `data` while growing it */
    free(image->pixels);
    image->pixels = NULL;
    const bool ok = rap_jpeg_decode(data, size, image, error);
    free(data);
    return ok;
}
