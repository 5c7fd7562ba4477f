/* Each of these nodes starts with one part. Fusion then gathers a chain of them into one node, or
 * into the end of the convolution or pooling before them. */
#include <math.h>

#include "host/graph/ops.h"
#include "host/graph/passes.h"
#include "kernels/mask.h"

static const rap_op pointwise;

static rap_node *emit_part(rap_graph *graph, unsigned part, rap_tensor *x, rap_tensor *output)
{
    rap_node *node = rap_emit(graph, &pointwise, x, output ? output : rap_scratch_like(graph, x));
    node->params.parts = part;
    node->params.factor = 1.0F;
    return node;
}

static float channel_value(const rap_tensor *vector, int c, float absent)
{
    return vector ? ((const float *)vector->host)[c] : absent;
}

static void fold_into_conv(rap_graph *graph, rap_node *node)
{
    rap_node *conv = rap_sole_producer(node, RAP_IN_X);
    if (node->params.parts != RAP_PART_AFFINE || !conv || conv->op->kind != RAP_STEP_CONV ||
        conv->params.parts || conv->filter.reversed || conv->out[0]->type != node->out[0]->type ||
        rap_tensor_bytes(conv->out[0]) != rap_tensor_bytes(node->out[0]))
        return;
    const rap_filter old = conv->filter;
    float *scale = rap_graph_alloc(graph, old.outputs, sizeof *scale);
    float *bias = rap_graph_alloc(graph, old.outputs, sizeof *bias);
    if (!scale || !bias)
        return;
    for (int c = 0; c < old.outputs; c++) {
        const float factor = node->params.factor * channel_value(node->in[RAP_IN_SCALE], c, 1.0F);
        scale[c] = factor * (old.scale ? old.scale[c] : 1.0F);
        bias[c] = factor * (old.bias ? old.bias[c] : 0.0F) +
                  channel_value(node->in[RAP_IN_SHIFT], c, 0.0F);
    }
    node->in[RAP_IN_SCALE] = node->in[RAP_IN_SHIFT] = NULL;
    node->params = conv->params;
    rap_absorb(graph, node, conv);
    node->filter.scale = scale;
    node->filter.bias = bias;
}

static void pointwise_backward(rap_graph *graph, rap_node *node, rap_tensor *gradient)
{
    rap_tensor *x = node->in[RAP_IN_X];
    if (node->params.parts == RAP_PART_RELU) {
        rap_node *gate = emit_part(graph, RAP_PART_GATE, gradient, NULL);
        gate->in[RAP_IN_GATE] = node->out[0];
        gradient = gate->out[0];
    } else if (node->params.parts == RAP_PART_ADD) {
        rap_contribute(graph, node->in[RAP_IN_ADD], gradient);
    } else if (x->varies) {
        rap_node *scale =
            rap_copy(graph, gradient, node->params.factor, rap_scratch_like(graph, x));
        scale->in[RAP_IN_SCALE] = node->in[RAP_IN_SCALE];
        gradient = scale->out[0];
    }
    rap_contribute(graph, x, gradient);
}

static bool can_end_with(const rap_graph *graph, const rap_node *producer, const rap_node *node)
{
    const unsigned parts = node->params.parts;
    if (!producer || !rap_parts_in_order(producer->params.parts, parts) ||
        producer->out[0]->type != node->out[0]->type ||
        rap_tensor_bytes(producer->out[0]) != rap_tensor_bytes(node->out[0]))
        return false;
    const rap_step_kind kind = producer->op->kind;
    const rap_tensor *addend =
        node->in[producer->out[0] == node->in[RAP_IN_ADD] ? RAP_IN_X : RAP_IN_ADD];
    if (rap_step_is_conv(kind))
        return (!addend ||
                (addend->storage != RAP_CONSTANT && addend->type == node->out[0]->type)) &&
               graph->backend->ops->supports(kind, producer->params.parts | parts);
    return kind == RAP_STEP_POINTWISE || (kind == RAP_STEP_MAX_POOL && parts == RAP_PART_RELU);
}

