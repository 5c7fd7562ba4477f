#include "host/attack/site.h"

typedef struct {
    long samples;
    double radius, reach, decay;
    rap_tensor *directions; /* a stack, with one for each sample */
    rap_gradient_sum total;
} mef_config;

static const rap_option mef_options[] = {
    {"samples", RAP_INT, offsetof(mef_config, samples), .preset = "20", .min = 1, .max = 1000,
     .help = "neighbours in each iteration"},
    {"radius", RAP_REAL, offsetof(mef_config, radius), .preset = "2", .max = 100,
     .help = "of their uniform noise, over eps"},
    {"reach", RAP_REAL, offsetof(mef_config, reach), .preset = "0.15", .max = 100,
     .help = "how far each moves along its own direction, over eps"},
    {"decay", RAP_REAL, offsetof(mef_config, decay), .preset = "0.9", .max = 1,
     .help = "the share of that direction that is taken off the next one"},
    {0},
};

static bool mef_resolve(void *config, rap_config *run, rap_error *error)
{
    (void)error;
    run->schedule.samples = ((const mef_config *)config)->samples;
    return true;
}

static void mef_prepare(rap_site *site, void *config)
{
    mef_config *mef = config;
    const rap_tensor stack = {RAP_F32, (int)mef->samples * site->clean->h, site->clean->w, .c = 3};
    mef->directions = rap_site_state(site, &stack, 0.0F);
    mef->total = rap_site_sum(site, site->clean);
}

static rap_tensor *mef_sample(rap_site *site, void *config, rap_tensor *image)
{
    const mef_config *mef = config;
    return rap_blend_to(site->graph, NULL,
                        (rap_blending){rap_site_jitter(site, image, mef->radius), mef->directions,
                                       .keep = 1.0F,
                                       .factor = rap_levels(mef->reach * site->config.eps)});
}

static rap_tensor *mef_collect(rap_site *site, void *config, rap_tensor *gradient)
{
    const mef_config *mef = config;
    rap_blending terms = rap_site_by_mean(site, gradient, 1.0F);
    terms.x = mef->directions;
    terms.keep = -(float)mef->decay;
    rap_blend_to(site->graph, mef->directions, terms);
    rap_site_add(site, mef->total, site->gradient, 1.0F, true);
    return gradient;
}

static rap_tensor *mef_merge(rap_site *site, void *config, rap_tensor *gradient)
{
    (void)site, (void)gradient;
    return ((const mef_config *)config)->total.values;
}

const rap_method rap_method_mef = {
    .name = "mef",
    .summary = "maximin expected flatness: neighbours that each follow their own past gradients",
    .paper = "Qiu et al., arXiv 2405.16181",
    .implies = "mi",
    .role = RAP_ROLE_SAMPLES,
    .options = mef_options,
    .brief = true,
    .defaults = RAP_DEFAULTS("iterations", "20", "mi.decay", "0.5"),
    .library_defaults = RAP_DEFAULTS("iterations", "20"),
    .resolve = mef_resolve,
    .prepare = mef_prepare,
    .emit = {[RAP_STAGE_SAMPLE] = mef_sample,
             [RAP_STAGE_COLLECT] = mef_collect,
             [RAP_STAGE_MERGE] = mef_merge},
};
