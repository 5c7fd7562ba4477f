/* JPEG files, through libjpeg. As in Pillow, the EXIF orientation is not applied. */
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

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

static bool read_pixels(struct jpeg_decompress_struct *jpeg, handler *h, const uint8_t *data,
                        size_t size, rap_image *image)
{
    if (setjmp(h->escape))
        return false;
    jpeg_create_decompress(jpeg);
    jpeg_mem_src(jpeg, data, size);
    jpeg_read_header(jpeg, TRUE);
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
        rap_image_from_inks(image);
    return true;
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
