#include "host/attack/mixup.h"

/* Its struct is one double. */
static const rap_option ftm_options[] = {
    {"size", RAP_REAL, 0, .preset = "0.01", .min = 1e-6, .max = 1,
     .help = "the length of a layer's perturbation over that of its output"},
    {0},
};

static bool ftm_resolve(void *config, rap_config *run, rap_error *error)
{
    (void)error;
    ((rap_mixing *)rap_config_of(run, "cfm"))->tuning = *(const double *)config;
    return true;
}

const rap_method rap_method_ftm = {
    .name = "ftm",
    .summary = "feature tuning mixup: cfm, with a learnt perturbation of each layer's output",
    .paper = "Liang et al., CVPR 2025",
    .variants = "This is the authors'. TransferAttack never updates the perturbations, so there it "
                "equals CFM.",
    .implies = "cfm",
    .options = ftm_options,
    .resolve = ftm_resolve,
};
