/* Convolutions and pooling, over one or two axes. */
#include "models/onnx/node.h"

enum { LARGEST_WINDOW = 1024, LARGEST_MAX_POOL = 256 };

/* The window along the rows or the columns. A one-dimensional layer has one row. */
typedef struct {
    int taps, dilation, size; /* the size is what the dilated taps cover */
    int stride, before, after;
} extent;

enum { ROWS, COLUMNS };

static rap_tensor *image_input(onnx_node *node)
{
    onnx_value *x = node->in[0];
    if (x->shape.rank < 3 || x->shape.rank > 4 || x->shape.dims[0] != 1) {
        node_fail(node, "its input must be one image's feature maps, of one or two dimensions");
        return NULL;
    }
    rap_tensor *tensor = onnx_tensor_for_each_image(node, x, ONNX_CHANNEL_AXIS);
    return rap_graph_ok(node->graph) ? tensor : NULL;
}

/* The engine has one stride for both axes. If they differ it is 1, and pixels are dropped here. */
static bool image_output(onnx_node *node, rap_tensor *y, const extent e[2])
{
    const bool flat = node->in[0]->shape.rank == 3;
    const onnx_shape shape =
        flat ? (onnx_shape){3, {1, y->c, y->w}} : (onnx_shape){4, {1, y->c, y->h, y->w}};
    onnx_value *value = node->out[0];
    *value = onnx_of_tensor(shape, ONNX_CHANNEL_AXIS, y);
    for (int i = 0; i < 2 && e[ROWS].stride != e[COLUMNS].stride; i++) {
        const int64_t count = (shape.dims[2 + i] - 1) / e[i].stride + 1;
        int32_t *kept = onnx_alloc(node->space, &(onnx_shape){1, {count}}, sizeof *kept, false);
        for (int32_t k = 0; kept && k < count; k++)
            kept[k] = k * e[i].stride;
        if (!onnx_take(node->space, value, 2 + i, kept, count, value))
            return false;
    }
    return true;
}

static bool all_between(const onnx_list *list, int count, int64_t low, int64_t high)
{
    for (int i = 0; i < list->count; i++)
        if (list->items[i] < low || list->items[i] > high)
            return false;
    return list->count < 0 || list->count == count;
}

static bool pad_automatically(const onnx_node *node, int length, extent *e)
{
    const char *mode = onnx_text(node, "auto_pad", "NOTSET");
    if (!*mode || strcmp(mode, "NOTSET") == 0)
        return true;
    if (!onnx_is_among(mode, "VALID SAME_UPPER SAME_LOWER"))
        return node_fail(node, "the auto_pad '%s' is not supported", mode);
    const int lacking = (length - 1) / e->stride * e->stride + e->size - length;
    const int total = lacking < 0 || strcmp(mode, "VALID") == 0 ? 0 : lacking;
    const int before = (total + (strcmp(mode, "SAME_LOWER") == 0)) / 2;
    if ((e->before || e->after) && (e->before != before || e->after != total - before))
        return node_fail(node, "its pads contradict its auto_pad");
    e->before = before;
    e->after = total - before;
    return true;
}

static bool read_extents(const onnx_node *node, const rap_tensor *x, onnx_list taps, extent e[2])
{
    e[ROWS] = e[COLUMNS] = (extent){.taps = 1, .dilation = 1, .size = 1, .stride = 1};
    onnx_list strides, pads, dilations;
    if (!onnx_list_of(node, "strides", SIZE_MAX, &strides) ||
        !onnx_list_of(node, "pads", SIZE_MAX, &pads) ||
        !onnx_list_of(node, "dilations", SIZE_MAX, &dilations))
        return false;
    const int axes = node->in[0]->shape.rank - 2;
    if (taps.count != axes || !all_between(&taps, axes, 1, LARGEST_WINDOW) ||
        !all_between(&strides, axes, 1, LARGEST_WINDOW) ||
        !all_between(&pads, 2 * axes, 0, LARGEST_WINDOW) ||
        !all_between(&dilations, axes, 1, LARGEST_WINDOW))
        return node_fail(node, "its window does not fit its input, or is too large");
    for (int i = 0; i < axes; i++) {
        const int side = i + 2 - axes;
        extent *own = &e[side];
        *own = (extent){.taps = (int)taps.items[i],
                        .dilation = dilations.count < 0 ? 1 : (int)dilations.items[i],
                        .stride = strides.count < 0 ? 1 : (int)strides.items[i],
                        .before = (int)pads.items[i],
                        .after = (int)pads.items[i + axes]};
        own->size = (own->taps - 1) * own->dilation + 1;
        if (own->size > LARGEST_WINDOW)
            return node_fail(node, "its window is too large");
        if (!pad_automatically(node, side == ROWS ? x->h : x->w, own))
            return false;
    }
    if (axes == 1)
        e[ROWS].stride = e[COLUMNS].stride;
    return true;
}

