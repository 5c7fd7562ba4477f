#include "host/graph/ops.h"
#include "kernels/update.h"

const rap_op *rap_plain_op(rap_step_kind kind)
{
#define PLAIN_OP(NAME, name, runner) {.kind = RAP_STEP_##NAME},
    static const rap_op ops[] = {RAP_KERNELS(PLAIN_OP)};
    return &ops[kind];
}

rap_node *rap_launch(rap_graph *graph, rap_step_kind kind, rap_tensor *input, rap_tensor *output)
{
    return rap_emit(graph, rap_plain_op(kind), input, output);
}

rap_tensor *rap_total_abs(rap_graph *graph, rap_tensor *x)
{
    do {
        const int sums = (x->h * x->w * x->c - 1) / RAP_SUM_TERMS + 1;
        x = rap_launch(graph, RAP_STEP_ABS_SUM, x, rap_scratch(graph, RAP_F32, 1, 1, sums))->out[0];
    } while (x->c > 1);
    return x;
}
