#include "host/graph/ops.h"
#include "host/graph/passes.h"

/* A ReLU commutes with the maximum. After it, there is less to rectify and less to save. */
static void pool_before_relu(rap_graph *graph, rap_node *node)
{
    (void)graph;
    rap_node *relu = rap_sole_producer(node, RAP_IN_X);
    if (!relu || relu->op->kind != RAP_STEP_POINTWISE || relu->params.parts != RAP_PART_RELU)
        return;
    rap_shrink_first(node, relu);
}

/* The positions already leave out what a ReLU within the pooling step stops. */
static void drop_gate(rap_graph *graph, rap_node *node)
{
    rap_node *gated = rap_sole_producer(node, RAP_IN_X);
    if (!gated || !(gated->op->kind == RAP_STEP_POINTWISE || rap_step_is_conv(gated->op->kind)) ||
        !(gated->params.parts & RAP_PART_GATE))
        return;
    const rap_node *pool = gated->in[RAP_IN_GATE]->producer;
    if (!pool || pool->out[1] != node->in[1] || !(pool->params.parts & RAP_PART_RELU))
        return;
    gated->params.parts &= ~RAP_PART_GATE;
    gated->in[RAP_IN_GATE] = NULL;
    rap_tensor *x = gated->in[RAP_IN_X];
    if (gated->op->kind == RAP_STEP_POINTWISE && !gated->params.parts &&
        x->type == node->in[0]->type && rap_tensor_bytes(x) == rap_tensor_bytes(node->in[0])) {
        node->in[0] = x;
        rap_remove(graph, gated);
    }
}

static void max_pool_backward(rap_graph *graph, rap_node *node, rap_tensor *gradient)
{
    static const rap_op op = {.kind = RAP_STEP_MAX_POOL_BACKWARD, .fuse = drop_gate};
    rap_node *back = rap_emit(graph, &op, gradient, rap_scratch_like(graph, node->in[0]));
    back->in[1] = node->out[1];
    back->params.window = node->params.window;
    rap_contribute(graph, node->in[0], back->out[0]);
}

rap_tensor *rap_max_pool_layer(rap_graph *graph, rap_tensor *x, rap_window window)
{
    static const rap_op op = {
        .kind = RAP_STEP_MAX_POOL, .fold = pool_before_relu, .backward = max_pool_backward};
    rap_node *node = rap_emit(graph, &op, x, rap_window_output(graph, x, &window, x->type, x->c));
    node->out[1] = rap_window_output(graph, x, &window, RAP_U8, x->c);
    node->params.window = window;
    return node->out[0];
}

rap_tensor *rap_soft_unpool(rap_graph *graph, rap_tensor *x, rap_tensor *y, rap_window window,
                            float temperature, rap_tensor *gradient)
{
    for (int back = 0; back < 2; back++) {
        rap_node *node =
            rap_launch(graph, back ? RAP_STEP_SOFT_POOL_BACKWARD : RAP_STEP_SOFT_POOL_SHARES, x,
                       rap_scratch_like(graph, back ? x : y));
        node->in[1] = y;
        node->in[2] = gradient;
        node->params.window = window;
        node->params.factor = temperature;
        gradient = node->out[0];
    }
    return gradient;
}

static void global_pool_backward(rap_graph *graph, rap_node *node, rap_tensor *gradient)
{
    rap_tensor *x = node->in[0], *spread = rap_scratch_like(graph, x);
    rap_copy(graph, gradient, 1.0F / (float)(x->h * x->w), spread);
    rap_contribute(graph, x, spread);
}

rap_tensor *rap_global_pool(rap_graph *graph, rap_tensor *x)
{
    static const rap_op op = {.kind = RAP_STEP_MEAN_POOL, .backward = global_pool_backward};
    return rap_emit(graph, &op, x, rap_scratch(graph, RAP_F32, 1, 1, x->c))->out[0];
}
