#include "host/graph/ops.h"
#include "host/graph/passes.h"
#include "kernels/warps/taps.h"

rap_node *rap_plan_warp(rap_graph *graph, rap_tensor *subjects, const rap_tensor *x,
                        rap_warp_params params)
{
    rap_node *node = rap_launch(graph, RAP_STEP_DRAW_WARP, subjects,
                                rap_scratch(graph, RAP_I32, 1, 1, RAP_PLAN_WORDS));
    node->params.warp = params;
    node->params.warp.height = x->h;
    node->params.warp.width = x->w;
    return node;
}

static void warp_backward(rap_graph *graph, rap_node *node, rap_tensor *gradient)
{
    rap_tensor *x = node->in[0], *total = rap_total_abs(graph, gradient);
    rap_tensor *sums =
        rap_blend_to(graph, rap_scratch(graph, RAP_F32, x->h, x->w, 6), (rap_blending){0});
    rap_node *scatter = rap_launch(graph, RAP_STEP_SCATTER, gradient, sums);
    scatter->in[1] = node->in[1];
    scatter->in[2] = node->in[2];
    scatter->in[3] = total;
    scatter->params = node->params;
    rap_node *settle = rap_launch(graph, RAP_STEP_SETTLE, sums, rap_scratch_like(graph, x));
    settle->in[1] = total;
    rap_contribute(graph, x, settle->out[0]);
}

rap_node *rap_warp_by(rap_graph *graph, rap_tensor *x, const rap_node *plan)
{
    static const rap_op op = {.kind = RAP_STEP_WARP, .backward = warp_backward};
    rap_node *node = rap_emit(graph, &op, x, rap_scratch_like(graph, x));
    node->in[1] = plan->out[0];
    node->params = plan->params;
    return node;
}

static rap_tensor *low_pass(rap_graph *graph, rap_tensor *x, rap_tensor *plans, rap_tensor *table,
                            int across);

static void low_pass_backward(rap_graph *graph, rap_node *node, rap_tensor *gradient)
{
    rap_contribute(graph, node->in[0],
                   low_pass(graph, gradient, node->in[1], node->in[2], node->params.across));
}

static rap_tensor *low_pass(rap_graph *graph, rap_tensor *x, rap_tensor *plans, rap_tensor *table,
                            int across)
{
    static const rap_op op = {.kind = RAP_STEP_LOW_PASS, .backward = low_pass_backward};
    rap_node *node = rap_emit(graph, &op, x, rap_scratch_like(graph, x));
    node->in[1] = plans;
    node->in[2] = table;
    node->params.across = across;
    return node->out[0];
}

rap_tensor *rap_low_pass_blocks(rap_graph *graph, rap_tensor *x, const rap_node *plan)
{
    for (int across = 0; across < 2; across++) {
        rap_node *table = rap_launch(graph, RAP_STEP_LOW_PASS_TABLE, plan->out[0],
                                     rap_scratch(graph, RAP_F32, 1, 1, 2 * (across ? x->w : x->h)));
        table->params.across = across;
        x = low_pass(graph, x, plan->out[0], table->out[0], across);
    }
    return x;
}

/* A pixel of three channels makes a poor vector, so the product takes whole rows. */
static void paint_backward(rap_graph *graph, rap_node *node, rap_tensor *gradient)
{
    rap_tensor *x = node->in[1];
    rap_tensor *rows = rap_times(graph, rap_reshape(graph, gradient, x->h, 1, 3 * x->w),
                                 rap_reshape(graph, node->out[1], x->h, 1, 3 * x->w));
    rap_contribute(graph, x, rap_reshape(graph, rows, x->h, x->w, 3));
}

rap_node *rap_paint_over(rap_graph *graph, rap_tensor *subjects, rap_tensor *x, rap_paint_kind kind,
                         rap_tensor *guide)
{
    static const rap_op op = {.kind = RAP_STEP_PAINT, .backward = paint_backward};
    rap_node *node = rap_emit(graph, &op, subjects, rap_scratch_like(graph, x));
    node->in[1] = x;
    node->in[2] = guide;
    node->out[1] = rap_scratch_like(graph, x);
    node->params.paint.kind = kind;
    return node;
}
