/* Convolutions, pooling, norms and matrix products. */
#include <math.h>

#include "models/onnx/node.h"
#include "models/onnx/split.h"

enum { CHANNEL_AXIS = 1, LARGEST_WINDOW = 1024 };

static rap_tensor *image_input(onnx_node *node)
{
    onnx_value *x = node->in[0];
    if (x->shape.rank != 4 || x->shape.dims[0] != 1) {
        node_fail(node, "its input must be a batch of feature maps");
        return NULL;
    }
    rap_tensor *tensor = onnx_tensor(node->space, x, CHANNEL_AXIS);
    if (!x->tensor) /* such as a mask of valid pixels; every image gets a copy */
        tensor = rap_multiply(node->graph, tensor, 1.0F);
    return rap_graph_ok(node->graph) ? tensor : NULL;
}

static bool image_output(onnx_node *node, rap_tensor *y)
{
    *node->out[0] = onnx_of_tensor((onnx_shape){4, {1, y->c, y->h, y->w}}, CHANNEL_AXIS, y);
    return true;
}

static bool all_between(const onnx_list *list, int count, int64_t low, int64_t high)
{
    for (int i = 0; i < list->count; i++)
        if (list->items[i] < low || list->items[i] > high)
            return false;
    return list->count < 0 || list->count == count;
}

static bool read_window(const onnx_node *node, const rap_tensor *x, onnx_list size,
                        rap_window *window)
{
    onnx_list strides, pads, dilations;
    if (!onnx_list_of(node, "strides", SIZE_MAX, &strides) ||
        !onnx_list_of(node, "pads", SIZE_MAX, &pads) ||
        !onnx_list_of(node, "dilations", SIZE_MAX, &dilations))
        return false;
    const char *automatic = onnx_text(node, "auto_pad", "NOTSET");
    const bool same = strcmp(automatic, "SAME_UPPER") == 0 && size.items[0] == size.items[1];
    if (size.count != 2 || !all_between(&size, 2, 1, LARGEST_WINDOW) ||
        !all_between(&strides, 2, 1, LARGEST_WINDOW) || strides.items[0] != strides.items[1] ||
        !all_between(&pads, 4, 0, LARGEST_WINDOW) || !all_between(&dilations, 2, 1, 1) ||
        (!same && strncmp(automatic, "SAME", 4) == 0))
        return node_fail(
            node, "only two-dimensional windows with one stride and no dilation are supported");
    const int stride = strides.count < 0 ? 1 : (int)strides.items[0];
    *window = same ? rap_same_window(x, (int)size.items[0], stride)
                   : (rap_window){(int)size.items[0], (int)size.items[1], stride,
                                  (int)pads.items[0], (int)pads.items[1], (int)pads.items[2],
                                  (int)pads.items[3]};
    return true;
}

static bool import_conv(onnx_node *node)
{
    rap_tensor *x = image_input(node);
    const onnx_value *weights = node->in[1], *bias = onnx_input(node, 2);
    const int64_t *dims = weights->shape.dims, groups = onnx_int(node, "group", 1);
    rap_window window;
    if (!x || !weights->floats || weights->shape.rank != 4 || groups < 1 ||
        dims[1] * groups != x->c)
        return node_fail(node, "its weights must be a constant that fits its input");
    return (!bias || onnx_has_floats(node, 2, dims[0])) &&
           read_window(node, x, (onnx_list){2, {dims[2], dims[3]}}, &window) &&
           image_output(node, rap_conv(node->graph, x, (int)dims[0], (int)groups, window,
                                       weights->floats, bias ? bias->floats : NULL));
}

/* ceil_mode adds a last window if that starts inside the input or its leading padding. */
static int padding_for_ceiling(int size, int window, int stride, int before, int after)
{
    const int spare = (size + before + after - window) % stride,
              start = size + before + after - window - spare + stride;
    return spare > 0 && start < size + before ? after + stride - spare : after;
}

/* MaxPool, or with the variant set, AveragePool. */
static bool import_pool(onnx_node *node)
{
    rap_tensor *x = image_input(node);
    onnx_list size;
    rap_window w;
    if (!x || !onnx_list_of(node, "kernel_shape", SIZE_MAX, &size) ||
        !read_window(node, x, size, &w))
        return false;
    const rap_window given = w;
    if (onnx_int(node, "ceil_mode", 0)) {
        w.bottom = padding_for_ceiling(x->h, w.height, w.stride, w.top, w.bottom);
        w.right = padding_for_ceiling(x->w, w.width, w.stride, w.left, w.right);
    }
    const bool count_padding = onnx_int(node, "count_include_pad", 0) &&
                               given.top + given.left + given.bottom + given.right > 0;
    if (rap_max(w.top, w.bottom) >= (size_t)w.height ||
        rap_max(w.left, w.right) >= (size_t)w.width ||
        (node->variant ? count_padding && memcmp(&w, &given, sizeof w) != 0
                       : w.height * w.width > 256))
        return node_fail(node, "its window or padding is not supported");
    if (w.height * w.width * w.stride == 1)
        return image_output(node, x);
    return image_output(node, node->variant ? rap_average_pool(node->graph, x, w, count_padding)
                                            : rap_max_pool_layer(node->graph, x, w));
}

