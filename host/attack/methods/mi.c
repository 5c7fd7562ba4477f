#include "host/attack/site.h"

/* Its struct is one double, which ni reads too. */
static const rap_option mi_options[] = {
    {"decay", RAP_REAL, 0, .preset = "1", .max = 2,
     .help = "the share of the momentum that each iteration keeps"},
    {0},
};

static rap_tensor *mi_emit(rap_site *site, void *config, rap_tensor *gradient)
{
    site->update.in[2] = rap_total_abs(site->graph, gradient);
    site->update.out[1] =
        site->momentum ? site->momentum : rap_keep(rap_scratch_like(site->graph, gradient));
    site->update.params.step.decay = (float)*(const double *)config;
    return gradient;
}

const rap_method rap_method_mi = {
    .name = "mi",
    .summary = "momentum over gradients scaled to a mean absolute value of 1",
    .paper = "Dong et al., CVPR 2018",
    .variants = "Zhao et al. and BlackboxBench do not scale the gradient under the logit loss.",
    .options = mi_options,
    .emit[RAP_STAGE_UPDATE] = mi_emit,
};