static void fuse_into_producer(rap_graph *graph, rap_node *node)
{
    rap_node *producer = rap_sole_producer(node, RAP_IN_X);
    if (!can_end_with(graph, producer, node)) {
        producer = rap_sole_producer(node, RAP_IN_ADD);
        if (node->params.parts != RAP_PART_ADD || !can_end_with(graph, producer, node))
            return;
        node->in[RAP_IN_ADD] = node->in[RAP_IN_X];
    }
    rap_params params = producer->params;
    params.parts |= node->params.parts;
    if (node->params.parts & RAP_PART_AFFINE)
        params.factor = node->params.factor;
    node->params = params;
    rap_absorb(graph, node, producer);
}

static const rap_op pointwise = {.kind = RAP_STEP_POINTWISE,
                                 .fold = fold_into_conv,
                                 .backward = pointwise_backward,
                                 .fuse = fuse_into_producer};

rap_node *rap_copy(rap_graph *graph, rap_tensor *x, float factor, rap_tensor *to)
{
    rap_node *node = emit_part(graph, RAP_PART_AFFINE, x, to);
    node->params.factor = factor;
    return node;
}

rap_tensor *rap_multiply(rap_graph *graph, rap_tensor *x, float factor)
{
    return rap_copy(graph, x, factor, rap_scratch_like(graph, x))->out[0];
}

rap_tensor *rap_affine(rap_graph *graph, rap_tensor *x, const float *scale, const float *shift)
{
    rap_node *node = emit_part(graph, RAP_PART_AFFINE, x, NULL);
    node->in[RAP_IN_SCALE] = rap_constant(graph, RAP_F32, 1, 1, 1, x->c, scale);
    node->in[RAP_IN_SHIFT] = rap_constant(graph, RAP_F32, 1, 1, 1, x->c, shift);
    return node->out[0];
}

rap_tensor *rap_add(rap_graph *graph, rap_tensor *x, rap_tensor *other)
{
    if (x->h != other->h || x->w != other->w || x->c != other->c)
        rap_graph_fail(graph, "cannot add %dx%dx%d and %dx%dx%d tensors", x->h, x->w, x->c,
                       other->h, other->w, other->c);
    rap_node *node = emit_part(graph, RAP_PART_ADD, x, NULL);
    node->in[RAP_IN_ADD] = other;
    return node->out[0];
}

rap_tensor *rap_relu(rap_graph *graph, rap_tensor *x)
{
    return emit_part(graph, RAP_PART_RELU, x, NULL)->out[0];
}

rap_tensor *rap_standardise(rap_graph *graph, rap_tensor *x, const float *const vectors[4],
                            float epsilon)
{
    float *scale = rap_graph_alloc(graph, x->c, sizeof *scale),
          *shift = rap_graph_alloc(graph, x->c, sizeof *shift);
    for (int c = 0; scale && shift && c < x->c; c++) {
        const double factor = vectors[0][c] / sqrt((double)vectors[3][c] + epsilon);
        if (!isfinite(factor))
            rap_graph_fail(graph, "a batch norm has a negative variance");
        scale[c] = (float)factor;
        shift[c] = (float)(vectors[1][c] - factor * vectors[2][c]);
    }
    return rap_affine(graph, x, scale, shift);
}

rap_tensor *rap_convert(rap_graph *graph, rap_tensor *x, rap_type type)
{
    return x->type == type
               ? x
               : rap_copy(graph, x, 1.0F, rap_scratch(graph, type, x->h, x->w, x->c))->out[0];
}

rap_tensor *rap_mask_for(rap_graph *graph, const rap_tensor *x)
{
    return rap_scratch(graph, RAP_U8, 1, 1, rap_mask_bytes(x->h * x->w, x->c));
}

static rap_tensor *as_one_pixel(rap_graph *graph, rap_tensor *image)
{
    rap_tensor *pixel = rap_scratch(graph, image->type, 1, 1, image->h * image->w * image->c);
    pixel->parent = rap_graph_ok(graph) ? image : NULL;
    return pixel;
}

void rap_widen(rap_graph *graph, rap_tensor *bytes, rap_tensor *to)
{
    rap_launch(graph, RAP_STEP_POINTWISE, as_one_pixel(graph, bytes), as_one_pixel(graph, to));
}
