#include "host/attack/method.h"

typedef struct {
    double decay;
} mi_config;

static const rap_option mi_options[] = {
    {"decay", RAP_REAL, offsetof(mi_config, decay), .preset = "1", .max = 2,
     .help = "the share of the momentum that each iteration keeps"},
    {0},
};

static rap_tensor *mi_emit(rap_site *site, const void *config, rap_tensor *gradient)
{
    site->update.in[2] = rap_total_abs(site->graph, gradient);
    site->update.out[1] = rap_keep(rap_scratch_like(site->graph, gradient));
    site->update.params.step.decay = (float)((const mi_config *)config)->decay;
    return gradient;
}

const rap_method rap_method_mi = {
    .name = "mi",
    .summary = "momentum over gradients scaled to a mean absolute value of 1",
    .paper = "Dong et al., CVPR 2018",
    .stage = RAP_STAGE_UPDATE,
    .options = mi_options,
    .emit = mi_emit,
};
