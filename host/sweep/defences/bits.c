#include <math.h>

#include "host/sweep/defence.h"

static const rap_option bits_options[] = {
    {"depth", RAP_INT, 0, .preset = "4", .min = 1, .max = 8, .help = "bits left in each channel"},
    {0},
};

static bool bits_apply(const rap_defence_use *use, const rap_defence_block *block, rap_error *error)
{
    (void)error;
    const double steps = (double)((1L << *(const long *)&use->config) - 1);
    for (size_t i = 0; i < block->count * rap_block_elements(block); i++)
        block->output[i] = (float)(rint(block->input[i] * steps / 255.0) * 255.0 / steps);
    return true;
}

const rap_defence rap_defence_bits = {
    .name = "bits",
    .summary = "bit-depth reduction (Xu et al., NDSS 2018)",
    .options = bits_options,
    .apply = bits_apply,
};
