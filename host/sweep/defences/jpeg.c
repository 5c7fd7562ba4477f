#include <stdlib.h>

#include "host/io/codec.h"
#include "host/sweep/defence.h"
#include "kernels/kernel.h"

static const rap_option jpeg_options[] = {
    {"quality", RAP_INT, 0, .preset = "75", .min = 1, .max = 100, .help = "libjpeg's scale"},
    {0},
};

static bool jpeg_apply(const rap_defence_use *use, const rap_defence_block *block, rap_error *error)
{
    const size_t elements = rap_block_elements(block);
    bool ok = true;
    for (size_t n = 0; ok && n < block->count; n++) {
        rap_image image;
        ok = rap_image_alloc(&image, block->height, block->width, 3, error);
        for (size_t i = 0; ok && i < elements; i++)
            image.pixels[i] =
                (uint8_t)rap_clamp(rintf(block->input[n * elements + i]), 0.0F, 255.0F);
        ok = ok && rap_jpeg_round_trip(&image, (int)*(const long *)&use->config, error);
        for (size_t i = 0; ok && i < elements; i++)
            block->output[n * elements + i] = image.pixels[i];
        free(image.pixels);
    }
    return ok;
}

const rap_defence rap_defence_jpeg = {
    .name = "jpeg",
    .summary = "JPEG compression, as Pillow does it",
    .options = jpeg_options,
    .apply = jpeg_apply,
};
