/* With the authors' default of equal weight on both signs of attribution, the objective is linear.
 */
#include "host/attack/features.h"

typedef struct {
    rap_features features;
    double noise;
} naa_config;

static const rap_option naa_options[] = {
    RAP_PROBE_OPTIONS(RAP_FEATURE_LAYERS, "30", "probability"),
    {"noise", RAP_PIXELS, offsetof(naa_config, noise), .preset = "0.1", .max = 1,
     .help = "the deviation of a probe's normal noise"},
    {0},
};

static void naa_prepare(rap_site *site, void *config)
{
    naa_config *naa = config;
    const rap_noise_params noise = {RAP_NORMAL, rap_levels(naa->noise), .stream = RAP_STREAM_PROBE};
    rap_site_act(site, RAP_BEFORE, naa->features.probes, 1);
    rap_tensor *image =
        rap_blend_to(site->graph, NULL,
                     (rap_blending){.y = rap_site_noise(site, site->clean, false, noise),
                                    .factor = 1.0F,
                                    .slope = -1.0F / (float)naa->features.probes});
    rap_features_probe(site, config, "naa.layer", image, NULL);
}

const rap_method rap_method_naa = {
    .name = "naa",
    .summary = "neuron attribution: weighs a layer by its gradient on the path to a black image",
    .paper = "Zhang et al., CVPR 2022",
    .variants = "TransferAttack has no noise and no momentum, uses layer1, and includes black in "
                "place of the image.",
    .options = naa_options,
    .library_defaults = RAP_DEFAULTS("naa.noise", "0", "mi.decay", "0", "naa.layer", "layer1"),
    .resolve = rap_features_resolve,
    .prepare = naa_prepare,
    RAP_PROBE_HOOKS,
};
