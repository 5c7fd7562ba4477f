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

static bool decode(const uint8_t *data, size_t size, rap_image *image, rap_error *error)
{
    if (size >= 4 && memcmp(data, "\x89PNG", 4) == 0)
        return rap_png_decode(data, size, image, error);
    if (size >= 2 && memcmp(data, "\xFF\xD8", 2) == 0)
        return rap_jpeg_decode(data, size, image, error);
    return rap_fail(error, RAP_INPUT, size ? "not a PNG or JPEG image" : "the file is empty");
}

bool rap_image_read(const char *path, int size, rap_image *image, rap_error *error)
{
    rap_pool pool = {0};
    size_t length = 0;
    *image = (rap_image){0};
    const uint8_t *data = (uint8_t *)rap_file_read(&pool, path, LARGEST_FILE, &length, error);
    const bool ok = data && ((decode(data, length, image, error) &&
                              (size <= 0 || rap_image_resize(image, size, size, error))) ||
                             rap_fail_in(error, "%s", path));
    rap_pool_free(&pool);
    if (!ok) {
        free(image->pixels);
        *image = (rap_image){0};
    }
    return ok;
}
