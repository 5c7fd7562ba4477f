/* Reads an image file in the format that its first bytes name, whatever its extension. */
#include <stdlib.h>
#include <string.h>

#include "host/base/files.h"
#include "host/io/codec.h"

enum { MOST_PIXELS = 200000000, LARGEST_FILE = 1 << 30 };

bool rap_image_alloc(rap_image *image, size_t height, size_t width, size_t channels,
                     rap_error *error)
{
    if ((double)height * (double)width > MOST_PIXELS)
        return rap_fail(error, RAP_INPUT, "%zux%zu pixels is over the limit of %d megapixels",
                        width, height, MOST_PIXELS / 1000000);
    *image = (rap_image){(int)height, (int)width, rap_alloc(height * width, channels, error)};
    return image->pixels != NULL;
}

void rap_image_from_inks(rap_image *image)
{
    uint8_t *p = image->pixels;
    for (size_t i = 0; i < (size_t)image->height * image->width; i++) {
        const int black = p[4 * i + 3];
        for (size_t c = 0; c < 3; c++)
            p[3 * i + c] = (uint8_t)((p[4 * i + c] * black + 127) / 255);
    }
}

static bool starts_with(const uint8_t *data, size_t size, const char *magic)
{
    return size >= strlen(magic) && memcmp(data, magic, strlen(magic)) == 0;
}

static bool decode(const char *path, const uint8_t *data, size_t size, rap_image *image,
                   rap_error *error)
{
    if (size == 0)
        return rap_fail(error, RAP_INPUT, "the file is empty");
    if (starts_with(data, size, "\x89PNG"))
        return rap_png_decode(data, size, image, error);
    if (starts_with(data, size, "\xFF\xD8"))
        return rap_jpeg_decode(data, size, image, error);
    if (starts_with(data, size, "RIFF"))
        return rap_webp_decode(data, size, image, error);
    if (starts_with(data, size, "II") || starts_with(data, size, "MM"))
        return rap_tiff_decode(path, image, error);
    if (starts_with(data, size, "BM"))
        return rap_bmp_decode(data, size, image, error);
    if (size > 1 && data[0] == 'P' && data[1] && strchr("2356", data[1]))
        return rap_pnm_decode(path, image, error);
    if (starts_with(data, size, "\x80"))
        return rap_fail(error, RAP_INPUT,
                        "a pickle, not an image; tools/convert makes a data set of a CIFAR batch");
    return rap_fail(error, RAP_INPUT,
                    "not a PNG, JPEG, BMP, PPM, PGM, TIFF or WebP image; convert it or remove it");
}

bool rap_image_read(const char *path, int size, rap_image *image, rap_error *error)
{
    rap_pool pool = {0};
    size_t length = 0;
    *image = (rap_image){0};
    const uint8_t *data = (uint8_t *)rap_file_read(&pool, path, LARGEST_FILE, &length, error);
    const bool ok = data && ((decode(path, data, length, image, error) &&
                              (size <= 0 || rap_image_resize(image, size, size, error))) ||
                             rap_fail_in(error, "%s", path));
    rap_pool_free(&pool);
    if (!ok) {
        free(image->pixels);
        *image = (rap_image){0};
    }
    return ok;
}
