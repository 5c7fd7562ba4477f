#include "host/graph/ops.h"
#include "host/graph/passes.h"

static void activation_backward(rap_graph *graph, rap_node *node, rap_tensor *gradient)
{
    rap_contribute(graph, node->in[0], rap_times(graph, gradient, node->out[1]));
}

static const rap_op activation = {.kind = RAP_STEP_ACTIVATION, .backward = activation_backward};

rap_tensor *rap_apply(rap_graph *graph, rap_tensor *x, rap_function function, float a, float b)
{
    rap_node *node = rap_emit(graph, &activation, x, rap_scratch_like(graph, x));
    node->out[1] = rap_scratch_like(graph, x);
    node->params = (rap_params){.activation = {function, a, b}};
    return node->out[0];
}

/* x * sigmoid(x), as exporters write it, is one function. */
static void fold_silu(rap_graph *graph, rap_node *node)
{
    rap_node *gate = rap_sole_producer(node, 1);
    if (!gate || gate->op != &activation || gate->params.activation.function != RAP_SIGMOID ||
        gate->in[0] != node->in[0])
        return;
    node->in[0]->uses--;
    node->in[1] = NULL;
    node->params = (rap_params){.activation = {.function = RAP_SILU}};
    rap_absorb(graph, node, gate);
}

static void product_backward(rap_graph *graph, rap_node *node, rap_tensor *gradient)
{
    rap_tensor *x = node->in[0], *other = node->in[1];
    rap_contribute(graph, x, rap_times(graph, gradient, other));
    if (!other->varies)
        return;
    rap_tensor *each = rap_times(graph, gradient, x);
    if (rap_tensor_bytes(other) != rap_tensor_bytes(x))
        each = rap_copy(graph, rap_global_pool(graph, each), (float)(x->h * x->w),
                        rap_scratch_like(graph, other))
                   ->out[0];
    rap_contribute(graph, other, each);
}

rap_tensor *rap_times(rap_graph *graph, rap_tensor *x, rap_tensor *other)
{
    static const rap_op op = {
        .kind = RAP_STEP_PRODUCT, .fold = fold_silu, .backward = product_backward};
    if (other->c != x->c || (other->h * other->w > 1 && (other->h != x->h || other->w != x->w)))
        rap_graph_fail(graph, "cannot multiply %dx%dx%d and %dx%dx%d tensors", x->h, x->w, x->c,
                       other->h, other->w, other->c);
    rap_node *node = rap_emit(graph, &op, x, rap_scratch_like(graph, x));
    node->in[1] = other;
    return node->out[0];
}
