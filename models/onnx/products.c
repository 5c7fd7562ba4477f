/* Matrix products. */
#include "models/onnx/node.h"
#include "models/onnx/split.h"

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
static bool import_linear(onnx_node *node, onnx_value *x, bool by_rows)
{
    onnx_value *weights = node->in[1];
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
    onnx_value x = *node->in[0], *y = node->out[0], bias;
    const bool turned = onnx_int(node, "transA", 0) != 0;
    if (x.shape.rank < 2 || (turned && x.shape.rank > 2))
        return node_fail(node, "its input must be a matrix");
    /* Early files from Caffe2 leave the flattening of feature maps to this operator. */
    const onnx_shape flat = {2, {x.shape.dims[0], onnx_span(&x.shape, 1, x.shape.rank)}};
    if (x.shape.rank > 2 && !onnx_reshape(node->space, &x, flat, &x))
        return false;
    if (turned && !onnx_transpose(node->space, &x, (const int[]){1, 0}, &x))
        return false;
    if (!import_linear(node, &x, onnx_int(node, "transB", 0) != 0) ||
        !onnx_scale(node, *y, onnx_float(node, "alpha", 1.0F), 0.0F, y))
        return false;
    return !onnx_input(node, 2) ||
           (onnx_scale(node, *node->in[2], onnx_float(node, "beta", 1.0F), 0.0F, &bias) &&
            onnx_sum(node, *y, bias, y));
}

/* An operand as it lies in memory, which is turned if its second last axis is the inner one. */
static rap_tensor *matrices(onnx_node *node, onnx_value *x, bool *transposed)
{
    const int last = x->shape.rank - 1, inner = onnx_natural_axis(x) == last - 1 ? last - 1 : last;
    *transposed ^= inner != last;
    onnx_split_layer(node->space, x);
    return (x->offset == 0.0F ? onnx_arrange : onnx_tensor)(node->space, x, inner);
}

/* Gives an operand the leading axes of `shape`, and a tensor even if it is a constant. */
static bool spread_operand(onnx_node *node, onnx_shape shape, onnx_value *x)
{
    const int last = shape.rank - 1;
    shape.dims[last] = x->shape.dims[x->shape.rank - 1];
    shape.dims[last - 1] = x->shape.dims[x->shape.rank - 2];
    if (!onnx_broadcast(node->space, x, shape, x))
        return false;
    if (!x->tensor)
        *x = onnx_of_tensor(shape, last,
                            rap_convert(node->graph, onnx_tensor_for_each_image(node, x, last),
                                        node->graph->precision));
    return rap_graph_ok(node->graph);
}

static bool import_product(onnx_node *node, bool transpose_b)
{
    onnx_value left_value = *node->in[0], right_value = *node->in[1];
    onnx_value *a = &left_value, *b = &right_value;
    if (a->shape.rank < 2 || b->shape.rank < 2)
        return node_fail(node, "its operands must be matrices");
    onnx_shape shape = a->shape, other = b->shape;
    shape.dims[shape.rank - 1] = other.dims[other.rank - 1] = other.dims[other.rank - 2] = 1;
    if (!onnx_common_shape(node, &shape, &other) || !spread_operand(node, shape, a) ||
        !spread_operand(node, shape, b))
        return false;
    const int rank = shape.rank;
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
    const bool linear = !node->in[1]->tensor && node->in[1]->shape.rank == 2;
    return linear ? import_linear(node, node->in[0], false) : import_product(node, false);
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
        y[rank - 1] != b[rank - 1 - turned] || y[rank - 1] == y[rank - 2] ||
        a[rank - 1] == a[rank - 2] || b[rank - 1] == b[rank - 2])
        return node_fail(node, "the equation %s is not supported", e);
    return import_product(node, turned);
}

const onnx_operator onnx_products[] = {
    {"Gemm", import_gemm, 2, 0, "alpha beta transA transB broadcast"},
    {"MatMul", import_matmul, 2, 0, ""},
    {"Einsum", import_einsum, 2, 0, "equation"},
    {0},
};
