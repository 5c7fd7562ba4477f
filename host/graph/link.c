/* The patterns of kernels/hopper/chain.h, dense.h and stem.h. */
#include "host/graph/extend.h"
#include "host/graph/ops.h"
#include "host/graph/passes.h"

static bool has_window(const rap_node *node, int size, int stride, int padding)
{
    const rap_window window = rap_square_window(size, stride, padding);
    return memcmp(&node->params.window, &window, sizeof window) == 0;
}

/* Whether it is a convolution with this window, and with no parts but a ReLU, a masked gate and
 * exactly the `needed` ones. */
static bool is_conv(const rap_node *node, int size, int padding, unsigned needed)
{
    if (!rap_is_tiled(node) || node->op->kind != RAP_STEP_CONV || node->projection.weights)
        return false;
    const rap_tensor *gate = node->in[RAP_IN_GATE];
    return has_window(node, size, 1, padding) && (!gate || gate->type == RAP_U8) &&
           (node->params.parts & ~(RAP_PART_RELU | RAP_PART_GATE)) == needed;
}

static bool feeds_only_next(const rap_node *node)
{
    return node->next && rap_sole_producer(node->next, RAP_IN_X) == node;
}

static bool starts_chain(const rap_node *first)
{
    if (!is_conv(first, 3, 1, 0) || !feeds_only_next(first))
        return false;
    const rap_node *wide = first->next, *last = wide->next;
    if (!is_conv(wide, 1, 0, RAP_PART_ADD) || !is_conv(last, 1, 0, 0) ||
        last->in[RAP_IN_X] != wide->out[0] || wide->out[0]->c % 64 != 0)
        return false;
    /* A gate that is made within the chain would be read too early. */
    if ((first->out[1] || wide->out[1]) && (wide->in[RAP_IN_GATE] || last->in[RAP_IN_GATE]))
        return false;
#define FITS(FIRST, LAST) (first->out[0]->c == (FIRST) && last->out[0]->c == (LAST)) ||
    return RAP_CHAINS(FITS) false;
}

static bool starts_dense_layer(const rap_node *norm)
{
    const rap_node *conv = norm->next;
    const rap_tensor *x = norm->in[RAP_IN_X];
    return norm->op->kind == RAP_STEP_POINTWISE &&
           norm->params.parts == (RAP_PART_AFFINE | RAP_PART_RELU) && norm->params.factor == 1.0F &&
           norm->in[RAP_IN_SCALE] && norm->in[RAP_IN_SHIFT] && x->type == RAP_BF16 &&
           x->c % 32 == 0 && rap_starts_on_span(x) && x->storage != RAP_CONSTANT &&
           rap_tensor_bytes(x) == rap_tensor_bytes(norm->out[0]) && feeds_only_next(norm) &&
           is_conv(conv, 1, 0, 0) && !conv->in[RAP_IN_GATE] && conv->out[0]->c == RAP_DENSE_OUTPUTS;
}

static bool is_stem(const rap_node *conv, const rap_node *pool, int padding,
                    const rap_tensor *cells, const rap_tensor *pooled)
{
    return is_conv(conv, 4, padding, 0) && !conv->params.parts && !conv->out[1] &&
           (conv->filter.bias != NULL) == (padding == 0) && has_window(pool, 3, 2, 1) &&
           cells->c == 16 && pooled->c == 64 && rap_starts_on_span(pooled);
}

static bool starts_stem(const rap_node *node)
{
    if (!feeds_only_next(node))
        return false;
    const rap_node *next = node->next;
    if (node->op->kind == RAP_STEP_MAX_POOL_BACKWARD)
        return is_stem(next, node, 3, next->out[0], node->in[0]);
    return next->op->kind == RAP_STEP_MAX_POOL && next->params.parts == RAP_PART_RELU &&
           next->out[1] && is_stem(node, next, 0, node->in[0], next->out[0]);
}

void rap_link_steps(rap_graph *graph)
{
    rap_find_uses(graph);
    RAP_EACH_NODE (node, graph->program) {
        if (starts_chain(node))
            node->linked = node->next->linked = true;
        else if (starts_dense_layer(node) || starts_stem(node))
            node->linked = true;
    }
}
