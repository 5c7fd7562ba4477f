#include "host/attack/features.h"

typedef struct {
    rap_features features;
    double distance;
    rap_tensor *probe;
} bfa_config;

static const rap_option bfa_options[] = {
    RAP_PROBE_OPTIONS("layer2.1,Mixed_5b,conv3_3,conv2d_4a,denseblock3", "30", "logit"),
    {"distance", RAP_REAL, offsetof(bfa_config, distance), .preset = "28", .max = 1e4,
     .help = "from the image to a probe, in the L2 norm"},
    {0},
};

static bool bfa_resolve(void *config, rap_config *run, rap_error *error)
{
    run->schedule.before += ((const rap_features *)config)->probes;
    return rap_features_resolve(config, run, error);
}

/* The next probe lies along the cross-entropy's gradient at this image, whose forward pass is
 * there. */
static void steer(rap_site *site, void *config, rap_tensor *image)
{
    const bfa_config *bfa = config;
    rap_site_loss(site, RAP_CROSS_ENTROPY, &image, 1);
    rap_blending terms = rap_site_by_length(site, image->gradient, rap_levels(bfa->distance));
    terms.x = site->clean;
    terms.keep = 1.0F;
    rap_blend_to(site->graph, bfa->probe, terms);
}

static void bfa_prepare(rap_site *site, void *config)
{
    bfa_config *bfa = config;
    bfa->probe = rap_keep(rap_scratch_like(site->graph, site->clean));
    rap_site_act(site, RAP_BEFORE, 1, 0);
    rap_site_networks(site, site->clean, true);
    steer(site, bfa, site->clean);
    rap_site_act(site, RAP_BEFORE, bfa->features.probes, 2);
    rap_features_probe(site, config, "bfa.layer", bfa->probe, steer);
}

const rap_method rap_method_bfa = {
    .name = "bfa",
    .summary =
        "black-box feature attack: fia with a chain of probes, each up the last one's gradient",
    .paper = "Wang et al., Neurocomputing 2024",
    .variants = "On ResNet-50, TransferAttack uses layer2.1 and torchattack layer2.3.",
    .options = bfa_options,
    .resolve = bfa_resolve,
    .prepare = bfa_prepare,
    RAP_PROBE_HOOKS,
};
