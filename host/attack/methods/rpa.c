#include "host/attack/features.h"

typedef struct {
    rap_features features;
    double rate;
    long largest;
} rpa_config;

static const rap_option rpa_options[] = {
    RAP_PROBE_OPTIONS(RAP_FEATURE_LAYERS, "60", "logit"),
    {"rate", RAP_REAL, offsetof(rpa_config, rate), .preset = "0.3", .max = 1,
     .help = "the share of the patches that a probe dims"},
    {"largest", RAP_ODD_INT, offsetof(rpa_config, largest), .preset = "7", .min = 1, .max = 99,
     .help = "the probes' patches have the sides 1, 3, ... up to this"},
    {0},
};

static void rpa_prepare(rap_site *site, void *config)
{
    rpa_config *rpa = config;
    rap_site_act(site, RAP_BEFORE, rpa->features.probes, 1);
    rap_node *paint =
        rap_paint_over(site->graph, site->subjects, site->clean, RAP_PAINT_PATCHES, NULL);
    paint->params.paint.count = (int)(rpa->largest + 1) / 2;
    paint->params.paint.rate = (float)rpa->rate;
    rap_features_probe(site, config, "rpa.layer", paint->out[0], NULL);
}

const rap_method rap_method_rpa = {
    .name = "rpa",
    .summary = "random patches: fia with probes in which patches are dimmed",
    .paper = "Zhang et al., IJCAI 2022",
    .variants = "The authors' code only ever takes the side 1. TransferAttack has 30 probes up to "
                "the side 5, on layer1.",
    .options = rpa_options,
    .library_defaults = RAP_DEFAULTS("rpa.score", "probability", "rpa.probes", "30", "rpa.largest",
                                     "5", "rpa.layer", "layer1"),
    .resolve = rap_features_resolve,
    .prepare = rpa_prepare,
    RAP_PROBE_HOOKS,
};
