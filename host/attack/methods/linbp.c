#include "host/attack/layers.h"

typedef struct {
    const char *from;
} linbp_config;

static const rap_option linbp_options[] = {
    {"from", RAP_TEXT, offsetof(linbp_config, from), .preset = "layer3.1,conv4_4",
     .placeholder = "NAMES", .help = "the first layer that it changes"},
    {0},
};

static bool linbp_resolve(void *config, rap_config *run, rap_error *error)
{
    (void)config;
    return !rap_config_of(run, "ftm") ||
           rap_fail(
               error, RAP_INPUT,
               "linbp and ftm cannot be combined: linbp gives each of ftm's tensors two gradients");
}

/* The gradient that one node gives its first input. */
static rap_tensor *step_back(rap_graph *graph, rap_node *node, rap_tensor *gradient)
{
    rap_tensor *input = node->in[0], *before = input->gradient;
    input->gradient = NULL;
    node->op->backward(graph, node, gradient);
    gradient = input->gradient;
    input->gradient = before;
    return gradient;
}

/* Goes back through the branch with and without its ReLUs, and gives the second the first's length.
 */
static void straighten(rap_graph *graph, rap_node *node, rap_tensor *gradient)
{
    const rap_rule rule = node->out[0]->rule;
    rap_tensor *linear = gradient;
    for (; node && rap_graph_ok(graph);
         node = node->in[0] == rule.other ? NULL : node->in[0]->producer) {
        const bool same = linear == gradient;
        gradient = step_back(graph, node, gradient);
        if (!rap_is_relu(node))
            linear = same ? gradient : step_back(graph, node, linear);
    }
    if (!rap_graph_ok(graph))
        return;
    rap_tensor *above = rap_total_squares(graph, gradient), *sum = rule.other->gradient;
    rule.other->gradient =
        rap_blend_to(graph, NULL,
                     (rap_blending){sum, linear, above, rap_total_squares(graph, linear),
                                    .keep = 1.0F, .factor = rule.value, .reading = RAP_AS_SQUARES});
}

static void linbp_amend(rap_site *site, void *config, rap_network *network, size_t member)
{
    (void)member;
    if (!rap_site_is_chain(site, network, "linbp"))
        return;
    const rap_layer *first =
        rap_site_layer(site, network, ((linbp_config *)config)->from, "linbp.from");
    const double *gamma = rap_config_of(&site->config, "sgm");
    const float factor = (float)(!gamma ? 1.0 : (*gamma > 0.0 ? *gamma : 0.5));
    const rap_layer *layer = network->layers;
    while (first && layer->input != first->input) /* a stage starts with its first block */
        layer = layer->next;
    for (; first && layer; layer = layer->next) {
        const rap_node *last = rap_layer_end(network, layer);
        if (layer->sum)
            rap_overrule(layer->branch, (rap_rule){straighten, factor, layer->input});
        else if (!rap_has_residual_blocks(network) && rap_is_relu(last))
            rap_pass_through(layer->output, last->in[0]);
    }
}

const rap_method rap_method_linbp = {
    .name = "linbp",
    .summary = "linear back-propagation: the gradient ignores the later ReLUs",
    .paper = "Guo et al., NeurIPS 2020",
    .variants = "The authors' code skips DI whenever LinBP is on. TransferAttack adds mi.",
    .role = RAP_ROLE_RELUS,
    .options = linbp_options,
    .defaults = RAP_DEFAULTS("iterations", "300", "step", "1/255", "di.preset", "linbp",
                             "ila.iterations", "100", "ila.step", "1/255"),
    .library_defaults = RAP_DEFAULTS("iterations", "300"),
    .resolve = linbp_resolve,
    .amend = linbp_amend,
};
