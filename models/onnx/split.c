#include "models/onnx/split.h"

enum { MOST_PARTS = 3, LOOK_BACK = 64 };

/* The node that made `x`, if it is recent and of this kind, with these parts. */
static const rap_node *maker(const rap_graph *graph, const rap_tensor *x, rap_step_kind kind,
                             unsigned parts)
{
    const rap_node *node = graph->program->last;
    for (int i = 0; node && i < LOOK_BACK; i++, node = node->previous)
        if (node->out[0] == x)
            return node->op->kind == kind && node->params.parts == parts ? node : NULL;
    return NULL;
}

/* The first of `channels` channels that hold all of the value's elements, or -1. */
static int find_part(const onnx_value *value, int64_t count, int channels)
{
    const int all = value->tensor->c, first = value->map[0] % all / channels * channels;
    for (int64_t i = 0; i < count; i++)
        if (value->map[i] < 0 || value->map[i] % all < first ||
            value->map[i] % all >= first + channels)
            return -1;
    return first;
}

void onnx_split_layer(onnx_space *space, onnx_value *value)
{
    rap_graph *graph = space->graph;
    const rap_tensor *whole = value->tensor;
    const int64_t count = onnx_count(&value->shape), pixels = (int64_t)whole->h * whole->w;
    if (!rap_graph_ok(graph) || !value->map || count < pixels || count % pixels)
        return;
    const int channels = (int)(count / pixels);
    if (channels >= whole->c || whole->c % channels || whole->c / channels > MOST_PARTS)
        return;
    const rap_node *affine = maker(graph, whole, RAP_STEP_POINTWISE, RAP_PART_AFFINE);
    const rap_node *conv = maker(graph, affine ? affine->in[RAP_IN_X] : whole, RAP_STEP_CONV, 0);
    if (!conv || conv->filter.groups != 1 || conv->filter.flat ||
        (affine && !(affine->in[RAP_IN_SCALE] && affine->in[RAP_IN_SHIFT])))
        return;
    const int first = find_part(value, count, channels);
    int32_t *map = first < 0 ? NULL : onnx_alloc(space, &value->shape, sizeof *map, false);
    float *scale = map ? rap_graph_alloc(graph, 2 * (size_t)channels, sizeof *scale) : NULL;
    if (!scale)
        return;

    for (int64_t i = 0; i < count; i++)
        map[i] = value->map[i] / whole->c * channels + value->map[i] % whole->c - first;
    float *shift = scale + channels;
    for (int c = 0; c < channels; c++) {
        scale[c] = value->factor;
        if (affine) {
            scale[c] *= ((const float *)affine->in[RAP_IN_SCALE]->host)[first + c];
            shift[c] = value->factor * ((const float *)affine->in[RAP_IN_SHIFT]->host)[first + c];
        }
    }
    const rap_filter *filter = &conv->filter;
    rap_tensor *part = rap_conv(graph, conv->in[RAP_IN_X], channels, 1, conv->params.window,
                                filter->weights + rap_filter_count(filter) / whole->c * first,
                                filter->bias ? filter->bias + first : NULL);
    value->tensor = rap_affine(graph, part, scale, shift);
    value->factor = 1.0F;
    value->map = map;
}
