#include "host/attack/site.h"

typedef struct {
    long samples;
    double reach;
    rap_tensor *direction;
} emi_config;

static const rap_option emi_options[] = {
    {"samples", RAP_INT, offsetof(emi_config, samples), .preset = "11", .min = 2, .max = 1e4,
     .help = "evenly spaced points in each iteration"},
    {"reach", RAP_REAL, offsetof(emi_config, reach), .preset = "7", .max = 1000,
     .help = "how far they go each way, in steps"},
    {0},
};

static bool emi_resolve(void *config, rap_config *run, rap_error *error)
{
    (void)error;
    run->schedule.samples = ((const emi_config *)config)->samples;
    return true;
}

static void emi_prepare(rap_site *site, void *config)
{
    ((emi_config *)config)->direction = rap_site_state(site, site->clean, 0.0F);
}

static rap_tensor *emi_sample(rap_site *site, void *config, rap_tensor *image)
{
    const emi_config *emi = config;
    const float reach = rap_levels(emi->reach * site->config.step);
    return rap_blend_to(site->graph, NULL,
                        (rap_blending){image, emi->direction, .keep = 1.0F, .factor = -reach,
                                       .slope = 2.0F * reach / (float)(emi->samples - 1)});
}

static rap_tensor *emi_merge(rap_site *site, void *config, rap_tensor *gradient)
{
    return rap_blend_to(site->graph, ((const emi_config *)config)->direction,
                        rap_site_by_mean(site, gradient, 1.0F));
}

const rap_method rap_method_emi = {
    .name = "emi",
    .summary = "enhanced momentum: averages over points along the last iteration's gradient",
    .paper = "Wang et al., BMVC 2021",
    .variants = "The authors take the surrogate's prediction for the label.",
    .implies = "mi",
    .role = RAP_ROLE_SAMPLES,
    .options = emi_options,
    .brief = true,
    .resolve = emi_resolve,
    .prepare = emi_prepare,
    .emit = {[RAP_STAGE_SAMPLE] = emi_sample, [RAP_STAGE_MERGE] = emi_merge},
};