static rap_window window_of(const extent e[2])
{
    return (rap_window){.height = e[ROWS].size,
                        .width = e[COLUMNS].size,
                        .stride = e[ROWS].stride == e[COLUMNS].stride ? e[ROWS].stride : 1,
                        .top = e[ROWS].before,
                        .left = e[COLUMNS].before,
                        .bottom = e[ROWS].after,
                        .right = e[COLUMNS].after};
}

/* The filter with zeros between its taps. */
static const float *dilate(onnx_node *node, const onnx_value *weights, const extent e[2])
{
    const extent rows = e[ROWS], columns = e[COLUMNS];
    if (rows.size == rows.taps && columns.size == columns.taps)
        return weights->floats;
    const int64_t planes = onnx_span(&weights->shape, 0, 2);
    float *wide = onnx_alloc(node->space, &(onnx_shape){3, {planes, rows.size, columns.size}},
                             sizeof *wide, true);
    const float *source = weights->floats;
    for (int64_t plane = 0; wide && plane < planes; plane++)
        for (int y = 0; y < rows.size; y += rows.dilation)
            for (int x = 0; x < columns.size; x += columns.dilation)
                wide[(plane * rows.size + y) * columns.size + x] = *source++;
    return wide;
}

static bool import_conv(onnx_node *node)
{
    rap_tensor *x = image_input(node);
    const onnx_value *weights = node->in[1], *bias = onnx_input(node, 2);
    const int64_t *dims = weights->shape.dims, groups = onnx_int(node, "group", 1);
    if (!x || !weights->floats || weights->shape.rank != node->in[0]->shape.rank || groups < 1 ||
        dims[1] * groups != x->c)
        return node_fail(node, "its weights must be a constant that fits its input");
    const onnx_list taps = {weights->shape.rank - 2, {dims[2], dims[3]}};
    onnx_list declared;
    extent e[2];
    if ((bias && !onnx_has_floats(node, 2, dims[0])) || !read_extents(node, x, taps, e) ||
        !onnx_list_of(node, "kernel_shape", SIZE_MAX, &declared))
        return false;
    if (declared.count >= 0 && memcmp(declared.items, taps.items, taps.count * sizeof *dims) != 0)
        return node_fail(node, "its kernel_shape is not that of its weights");
    return image_output(node,
                        rap_conv(node->graph, x, (int)dims[0], (int)groups, window_of(e),
                                 dilate(node, weights, e), bias ? bias->floats : NULL),
                        e);
}

/* ceil_mode adds a last window if that starts inside the input or its leading padding. This is how
 * far that window reaches beyond the padding. */
static int overhang(int length, const extent *e)
{
    const int room = length + e->before + e->after - e->size;
    const int spare = (room % e->stride + e->stride) % e->stride;
    const bool added = spare > 0 && room - spare + e->stride < length + e->before;
    return added ? e->stride - spare : 0;
}

/* MaxPool, or with the variant set, AveragePool. */
static bool import_pool(onnx_node *node)
{
    rap_tensor *x = image_input(node);
    onnx_list taps;
    extent e[2];
    if (!x || !onnx_list_of(node, "kernel_shape", SIZE_MAX, &taps) ||
        !read_extents(node, x, taps, e))
        return false;
    const rap_window given = window_of(e);
    if (onnx_int(node, "ceil_mode", 0) &&
        strcmp(onnx_text(node, "auto_pad", "NOTSET"), "VALID") != 0) {
        e[ROWS].after += overhang(x->h, &e[ROWS]);
        e[COLUMNS].after += overhang(x->w, &e[COLUMNS]);
    }
    for (int i = 0; i < 2; i++)
        if (e[i].size != e[i].taps || e[i].before >= e[i].size || e[i].after >= e[i].size)
            return node_fail(node,
                             "dilation, and padding as wide as the window, are not supported");
    rap_window w = window_of(e);
    if (w.height * w.width * w.stride == 1)
        return image_output(node, x, e);
    if (!node->variant && w.height * w.width > LARGEST_MAX_POOL)
        return node_fail(node, "its window has more than %d pixels", LARGEST_MAX_POOL);
    if (!node->variant)
        return image_output(node, rap_max_pool_layer(node->graph, x, w), e);

    bool count_padding = onnx_int(node, "count_include_pad", 0) &&
                         given.top + given.left + given.bottom + given.right > 0;
    if (count_padding && memcmp(&w, &given, sizeof w) != 0) {
        /* The padding counts and the overhang does not, so the padding is added first. */
        rap_window border = given;
        border.height = border.width = border.stride = 1;
        x = rap_average_pool(node->graph, x, border, true);
        w.top = w.left = 0;
        w.bottom -= given.bottom;
        w.right -= given.right;
        count_padding = false;
    }
    return image_output(node, rap_average_pool(node->graph, x, w, count_padding), e);
}

#define WINDOW "kernel_shape strides pads auto_pad dilations "

const onnx_operator onnx_windows[] = {
    {"Conv", import_conv, 2, 0, WINDOW "group"},
    {"MaxPool", import_pool, 1, 0, WINDOW "ceil_mode storage_order"},
    {"AveragePool", import_pool, 1, 1, WINDOW "ceil_mode count_include_pad"},
    {0},
};
