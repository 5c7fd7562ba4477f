#include "host/attack/site.h"

/* Its struct is one double, which linbp reads too. It is 0 for the architecture's own. */
static const rap_option sgm_options[] = {
    {"gamma", RAP_REAL, 0, .min = 1e-6, .max = 1,
     .help = "on each branch's gradient; by default 0.2, and 0.5 on a DenseNet or with linbp"},
    {0},
};

/* A convolution's gradient takes the factor into its weights. */
static void damp(rap_graph *graph, rap_node *node, rap_tensor *gradient)
{
    const float gamma = node->out[0]->rule.value;
    rap_node damped = *node;
    const int outputs = node->op->kind == RAP_STEP_CONV ? node->filter.outputs : 0;
    float *scale = rap_graph_alloc(graph, outputs + 1, sizeof *scale);
    for (int c = 0; scale && c < outputs; c++)
        scale[c] = gamma * (node->filter.scale ? node->filter.scale[c] : 1.0F);
    damped.filter.scale = scale;
    node->op->backward(graph, &damped, outputs ? gradient : rap_multiply(graph, gradient, gamma));
}

static void sgm_amend(rap_site *site, void *config, rap_network *network, size_t member)
{
    (void)member;
    const double gamma = *(const double *)config;
    bool skips = false;
    for (const rap_layer *layer = network->layers; layer; layer = layer->next) {
        skips = skips || layer->branch;
        if (layer->branch && !layer->opens_stage && !rap_config_of(&site->config, "linbp"))
            rap_overrule(
                layer->branch,
                (rap_rule){damp, .value = (float)(gamma > 0.0 ? gamma : (layer->sum ? 0.2 : 0.5))});
    }
    if (!skips)
        rap_graph_fail(site->graph,
                       "sgm is not defined on %s: it needs the skip connections of a built-in "
                       "ResNet, DenseNet or Inception-ResNet",
                       network->model->name);
}

const rap_method rap_method_sgm = {
    .name = "sgm",
    .summary = "skip gradients: damps the gradient through residual branches",
    .paper = "Wu et al., ICLR 2020",
    .variants = "The authors' code also spares blocks 10, 20 and 30, and its examples exchange the "
                "two defaults.",
    .options = sgm_options,
    .brief = true,
    .amend = sgm_amend,
};
