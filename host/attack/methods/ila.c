/* The other stages make a reference. Plain sign steps then start again from the clean image, and
 * push one layer as far as they can the way that the reference moved it. */
#include "host/attack/features.h"

typedef struct {
    rap_features features;
    long iterations;
    double step;
} ila_config;

static const rap_option ila_options[] = {
    RAP_LAYER_OPTION("layer2,Mixed_6b,denseblock3"),
    {"iterations", RAP_INT, offsetof(ila_config, iterations), .preset = "10", .min = 1, .max = 1e6,
     .help = "sign steps after the reference"},
    {"step", RAP_PIXELS, offsetof(ila_config, step), .max = 1,
     .help = "their size; by default eps/10"},
    {0},
};

static bool ila_resolve(void *config, rap_config *run, rap_error *error)
{
    ila_config *ila = config;
    /* If the step is not 0 here, it is LinBP's fixed one. */
    if (!rap_settings_get(run->settings, "ila.step"))
        ila->step =
            rap_default_step(ila->step, ila->step > 0.0 ? 0 : 10, run->eps, ila->iterations);
    run->schedule.after = ila->iterations;
    return rap_check_step("ila.step", ila->step, ila->iterations, error);
}

static void ila_prepare(rap_site *site, void *config)
{
    ila_config *ila = config;
    rap_graph *graph = site->graph;
    rap_tensor *moved[RAP_MOST_MODELS], *clean[RAP_MOST_MODELS];
    rap_tensor **weights =
        (rap_tensor **)rap_graph_alloc(graph, site->model_count, sizeof *weights);
    ila->features.key = "ila.layer";
    ila->features.weights = weights;
    rap_site_act(site, RAP_AFTER, 1, 0);
    for (int reference = 0; reference < 2; reference++) {
        rap_site_networks(site, reference ? site->iterate : site->clean, false);
        if (!rap_features_find(site, &ila->features, reference ? moved : clean))
            return;
    }
    for (size_t m = 0; m < site->model_count; m++)
        weights[m] = rap_keep(rap_blend_to(
            graph, NULL, (rap_blending){moved[m], clean[m], .keep = 1.0F, .factor = -1.0F}));
    /* A NaN in the reference must not be lost. */
    rap_blend_to(graph, site->iterate, (rap_blending){site->clean, site->iterate, .keep = 1.0F});

    rap_site_act(site, RAP_AFTER, ila->iterations, 1);
    rap_site_networks(site, site->iterate, false);
    rap_site_step(site, site->iterate, rap_features_gradient(site, ila, site->iterate),
                  rap_levels(ila->step), site->clean, rap_levels(site->config.eps));
}

const rap_method rap_method_ila = {
    .name = "ila",
    .summary = "intermediate level attack: enlarges what the other stages' result did to one layer",
    .paper = "Huang et al., ICCV 2019",
    .variants = "LinBP's authors take 100 steps of 1/255. TransferAttack uses layer3.0, after mi.",
    .options = ila_options,
    .brief = true,
    .library_defaults = RAP_DEFAULTS("ila.layer", "layer3.0"),
    .resolve = ila_resolve,
    .prepare = ila_prepare,
};
