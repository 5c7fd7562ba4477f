#include "host/graph/ops.h"
#include "host/graph/passes.h"

/* For Y = A B, A's gradient is G B' and B's is A' G; a transposed operand's is the transpose. */
static void matmul_backward(rap_graph *graph, rap_node *node, rap_tensor *g)
{
    rap_tensor *a = node->in[RAP_IN_X], *b = node->in[RAP_IN_MATRIX];
    const bool ta = node->params.transposed[0], tb = node->params.transposed[1];
    if (a->varies)
        rap_contribute(
            graph, a, ta ? rap_matmul(graph, b, tb, g, true) : rap_matmul(graph, g, false, b, !tb));
    if (b->varies)
        rap_contribute(
            graph, b, tb ? rap_matmul(graph, g, true, a, ta) : rap_matmul(graph, a, !ta, g, false));
}

rap_tensor *rap_matmul(rap_graph *graph, rap_tensor *a, bool transpose_a, rap_tensor *b,
                       bool transpose_b)
{
    static const rap_op op = {.kind = RAP_STEP_MATMUL, .backward = matmul_backward};
    if (a->h != b->h || a->type != b->type ||
        (transpose_a ? a->w : a->c) != (transpose_b ? b->c : b->w))
        rap_graph_fail(graph, "cannot multiply %dx%dx%d and %dx%dx%d matrices", a->h, a->w, a->c,
                       b->h, b->w, b->c);
    rap_node *node = rap_emit(
        graph, &op, a,
        rap_scratch(graph, a->type, a->h, transpose_a ? a->c : a->w, transpose_b ? b->w : b->c));
    node->in[RAP_IN_MATRIX] = b;
    node->params.transposed[0] = transpose_a;
    node->params.transposed[1] = transpose_b;
    return node->out[0];
}
