#include "host/graph/extend.h"

#include "host/graph/ops.h"
#include "host/graph/passes.h"

bool rap_is_tiled(const rap_node *node)
{
    return node && rap_step_is_conv(node->op->kind) &&
           rap_conv_is_tiled(node->out[0]->type, node->filter.groups, node->in[RAP_IN_X]->c,
                             node->out[0]->c);
}

static bool is_single(const rap_node *node, int most_stride)
{
    const rap_window *w = &node->params.window;
    const rap_window single = {.height = 1, .width = 1, .stride = w->stride};
    return rap_is_tiled(node) && w->stride <= most_stride && memcmp(w, &single, sizeof single) == 0;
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

/* The gradient of a batch norm, a ReLU and a convolution is scaled after its gate, and then joins
 * others. The scale passes through the gate into the weights. */
static void join_gradient(rap_graph *graph, rap_node *node)
{
    const unsigned parts = node->params.parts;
    rap_node *conv = rap_sole_producer(node, RAP_IN_X);
    const rap_tensor *scale = node->in[RAP_IN_SCALE], *addend = node->in[RAP_IN_ADD];
    if (node->op->kind != RAP_STEP_POINTWISE || parts != (RAP_PART_AFFINE | RAP_PART_ADD) ||
        node->params.factor != 1.0F || !scale || node->in[RAP_IN_SHIFT] || !rap_is_tiled(conv) ||
        !conv->filter.reversed || conv->filter.flat || conv->params.parts != RAP_PART_GATE ||
        addend->storage == RAP_CONSTANT || !rap_starts_on_span(addend) ||
        addend->type != RAP_BF16 || node->out[0]->type != RAP_BF16 ||
        rap_tensor_bytes(addend) != rap_tensor_bytes(conv->out[0]) ||
        rap_tensor_bytes(addend) != rap_tensor_bytes(node->out[0]))
        return;
    node->in[RAP_IN_SCALE] = NULL;
    node->params = conv->params;
    node->params.parts |= RAP_PART_JOIN;
    rap_absorb(graph, node, conv);
    node->filter.input_scale = scale->host;
}

static void use_mask(rap_graph *graph, rap_node *node)
{
    rap_tensor *gate = node->in[RAP_IN_GATE];
    rap_node *producer = gate ? gate->producer : NULL;
    if (!producer || gate->type == RAP_U8)
        return;
    const bool on_the_way = rap_is_tiled(producer) || producer->op->kind == RAP_STEP_POINTWISE;
    if (!on_the_way)
        producer = rap_insert(graph, producer->next, rap_plain_op(RAP_STEP_MASK), gate, NULL);
    rap_tensor **mask = &producer->out[on_the_way];
    *mask = *mask ? *mask : rap_mask_for(graph, gate);
    node->in[RAP_IN_GATE] = *mask;
}

void rap_extend_convs(rap_graph *graph)
{
    rap_find_uses(graph);
    RAP_EACH_NODE (node, graph->program) {
        join_shortcut(graph, node);
        join_gradient(graph, node);
        if (rap_is_tiled(node) && rap_graph_ok(graph))
            use_mask(graph, node);
    }
}
