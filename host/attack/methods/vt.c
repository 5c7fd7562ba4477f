/* Sample 0 gives the iteration's gradient, and the others the correction for the next iteration. */
#include "host/attack/site.h"

typedef struct {
    long samples;
    double radius;
    bool ahead;
    rap_gradient_sum total, correction;
} vt_config;

static const rap_option vt_options[] = {
    {"samples", RAP_INT, offsetof(vt_config, samples), .preset = "20", .min = 1, .max = 1e4,
     .help = "neighbours in each iteration"},
    {"radius", RAP_REAL, offsetof(vt_config, radius), .preset = "1.5", .max = 100,
     .help = "of their uniform noise, over eps"},
    {"ahead", RAP_FLAG, offsetof(vt_config, ahead), .preset = "false",
     .help = "with ni, they lie around its look-ahead point"},
    {0},
};

static bool vt_resolve(void *config, rap_config *run, rap_error *error)
{
    (void)error;
    run->schedule.samples = 1 + ((const vt_config *)config)->samples;
    return true;
}

static void vt_prepare(rap_site *site, void *config)
{
    vt_config *vt = config;
    vt->total = rap_site_sum(site, site->clean);
    /* Zero, with a factor that any gradient outweighs. */
    vt->correction.values = rap_site_state(site, site->clean, 0.0F);
    vt->correction.weights = rap_site_state(site, vt->total.weights, -1e30F);
}

static rap_tensor *vt_sample(rap_site *site, void *config, rap_tensor *image)
{
    const vt_config *vt = config;
    return site->phase ? rap_site_jitter(site, vt->ahead ? image : site->iterate, vt->radius)
                       : image;
}

static rap_tensor *vt_collect(rap_site *site, void *config, rap_tensor *gradient)
{
    const vt_config *vt = config;
    if (site->phase == 0) {
        rap_site_add(site, vt->total, site->gradient, 1.0F, true);
        rap_site_add(site, vt->total, vt->correction, 1.0F, false);
    }
    rap_site_add(site, vt->correction, site->gradient,
                 site->phase ? 1.0F / (float)vt->samples : -1.0F, true);
    return gradient;
}

static rap_tensor *vt_merge(rap_site *site, void *config, rap_tensor *gradient)
{
    (void)site, (void)gradient;
    return ((const vt_config *)config)->total.values;
}

const rap_method rap_method_vt = {
    .name = "vt",
    .summary = "variance tuning: adds how the last iteration's neighbours differed from it",
    .paper = "Wang and He, CVPR 2021",
    .variants = "With ni, TransferAttack samples around the look-ahead point. BlackboxBench and "
                "torchattack take 5 samples.",
    .implies = "mi",
    .role = RAP_ROLE_SAMPLES,
    .options = vt_options,
    .brief = true,
    .library_defaults = RAP_DEFAULTS("vt.ahead", "true"),
    .resolve = vt_resolve,
    .prepare = vt_prepare,
    .emit = {[RAP_STAGE_SAMPLE] = vt_sample,
             [RAP_STAGE_COLLECT] = vt_collect,
             [RAP_STAGE_MERGE] = vt_merge},
    .phase = rap_first_sample_differs,
};
