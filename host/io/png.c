/* PNG files, through libpng. */
#include <png.h>
#include <stdio.h>
#include <string.h>

#include "host/io/codec.h"

typedef struct {
    const uint8_t *data;
    size_t left;
} source;

static void read_bytes(png_structp png, png_bytep to, size_t count)
{
    source *from = png_get_io_ptr(png);
    if (count > from->left)
        png_error(png, "the file is truncated");
    memcpy(to, from->data, count);
    from->data += count;
    from->left -= count;
}

static void on_error(png_structp png, png_const_charp message)
{
    rap_error_set(png_get_error_ptr(png), RAP_INPUT, "damaged PNG: %s", message);
    png_longjmp(png, 1);
}

/* Warnings concern chunks, such as colour profiles, that do not affect the pixels. */
static void on_warning(png_structp png, png_const_charp message)
{
    (void)png, (void)message;
}

static bool read_pixels(png_structp png, png_infop info, rap_image *image, rap_error *error)
{
    if (setjmp(png_jmpbuf(png)))
        return false;
    png_read_info(png, info);
    /* Pillow keeps the high byte of 16 bits, but clips plain grey to white, which we do not. */
    if (png_get_color_type(png, info) == PNG_COLOR_TYPE_GRAY)
        png_set_scale_16(png);
    else
        png_set_strip_16(png);
    png_set_expand(png);
    png_set_strip_alpha(png);
    png_set_gray_to_rgb(png);
    const int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    if (!rap_image_alloc(image, png_get_image_height(png, info), png_get_image_width(png, info), 3,
                         error))
        return false;
    for (int pass = 0; pass < passes; pass++)
        for (size_t y = 0; y < (size_t)image->height; y++)
            png_read_row(png, image->pixels + y * image->width * 3, NULL);
    png_read_end(png, NULL);
    return true;
}

bool rap_png_decode(const uint8_t *data, size_t size, rap_image *image, rap_error *error)
{
    source from = {data, size};
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, error, on_error, on_warning);
    png_infop info = png_create_info_struct(png);
    png_set_read_fn(png, &from, read_bytes);
    const bool ok = info ? read_pixels(png, info, image, error)
                         : rap_fail(error, RAP_SYSTEM, "libpng cannot start");
    png_destroy_read_struct(&png, &info, NULL);
    return ok;
}

bool rap_png_encode(FILE *file, const char *name, const rap_image *image, rap_error *error)
{
    png_image png = {.version = PNG_IMAGE_VERSION,
                     .width = image->width,
                     .height = image->height,
                     .format = PNG_FORMAT_RGB};
    return png_image_write_to_stdio(&png, file, 0, image->pixels, 0, NULL) ||
           (ferror(file) ? rap_fail_errno(error, name)
                         : rap_fail(error, RAP_SYSTEM, "%s: %s", name, png.message));
}

bool rap_image_write(const char *path, const rap_image *image, rap_error *error)
{
    FILE *file = fopen(path, "wb");
    if (!file)
        return rap_fail_errno(error, path);
    bool ok = rap_png_encode(file, path, image, error);
    if (fclose(file) != 0 && ok)
        ok = rap_fail_errno(error, path);
    return ok;
}
