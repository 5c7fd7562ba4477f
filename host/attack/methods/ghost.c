#include "host/attack/layers.h"

typedef struct {
    double range, keep; /* 0 for the architecture's own */
} ghost_config;

static const rap_option ghost_options[] = {
    {"range", RAP_REAL, offsetof(ghost_config, range), .min = 1e-6, .max = 1,
     .help = "a shortcut's channels are multiplied by 1 plus or minus up to this; by default 0.22 "
             "to 0.08"},
    {"keep", RAP_REAL, offsetof(ghost_config, keep), .min = 0.01, .max = 1,
     .help = "without residual blocks, what dropout keeps; 0.994 on Inception-v3"},
    {0},
};

static double usual_range(const char *architecture)
{
    if (strcmp(architecture, "inception_resnet_v2") == 0)
        return 0.08;
    return strstr(architecture, "152") ? 0.12 : (strstr(architecture, "101") ? 0.16 : 0.22);
}

static rap_tensor *erode(rap_site *site, rap_tensor *x, rap_tensor *shape, rap_noise_params noise,
                         size_t member, int place)
{
    noise.stream = rap_network_stream(RAP_STREAM_GHOST, member, place);
    noise.each_pass = true;
    return rap_times(site->graph, x, rap_site_noise(site, shape, true, noise));
}

static void ghost_amend(rap_site *site, void *config, rap_network *network, size_t member)
{
    const ghost_config *ghost = config;
    rap_graph *graph = site->graph;
    const char *architecture = network->model->architecture->name;
    const float range = (float)(ghost->range > 0.0 ? ghost->range : usual_range(architecture));
    int place = 0;
    for (const rap_layer *layer = network->layers; layer; layer = layer->next) {
        if (!layer->sum)
            continue;
        rap_tensor **shortcut = &layer->sum->in[RAP_IN_ADD];
        graph->before = layer->sum;
        *shortcut =
            erode(site, *shortcut, rap_scratch(graph, RAP_F32, 1, 1, (*shortcut)->c),
                  (rap_noise_params){RAP_UNIFORM, 1 - range, .b = 1 + range}, member, place++);
        graph->before = NULL;
    }
    if (place)
        return;
    if (ghost->keep == 0.0 && strcmp(architecture, "inception_v3") != 0)
        rap_graph_fail(graph,
                       "ghost has no published setting for %s, which has no residual blocks; set "
                       "ghost.keep for dropout",
                       network->model->name);
    const float keep = (float)(ghost->keep > 0.0 ? ghost->keep : 0.994);
    const rap_layer *layer = network->layers;
    RAP_EACH_NETWORK_NODE (node, network->first, network) {
        rap_tensor *output = node->out[0];
        if (!layer || !layer->next || output != layer->output)
            continue;
        while (layer && layer->output == output)
            layer = layer->next;
        rap_tensor *x = rap_divert(graph, node);
        erode(site, x, x, (rap_noise_params){RAP_BERNOULLI, keep, .b = 1 / keep}, member, place++);
        node = rap_rejoin(graph, output);
    }
}

const rap_method rap_method_ghost = {
    .name = "ghost",
    .summary = "ghost networks: every pass scales the shortcuts at random, or drops features",
    .paper = "Li et al., AAAI 2020",
    .variants = "The authors tuned the ranges on pre-activation ResNets; TransferAttack reuses "
                "them on torchvision's.",
    .options = ghost_options,
    .brief = true,
    .amend = ghost_amend,
};
