/* Samples come in pairs: a neighbour, and then one step down its gradient. */
#include "host/attack/site.h"

typedef struct {
    long samples;
    double radius;
    rap_gradient_sum total;
} pgn_config;

static const rap_option pgn_options[] = {
    {"samples", RAP_INT, offsetof(pgn_config, samples), .preset = "20", .min = 1, .max = 1e4,
     .help = "neighbours in each iteration, of two gradients each"},
    {"radius", RAP_REAL, offsetof(pgn_config, radius), .preset = "3", .max = 100,
     .help = "of their uniform noise, over eps"},
    {0},
};

static bool pgn_resolve(void *config, rap_config *run, rap_error *error)
{
    (void)error;
    run->schedule.samples = 2 * ((const pgn_config *)config)->samples;
    return true;
}

static void pgn_prepare(rap_site *site, void *config)
{
    ((pgn_config *)config)->total = rap_site_sum(site, site->clean);
}

static int pgn_phase(long sample)
{
    return (int)(sample % 2);
}

static rap_tensor *pgn_sample(rap_site *site, void *config, rap_tensor *image)
{
    if (site->phase == 0)
        return rap_site_jitter(site, image, ((const pgn_config *)config)->radius);
    rap_blending terms =
        rap_site_by_mean(site, site->gradient.values, -rap_levels(site->config.step));
    terms.x = site->sample;
    terms.keep = 1.0F;
    return rap_blend_to(site->graph, site->sample, terms);
}

static rap_tensor *pgn_collect(rap_site *site, void *config, rap_tensor *gradient)
{
    rap_site_add(site, ((const pgn_config *)config)->total, site->gradient, 1.0F, true);
    return gradient;
}

static rap_tensor *pgn_merge(rap_site *site, void *config, rap_tensor *gradient)
{
    (void)site, (void)gradient;
    return ((const pgn_config *)config)->total.values;
}

const rap_method rap_method_pgn = {
    .name = "pgn",
    .summary = "penalises the gradient's norm, by finite differences at random neighbours",
    .paper = "Ge et al., NeurIPS 2023",
    .implies = "mi",
    .role = RAP_ROLE_SAMPLES,
    .options = pgn_options,
    .brief = true,
    .resolve = pgn_resolve,
    .prepare = pgn_prepare,
    .emit = {[RAP_STAGE_SAMPLE] = pgn_sample,
             [RAP_STAGE_COLLECT] = pgn_collect,
             [RAP_STAGE_MERGE] = pgn_merge},
    .phase = pgn_phase,
};
