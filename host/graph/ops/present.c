#include "host/graph/ops.h"
#include "host/graph/passes.h"

/* Merging before differentiation gives the chain a single adjoint too. */
static void merge_chain(rap_graph *graph, rap_node *node)
{
    rap_node *producer = rap_sole_producer(node, RAP_IN_X);
    if (!producer || producer->op != node->op ||
        !rap_parts_in_order(producer->params.parts, node->params.parts))
        return;
    const rap_params *earlier = &producer->params;
    node->params.parts |= earlier->parts;
    if (earlier->parts & RAP_PART_MIX) {
        node->params.present.mix = earlier->present.mix;
        node->params.present.clips = earlier->present.clips;
    }
    if (earlier->parts & RAP_PART_PLACE) {
        node->params.present.canvas_height = earlier->present.canvas_height;
        node->params.present.canvas_width = earlier->present.canvas_width;
    }
    rap_absorb(graph, node, producer);
}

static void present_backward(rap_graph *graph, rap_node *node, rap_tensor *gradient)
{
    rap_tensor *x = node->in[RAP_IN_X];
    rap_node *back =
        rap_launch(graph, RAP_STEP_PRESENT_BACKWARD, gradient, rap_scratch_like(graph, x));
    back->in[RAP_IN_PLACEMENT] = node->in[RAP_IN_PLACEMENT];
    back->params = node->params;
    rap_contribute(graph, x, back->out[0]);
}

static rap_node *emit_part(rap_graph *graph, unsigned part, rap_tensor *x, rap_tensor *output)
{
    static const rap_op op = {
        .kind = RAP_STEP_PRESENT, .fold = merge_chain, .backward = present_backward};
    rap_node *node = rap_emit(graph, &op, x, output);
    node->params.parts = part;
    return node;
}

rap_tensor *rap_mix(rap_graph *graph, rap_tensor *x, float weight, bool clip, rap_tensor *pool,
                    rap_tensor *partner)
{
    rap_node *node = emit_part(graph, RAP_PART_MIX, x, rap_scratch_like(graph, x));
    node->in[RAP_IN_POOL] = pool;
    node->in[RAP_IN_PARTNER] = partner;
    node->params.present.mix = weight;
    node->params.present.clips = clip;
    return node->out[0];
}

rap_tensor *rap_halve(rap_graph *graph, rap_tensor *x)
{
    return emit_part(graph, RAP_PART_HALVE, x, rap_scratch_like(graph, x))->out[0];
}

rap_tensor *rap_place(rap_graph *graph, rap_tensor *x, rap_tensor *placement, int canvas_height,
                      int canvas_width)
{
    rap_node *node = emit_part(graph, RAP_PART_PLACE, x,
                               rap_scratch(graph, RAP_F32, canvas_height, canvas_width, 3));
    node->in[RAP_IN_PLACEMENT] = placement;
    node->params.present.canvas_height = canvas_height;
    node->params.present.canvas_width = canvas_width;
    return node->out[0];
}

rap_tensor *rap_normalise(rap_graph *graph, rap_tensor *x, const float mean[3], const float std[3])
{
    rap_node *node = emit_part(graph, RAP_PART_NORMALISE, x,
                               rap_scratch(graph, graph->precision, x->h, x->w, 3));
    for (int c = 0; c < 3; c++) {
        node->params.present.mean[c] = 255.0F * mean[c];
        node->params.present.gain[c] = (float)(1.0 / (255.0 * std[c]));
    }
    return node->out[0];
}
