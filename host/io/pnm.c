/* PPM and PGM files, through libjpeg-turbo's loader. */
#include <string.h>
#include <turbojpeg.h>

#include "host/io/codec.h"

bool rap_pnm_decode(const char *path, rap_image *image, rap_error *error)
{
    int width = 0, height = 0, format = TJPF_RGB;
    uint8_t *pixels = tjLoadImage(path, &width, 1, &height, &format, 0);
    if (!pixels)
        return rap_fail(error, RAP_INPUT, "damaged PPM or PGM: its pixels cannot be decoded");
    const bool ok = rap_image_alloc(image, height, width, 3, error);
    if (ok)
        memcpy(image->pixels, pixels, (size_t)height * width * 3);
    tjFree(pixels);
    return ok;
}
