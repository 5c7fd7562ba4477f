#include "host/attack/features.h"

typedef struct {
    rap_features features;
    long blocks;
    double keep;
} safer_config;

static const rap_option safer_options[] = {
    RAP_PROBE_OPTIONS(RAP_FEATURE_LAYERS, "30", "logit"),
    {"blocks", RAP_INT, offsetof(safer_config, blocks), .preset = "5", .min = 1, .max = 100,
     .help = "on each axis"},
    {"keep", RAP_REAL, offsetof(safer_config, keep), .preset = "0.9", .max = 1,
     .help = "the chance that a block stays the image's own"},
    {0},
};

static bool safer_resolve(void *config, rap_config *run, rap_error *error)
{
    run->schedule.partners = true;
    return rap_features_resolve(config, run, error);
}

static void safer_prepare(rap_site *site, void *config)
{
    safer_config *safer = config;
    rap_site_act(site, RAP_BEFORE, safer->features.probes, 1);
    rap_tensor *partner = rap_site_partner(site);
    rap_node *paint =
        rap_paint_over(site->graph, site->subjects, site->clean, RAP_PAINT_GRAFT, site->pool);
    paint->in[3] = partner;
    paint->params.paint.count = (int)safer->blocks;
    paint->params.paint.rate = (float)(1.0 - safer->keep);
    rap_features_probe(site, config, "safer.layer",
                       rap_site_spectrum(site, paint->out[0], 16.0 / 255, 0.5), NULL);
}

const rap_method rap_method_safer = {
    .name = "safer",
    .summary =
        "(reconstructed) fia with probes that take blocks from another image, then ssa's transform",
    .paper = "Luo et al., arXiv 2507.16052",
    .variants = "No code is public. This is reconstructed from a talk, and all its settings are "
                "our own choices.",
    .label = "safer (reconstructed)",
    .options = safer_options,
    .resolve = safer_resolve,
    .prepare = safer_prepare,
    RAP_PROBE_HOOKS,
};
