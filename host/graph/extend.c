#include "host/graph/extend.h"

#include "host/graph/ops.h"
#include "host/graph/passes.h"

static bool is_tiled(const rap_node *node)
{
    return node && rap_step_is_conv(node->op->kind) &&
           rap_conv_is_tiled(node->out[0]->type, node->filter.groups, node->in[RAP_IN_X]->c,
                             node->out[0]->c);
}

static bool is_single(const rap_node *node, int most_stride)
{
    const rap_window *w = &node->params.window;
    const rap_window single = {.height = 1, .width = 1, .stride = w->stride};
    return is_tiled(node) && w->stride <= most_stride && memcmp(w, &single, sizeof single) == 0;
}

static const float *add_biases(rap_graph *graph, const float *a, const float *b, int count)
{
    float *sum = a && b ? rap_graph_alloc(graph, count, sizeof *sum) : NULL;
    for (int c = 0; sum && c < count; c++)
        sum[c] = a[c] + b[c];
    return sum ? sum : (a ? a : b);
}

/* Of two 1x1 convolutions that are added, one with a stride of 1 becomes the other's projection. */
static void join_shortcut(rap_graph *graph, rap_node *node)
{
    rap_node *other = rap_sole_producer(node, RAP_IN_ADD);
    if (!other || !is_single(node, 2) || !is_single(other, 2) || other->params.parts ||
        !(is_single(node, 1) || is_single(other, 1)) ||
        node->filter.reversed + (node->op->kind == RAP_STEP_CONV_BACKWARD) !=
            other->filter.reversed + (other->op->kind == RAP_STEP_CONV_BACKWARD))
        return;
    const rap_node main = is_single(other, 1) ? *node : *other;
    const rap_node side = is_single(other, 1) ? *other : *node;
    node->op = main.op;
    node->in[RAP_IN_X] = main.in[RAP_IN_X];
    node->in[RAP_IN_ADD] = side.in[RAP_IN_X];
    node->params.window = main.params.window;
    node->filter = main.filter;
    node->filter.bias = add_biases(graph, main.filter.bias, side.filter.bias, node->out[0]->c);
    node->projection = side.filter;
    node->projection.bias = NULL;
    rap_remove(graph, other);
}

static void use_mask(rap_graph *graph, rap_node *node)
{
    rap_tensor *gate = node->in[RAP_IN_GATE];
    rap_node *producer = gate ? gate->producer : NULL;
    if (!producer)
        return;
    if (!is_tiled(producer))
        producer = rap_insert(graph, producer->next, rap_plain_op(RAP_STEP_MASK), gate, NULL);
    rap_tensor **mask = &producer->out[is_tiled(producer)];
    *mask = *mask ? *mask : rap_mask_for(graph, gate);
    node->in[RAP_IN_GATE] = *mask;
}

void rap_extend_convs(rap_graph *graph)
{
    rap_find_uses(graph);
    RAP_EACH_NODE (node, graph->program)
        if (is_tiled(node) && rap_graph_ok(graph)) {
            join_shortcut(graph, node);
            use_mask(graph, node);
        }
}
