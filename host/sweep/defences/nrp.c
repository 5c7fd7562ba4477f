#include "host/sweep/defence.h"
#include "kernels/kernel.h"

static const rap_option nrp_options[] = {
    {"weights", RAP_TEXT, 0, .preset = "nrp", .placeholder = "MODEL", .help = "from tools/convert"},
    {0},
};

static const char *nrp_network(const void *config)
{
    return *(const char *const *)config;
}

static bool purify(const rap_defence_use *use, const rap_defence_block *block, const float *input,
                   rap_error *error)
{
    if (!rap_classifier_run(use->network, block->count, input, block->output, error))
        return false;
    for (size_t i = 0; i < block->count * rap_block_elements(block); i++)
        block->output[i] = rintf(255.0F * rap_clamp(block->output[i], 0.0F, 1.0F));
    return true;
}

static bool nrp_apply(const rap_defence_use *use, const rap_defence_block *block, rap_error *error)
{
    return purify(use, block, block->input, error);
}

static bool dynamic_apply(const rap_defence_use *use, const rap_defence_block *block,
                          rap_error *error)
{
    rap_add_noise(block, 0.05F * 255.0F, 16.0F);
    for (size_t i = 0; i < block->count * rap_block_elements(block); i++)
        block->output[i] = rap_clamp(block->output[i], 0.0F, 255.0F);
    return purify(use, block, block->output, error);
}

const rap_defence rap_defence_nrp = {
    .name = "nrp",
    .summary = "the neural representation purifier (Naseer et al., CVPR 2020)",
    .options = nrp_options,
    .apply = nrp_apply,
    .network = nrp_network,
};

const rap_defence rap_defence_nrp_dynamic = {
    .name = "nrp-dynamic",
    .summary = "the same after adding noise",
    .options = nrp_options,
    .apply = dynamic_apply,
    .network = nrp_network,
};