static bool import_batch_norm(onnx_node *node)
{
    onnx_value *x = node->in[0];
    if (!x->tensor || x->shape.rank < 2 || onnx_int(node, "training_mode", 0))
        return node_fail(node, "export the model in eval() mode");
    const int64_t channels = x->shape.dims[CHANNEL_AXIS];
    for (size_t i = 1; i <= 4; i++)
        if (!onnx_has_floats(node, i, channels))
            return false;
    rap_tensor *y = onnx_tensor(node->space, x, CHANNEL_AXIS);
    y = rap_standardise(node->graph, y,
                        (const float *const[]){node->in[1]->floats, node->in[2]->floats,
                                               node->in[3]->floats, node->in[4]->floats},
                        onnx_float(node, "epsilon", 1e-5F));
    *node->out[0] = onnx_of_tensor(x->shape, CHANNEL_AXIS, y);
    return true;
}

static bool import_layer_norm(onnx_node *node)
{
    onnx_value *x = node->in[0];
    int axis = 0;
    if (!x->tensor || !onnx_axis(node, onnx_int(node, "axis", -1), x->shape.rank, &axis) ||
        axis != x->shape.rank - 1)
        return node_fail(node, "only the last axis can be normalised");
    const int64_t channels = x->shape.dims[axis];
    if (!onnx_has_floats(node, 1, channels) ||
        (onnx_input(node, 2) && !onnx_has_floats(node, 2, channels)))
        return false;
    const float *shift = onnx_input(node, 2)
                             ? node->in[2]->floats
                             : rap_graph_alloc(node->graph, channels, sizeof *shift);
    rap_tensor *y =
        rap_normalise_channels(node->graph, onnx_tensor(node->space, x, axis), node->in[1]->floats,
                               shift, onnx_float(node, "epsilon", 1e-5F));
    *node->out[0] = onnx_of_tensor(x->shape, axis, y);
    return true;
}

/* Softmax, or with the variant set, LogSoftmax. At the very end either is left out, since attacks
 * and margins need the logits. */
static bool import_softmax(onnx_node *node)
{
    onnx_value *x = node->in[0];
    int axis = 0;
    if (node->is_last) {
        *node->out[0] = *x;
        return true;
    }
    if (node->variant || !x->tensor ||
        !onnx_axis(node, onnx_int(node, "axis", node->opset < 13 ? 1 : -1), x->shape.rank, &axis) ||
        (node->opset < 13 && axis != x->shape.rank - 1))
        return node_fail(node, "this form of it is not supported");
    *node->out[0] = onnx_of_tensor(
        x->shape, axis, rap_softmax_channels(node->graph, onnx_tensor(node->space, x, axis)));
    return true;
}

/* Every program gets the same copy of an initializer's transpose, so that it is packed once. */
static const float *transpose_of(onnx_node *node, const onnx_value *matrix)
{
    if (matrix->transposed && *matrix->transposed)
        return *matrix->transposed;
    const int64_t rows = matrix->shape.dims[0], columns = matrix->shape.dims[1];
    float *turned = rap_pool_alloc(matrix->transposed ? node->model_pool : &node->graph->pool,
                                   rows * columns, sizeof *turned, &node->graph->error);
    for (int64_t band = 0; turned && band < rows; band += 16)
        for (int64_t column = 0; column < columns; column++)
            for (int64_t row = band; row < band + 16 && row < rows; row++)
                turned[column * rows + row] = matrix->floats[row * columns + column];
    if (matrix->transposed)
        *matrix->transposed = turned;
    return turned;
}

