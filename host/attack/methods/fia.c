#include "host/attack/features.h"

typedef struct {
    rap_features features;
    double keep;
} fia_config;

static const rap_option fia_options[] = {
    RAP_PROBE_OPTIONS(RAP_FEATURE_LAYERS, "30", "logit"),
    {"keep", RAP_REAL, offsetof(fia_config, keep), .preset = "0.7", .max = 1,
     .help = "the chance that a probe keeps an element"},
    {0},
};

static void fia_prepare(rap_site *site, void *config)
{
    fia_config *fia = config;
    const rap_noise_params mask = {RAP_BERNOULLI, (float)fia->keep, 1.0F, RAP_STREAM_PROBE,
                                   .multiplies = true};
    rap_site_act(site, RAP_BEFORE, fia->features.probes, 1);
    rap_features_probe(site, config, "fia.layer", rap_site_noise(site, site->clean, false, mask),
                       NULL);
}

const rap_method rap_method_fia = {
    .name = "fia",
    .summary = "feature importance: weighs a layer by its gradient on images with dropped pixels",
    .paper = "Wang et al., ICCV 2021",
    .variants = "The authors' program keeps 0.9 by default. TransferAttack scores the probability, "
                "without momentum.",
    .options = fia_options,
    .library_defaults = RAP_DEFAULTS("fia.score", "probability", "mi.decay", "0"),
    .resolve = rap_features_resolve,
    .prepare = fia_prepare,
    RAP_PROBE_HOOKS,
};
