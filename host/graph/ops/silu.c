#include "host/graph/ops.h"
#include "host/graph/passes.h"

static void silu_backward(rap_graph *graph, rap_node *node, rap_tensor *gradient)
{
    rap_tensor *x = node->in[0];
    rap_node *back = rap_launch(graph, RAP_STEP_SILU, x, rap_scratch_like(graph, x));
    back->in[1] = gradient;
    rap_contribute(graph, x, back->out[0]);
}

rap_tensor *rap_silu_layer(rap_graph *graph, rap_tensor *x)
{
    static const rap_op op = {.kind = RAP_STEP_SILU, .backward = silu_backward};
    return rap_emit(graph, &op, x, rap_scratch_like(graph, x))->out[0];
}