/* `by_rows`: the weights have a row for each output. */
static bool import_linear(onnx_node *node, bool by_rows)
{
    onnx_value *x = node->in[0], *weights = node->in[1];
    onnx_shape shape = x->shape;
    const int axis = shape.rank - 1;
    if (!weights->floats || weights->shape.rank != 2 || axis < 0 ||
        weights->shape.dims[by_rows] != shape.dims[axis])
        return node_fail(node, "its weights must be a constant matrix that fits its input");
    shape.dims[axis] = weights->shape.dims[!by_rows];
    rap_tensor *y = onnx_tensor(node->space, x, axis);
    if (!rap_graph_ok(node->graph) || onnx_count(&shape) < 1)
        return node_fail(node, "its result is empty or too large");
    if (!x->tensor) { /* such as a table of relative positions */
        double *sums = onnx_alloc(node->space, &shape, sizeof *sums, false);
        const int64_t outputs = shape.dims[axis], count = onnx_count(&shape);
        if ((double)count * y->c > 1e9)
            return node_fail(node, "its constants are too large to multiply");
        for (int64_t i = 0; sums && i < count; i++)
            for (int64_t k = 0; k < y->c; k++)
                sums[i] +=
                    onnx_number(x, i / outputs * y->c + k) *
                    weights->floats[by_rows ? i % outputs * y->c + k : k * outputs + i % outputs];
        return sums && onnx_constant(node->space, shape, sums, false, node->out[0]);
    }
    y = rap_conv(node->graph, node->is_last ? rap_convert(node->graph, y, RAP_F32) : y,
                 (int)shape.dims[axis], 1, rap_square_window(1, 1, 0),
                 by_rows ? weights->floats : transpose_of(node, weights), NULL);
    *node->out[0] = onnx_of_tensor(shape, axis, y);
    return true;
}

static bool import_gemm(onnx_node *node)
{
    if (onnx_int(node, "transA", 0) || onnx_float(node, "alpha", 1.0F) != 1.0F ||
        onnx_float(node, "beta", 1.0F) != 1.0F)
        return node_fail(node, "transA, alpha and beta are not supported");
    return import_linear(node, onnx_int(node, "transB", 0) != 0) &&
           (!onnx_input(node, 2) || onnx_sum(node, *node->out[0], *node->in[2], node->out[0]));
}

/* An operand as it lies in memory, which is turned if its second last axis is the inner one. */
static rap_tensor *matrices(onnx_node *node, onnx_value *x, bool *transposed)
{
    const int last = x->shape.rank - 1, inner = onnx_natural_axis(x) == last - 1 ? last - 1 : last;
    *transposed ^= inner != last;
    onnx_split_layer(node->space, x);
    return (x->offset == 0.0F ? onnx_arrange : onnx_tensor)(node->space, x, inner);
}

static bool import_product(onnx_node *node, bool transpose_b)
{
    onnx_value *a = node->in[0], *b = node->in[1];
    onnx_shape shape = a->shape;
    const int rank = shape.rank;
    if (!a->tensor || !b->tensor || rank < 2 || b->shape.rank != rank ||
        memcmp(shape.dims, b->shape.dims, (rank - 2) * sizeof *shape.dims) != 0)
        return node_fail(node, "only products of equally many matrices are supported");
    shape.dims[rank - 1] = b->shape.dims[rank - 1 - transpose_b];
    bool transpose_a = false;
    rap_tensor *left = matrices(node, a, &transpose_a), *right = matrices(node, b, &transpose_b);
    rap_tensor *y = rap_matmul(node->graph, left, transpose_a,
                               rap_convert(node->graph, right, left->type), transpose_b);
    *node->out[0] = onnx_of_tensor(shape, rank - 1, y);
    node->out[0]->factor = a->factor * b->factor;
    return true;
}

static bool import_matmul(onnx_node *node)
{
    return node->in[1]->tensor ? import_product(node, false) : import_linear(node, false);
}

/* Only attention's two forms: ...ID,...JD->...IJ and ...IJ,...JD->...ID. */
static bool import_einsum(onnx_node *node)
{
    char e[3 * ONNX_MOST_RANK + 5] = "";
    size_t length = 0;
    for (const char *c = onnx_text(node, "equation", ""); *c && length + 1 < sizeof e; c++)
        if (*c != ' ')
            e[length++] = *c;
    const size_t rank = node->in[0]->shape.rank;
    const char *a = e, *b = e + rank + 1, *y = e + 2 * rank + 3;
    const bool turned = rank >= 2 && b[rank - 1] == a[rank - 1];
    if (rank < 2 || length != 3 * rank + 3 || strncmp(a, b, rank - 2) != 0 ||
        strncmp(a, y, rank - 1) != 0 || b[rank - 2 + turned] != a[rank - 1] ||
        y[rank - 1] != b[rank - 1 - turned] || y[rank - 1] == y[rank - 2])
        return node_fail(node, "the equation %s is not supported", e);
    return import_product(node, turned);
}

const onnx_operator onnx_layers[] = {
    {"Conv", import_conv, 2, 0},
    {"MaxPool", import_pool, 1, 0},
    {"AveragePool", import_pool, 1, 1},
    {"BatchNormalization", import_batch_norm, 5, 0},
    {"LayerNormalization", import_layer_norm, 2, 0},
    {"Softmax", import_softmax, 1, 0},
    {"LogSoftmax", import_softmax, 1, 1},
    {"Gemm", import_gemm, 2, 0},
    {"MatMul", import_matmul, 2, 0},
    {"Einsum", import_einsum, 2, 0},
    {0},
};
