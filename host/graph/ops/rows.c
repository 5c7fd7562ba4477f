#include "host/graph/ops.h"
#include "host/graph/passes.h"

static void layer_norm_backward(rap_graph *graph, rap_node *node, rap_tensor *gradient)
{
    rap_node *back = rap_launch(graph, RAP_STEP_LAYER_NORM_BACKWARD, gradient,
                                rap_scratch_like(graph, node->in[0]));
    back->in[1] = node->in[0];
    back->in[2] = node->out[1];
    back->in[RAP_IN_SCALE] = node->in[RAP_IN_SCALE];
    rap_contribute(graph, node->in[0], back->out[0]);
}

rap_tensor *rap_normalise_channels(rap_graph *graph, rap_tensor *x, const float *scale,
                                   const float *shift, float epsilon)
{
    static const rap_op op = {.kind = RAP_STEP_LAYER_NORM, .backward = layer_norm_backward};
    rap_node *node = rap_emit(graph, &op, x, rap_scratch_like(graph, x));
    node->in[RAP_IN_SCALE] = rap_constant(graph, RAP_F32, 1, 1, 1, x->c, scale);
    node->in[RAP_IN_SHIFT] = rap_constant(graph, RAP_F32, 1, 1, 1, x->c, shift);
    node->out[1] = rap_scratch(graph, RAP_F32, x->h, x->w, 2);
    node->params.epsilon = epsilon;
    return node->out[0];
}

static void softmax_backward(rap_graph *graph, rap_node *node, rap_tensor *gradient)
{
    rap_node *back = rap_launch(graph, RAP_STEP_SOFTMAX_BACKWARD, gradient,
                                rap_scratch_like(graph, node->in[0]));
    back->in[1] = node->out[0];
    rap_contribute(graph, node->in[0], back->out[0]);
}

rap_tensor *rap_softmax_channels(rap_graph *graph, rap_tensor *x)
{
    static const rap_op op = {.kind = RAP_STEP_SOFTMAX, .backward = softmax_backward};
    return rap_emit(graph, &op, x, rap_scratch_like(graph, x))->out[0];
}
