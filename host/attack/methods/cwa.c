/* Sample 0 steps back on the whole ensemble. Then each member in turn moves that point forward, and
 * the way from the iterate to where it ends stands in for the gradient. */
#include "host/attack/site.h"

typedef struct {
    double reverse, rate;
    rap_tensor *point, *momentum;
} cwa_config;

static const rap_option cwa_options[] = {
    {"reverse", RAP_REAL, offsetof(cwa_config, reverse), .preset = "1/15", .max = 1,
     .help = "the step back, over eps"},
    {"rate", RAP_REAL, offsetof(cwa_config, rate), .preset = "250", .max = 1e6,
     .help = "the factor on the members' momentum"},
    {0},
};

static bool cwa_resolve(void *config, rap_config *run, rap_error *error)
{
    (void)config, (void)error;
    run->schedule.samples = 2;
    run->schedule.by_member = true;
    return true;
}

static void cwa_prepare(rap_site *site, void *config)
{
    cwa_config *cwa = config;
    cwa->point = rap_keep(rap_scratch_like(site->graph, site->clean));
    cwa->momentum = rap_site_state(site, site->clean, 0.0F);
    rap_blend_to(site->graph, site->iterate,
                 (rap_blending){rap_site_jitter(site, site->clean, 1.0), .keep = 1.0F,
                                .centre = site->clean, .radius = rap_levels(site->config.eps)});
}

static int cwa_phase(long sample)
{
    return (int)sample;
}

static rap_tensor *cwa_sample(rap_site *site, void *config, rap_tensor *image)
{
    return site->phase ? ((const cwa_config *)config)->point : image;
}

static rap_tensor *cwa_collect(rap_site *site, void *config, rap_tensor *gradient)
{
    const cwa_config *cwa = config;
    const float radius = rap_levels(site->config.eps);
    if (site->phase == 0) {
        rap_site_store(site, site->iterate, cwa->point);
        rap_site_step(site, cwa->point, gradient, -(float)cwa->reverse * radius, site->clean,
                      radius);
        return gradient;
    }
    rap_blending terms = rap_site_by_length(site, gradient, 1.0F);
    terms.x = cwa->momentum;
    terms.keep = 1.0F;
    rap_blend_to(site->graph, cwa->momentum, terms);
    rap_blend_to(site->graph, cwa->point,
                 (rap_blending){cwa->point, cwa->momentum, .keep = 1.0F,
                                .factor = rap_levels(cwa->rate), .centre = site->clean,
                                .radius = radius});
    return gradient;
}

static rap_tensor *cwa_merge(rap_site *site, void *config, rap_tensor *gradient)
{
    (void)gradient;
    return rap_blend_to(site->graph, NULL,
                        (rap_blending){((const cwa_config *)config)->point, site->iterate,
                                       .keep = 1.0F, .factor = -1.0F});
}

const rap_method rap_method_cwa = {
    .name = "cwa",
    .summary = "common weakness: a step back on the ensemble, then one forward on each member",
    .paper = "Chen et al., ICLR 2024",
    .variants = "TransferAttack scales the update over the whole batch, and not for each image.",
    .implies = "mi",
    .role = RAP_ROLE_SAMPLES,
    .options = cwa_options,
    .brief = true,
    .defaults = RAP_DEFAULTS("step", "eps/5"),
    .library_defaults = RAP_DEFAULTS("step", "eps/5"),
    .resolve = cwa_resolve,
    .prepare = cwa_prepare,
    .emit = {[RAP_STAGE_SAMPLE] = cwa_sample,
             [RAP_STAGE_COLLECT] = cwa_collect,
             [RAP_STAGE_MERGE] = cwa_merge},
    .phase = cwa_phase,
};
