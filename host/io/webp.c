/* WebP files, through libwebp. Its decoder of animations reads still images too, and Pillow takes
 * the first frame. */
#include <string.h>
#include <webp/demux.h>

#include "host/io/codec.h"

bool rap_webp_decode(const uint8_t *data, size_t size, rap_image *image, rap_error *error)
{
    int width = 0, height = 0, timestamp = 0;
    if (!WebPGetInfo(data, size, &width, &height))
        return rap_fail(error, RAP_INPUT, "damaged WebP: it has no header");
    if (!rap_image_alloc(image, height, width, 3, error))
        return false;
    WebPAnimDecoder *decoder = WebPAnimDecoderNew(&(WebPData){.bytes = data, .size = size}, NULL);
    WebPAnimInfo canvas = {0};
    uint8_t *rgba = NULL;
    const bool ok = WebPAnimDecoderGetInfo(decoder, &canvas) && (int)canvas.canvas_width == width &&
                    (int)canvas.canvas_height == height &&
                    WebPAnimDecoderGetNext(decoder, &rgba, &timestamp);
    for (size_t i = 0; ok && i < (size_t)height * width; i++)
        memcpy(image->pixels + 3 * i, rgba + 4 * i, 3);
    WebPAnimDecoderDelete(decoder);
    return ok || rap_fail(error, RAP_INPUT, "damaged WebP: its pixels cannot be decoded");
}
