#include "host/attack/layers.h"

typedef struct {
    const char *from;
    double temperature; /* 0 for the architecture's own */
} bpa_config;

static const rap_option bpa_options[] = {
    {"from", RAP_TEXT, offsetof(bpa_config, from), .preset = "layer3.1,conv5_3",
     .placeholder = "NAMES", .help = "the first layer whose ReLUs it changes"},
    {"temperature", RAP_REAL, offsetof(bpa_config, temperature), .min = 1e-6, .max = 1e4,
     .help = "of the softmax in max pools; by default 10 on a ResNet and 1 on a VGG"},
    {0},
};

static void silu_slope(rap_graph *graph, rap_node *node, rap_tensor *gradient)
{
    rap_apply(graph, node->in[0], RAP_SILU, 0.0F, 0.0F);
    if (rap_graph_ok(graph))
        rap_contribute(graph, node->in[0],
                       rap_times(graph, gradient, graph->program->last->out[1]));
}

static void soft_unpool(rap_graph *graph, rap_node *pool, rap_tensor *gradient)
{
    rap_contribute(graph, pool->in[0],
                   rap_soft_unpool(graph, pool->in[0], pool->out[0], pool->params.window,
                                   pool->out[0]->rule.value, gradient));
}

static void bpa_amend(rap_site *site, void *config, rap_network *network, size_t member)
{
    (void)member;
    const bpa_config *bpa = config;
    const rap_layer *first = rap_site_is_chain(site, network, "bpa")
                                 ? rap_site_layer(site, network, bpa->from, "bpa.from")
                                 : NULL;
    const double usual = rap_has_residual_blocks(network) ? 10.0 : 1.0;
    bool changing = false;
    RAP_EACH_NETWORK_NODE (node, first ? network->first : NULL, network) {
        changing = changing || node->in[0] == first->input;
        if (changing && rap_is_relu(node))
            rap_overrule(node->out[0], (rap_rule){.backward = silu_slope});
        if (node->op->kind == RAP_STEP_MAX_POOL) {
            node->in[0]->pinned = true;
            rap_overrule(
                node->out[0],
                (rap_rule){soft_unpool,
                           .value = (float)(bpa->temperature > 0.0 ? bpa->temperature : usual)});
        }
        changing = changing && node->out[0] != network->last_layer->output;
    }
}

const rap_method rap_method_bpa = {
    .name = "bpa",
    .summary =
        "backward propagation attack: smooth gradients for the later ReLUs and the max pools",
    .paper = "Wang et al., NeurIPS 2023",
    .variants = "TransferAttack and torchattack add mi.",
    .role = RAP_ROLE_RELUS,
    .options = bpa_options,
    .brief = true,
    .amend = bpa_amend,
};
