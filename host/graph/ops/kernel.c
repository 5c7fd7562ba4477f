#include "host/graph/ops.h"
#include "kernels/blend.h"
#include "kernels/sum.h"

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

rap_node *rap_launch_flat(rap_graph *graph, rap_step_kind kind, rap_tensor *input,
                          rap_tensor *output)
{
#define DENSE_OP(NAME, name, runner) {.kind = RAP_STEP_##NAME, .dense = true},
    static const rap_op ops[] = {RAP_KERNELS(DENSE_OP)};
    return rap_emit(graph, &ops[kind], input, output);
}

rap_tensor *rap_total(rap_graph *graph, rap_tensor *x, rap_sum_kind kind, bool each_channel,
                      rap_tensor *when)
{
    const int last = each_channel ? x->c : 1;
    do {
        const int sums = last * rap_ceil_div(x->h * x->w * x->c, last * RAP_SUM_TERMS);
        rap_node *node =
            rap_launch_flat(graph, RAP_STEP_SUM, x, rap_scratch(graph, RAP_F32, 1, 1, sums));
        node->in[1] = when;
        node->params.sum = kind;
        kind = RAP_SUM_PLAIN;
        x = node->out[0];
    } while (x->c > last && rap_graph_ok(graph));
    return x;
}

rap_tensor *rap_blend_to(rap_graph *graph, rap_tensor *to, rap_blending t)
{
    rap_node *node = rap_launch_flat(graph, RAP_STEP_BLEND, t.x,
                                     to ? to : rap_scratch_like(graph, t.x ? t.x : t.y));
    node->in[RAP_BLEND_Y] = t.y;
    node->in[RAP_BLEND_ABOVE] = t.above;
    node->in[RAP_BLEND_BELOW] = t.below;
    node->in[RAP_BLEND_CENTRE] = t.centre;
    node->in[RAP_BLEND_WHEN] = t.when;
    node->params.blend =
        (rap_blend_params){t.constant, t.keep, t.factor, t.slope, t.tiny, t.radius, t.reading};
    return node->out[0];
}
