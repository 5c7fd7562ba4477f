/* Sums, means and maxima over axes. */
#include <math.h>

#include "models/onnx/node.h"

enum { MEAN, TOTAL, LENGTH, LARGEST };
enum { MAX_WINDOW = 16 };

/* For each element of `whole`, the index of its group in `kept`, stored with `inner` innermost. */
static const int32_t *groups_of(onnx_node *node, const onnx_shape *whole, const onnx_shape *kept,
                                int inner)
{
    int64_t strides[ONNX_MOST_RANK];
    onnx_strides(kept, inner, strides);
    for (int axis = 0; axis < kept->rank; axis++)
        strides[axis] *= kept->dims[axis] > 1;
    return onnx_indices(node->space, whole, strides, 0);
}

static bool add_up_constant(onnx_node *node, const onnx_value *x, onnx_shape kept, double factor,
                            onnx_value *result)
{
    const int32_t *to = groups_of(node, &x->shape, &kept, kept.rank - 1);
    double *sums = onnx_alloc(node->space, &kept, sizeof *sums, false);
    if (!to || !sums)
        return false;
    for (int64_t i = 0, count = onnx_count(&x->shape); i < count; i++)
        sums[to[i]] += factor * onnx_number(x, i);
    return onnx_constant(node->space, kept, sums, x->integers != NULL, result);
}

/* `factor` times the sum over the axes at which `kept` is 1. */
static bool add_up(onnx_node *node, onnx_value *x, onnx_shape kept, double factor,
                   onnx_value *result)
{
    if (!x->tensor)
        return add_up_constant(node, x, kept, factor, result);
    const int inner = onnx_natural_axis(x);
    rap_tensor *all = onnx_tensor(node->space, x, inner);
    if (!rap_graph_ok(node->graph))
        return false;
    if (onnx_count(&kept) == all->c && kept.dims[inner] == all->c) {
        *result = onnx_of_tensor(kept, inner, rap_global_pool(node->graph, all));
        result->factor = (float)(factor * all->h * all->w);
        return true;
    }
    /* Any other reduction is rare, and goes element by element. */
    int64_t own[ONNX_MOST_RANK];
    onnx_strides(&x->shape, inner, own);
    const int32_t *from = onnx_indices(node->space, &x->shape, own, 0),
                  *to = groups_of(node, &x->shape, &kept, inner);
    rap_term *terms = onnx_alloc(node->space, &x->shape, sizeof *terms, false);
    const int count = (int)onnx_count(&x->shape);
    if (!from || !to || !terms)
        return false;
    for (int i = 0; i < count; i++)
        terms[i] = (rap_term){to[i], from[i], (float)factor};
    *result = onnx_of_tensor(kept, inner,
                             rap_combine(node->graph, rap_reshape(node->graph, all, count, 1, 1),
                                         (int)onnx_count(&kept), 1, terms, count));
    return true;
}

/* The reduced axes become a column of pixels, which max pools shorten to one. */
static bool find_largest(onnx_node *node, onnx_value *x, onnx_shape kept, onnx_value *result)
{
    int order[ONNX_MOST_RANK], placed = 0;
    for (int stays = 0; stays < 2; stays++)
        for (int axis = 0; axis < kept.rank; axis++)
            if ((kept.dims[axis] > 1) == stays)
                order[placed++] = axis;
    const int64_t channels = onnx_count(&kept);
    const onnx_shape column = {3, {onnx_count(&x->shape) / channels, 1, channels}};
    if (!onnx_transpose(node->space, x, order, x) || !onnx_reshape(node->space, x, column, x))
        return false;
    rap_tensor *y = onnx_tensor(node->space, x, 2);
    while (rap_graph_ok(node->graph) && y->h > 1) {
        const int size = (int)rap_min(y->h, MAX_WINDOW);
        const int padding = (int)rap_round_up(y->h, size) - y->h;
        y = rap_max_pool_layer(
            node->graph, y,
            (rap_window){.height = size, .width = 1, .stride = size, .bottom = padding});
    }
    *result = onnx_of_tensor(kept, kept.rank - 1, y);
    return true;
}

static bool reduce(onnx_node *node, const bool *reduced)
{
    onnx_value x = *node->in[0], *result = node->out[0];
    onnx_shape kept = x.shape, dropped = {0};
    const bool foldable = node->variant == TOTAL || (node->variant == MEAN && x.floats);
    if ((!x.tensor && !foldable) || onnx_count(&kept) < 1)
        return node_fail(node, "its input must depend on the image, and must not be empty");
    for (int axis = 0; axis < kept.rank; axis++)
        if (reduced[axis])
            kept.dims[axis] = 1;
        else
            dropped.dims[dropped.rank++] = kept.dims[axis];
    const double share = (double)onnx_count(&kept) / (double)onnx_count(&x.shape);
    bool ok = false;
    if (node->variant == LARGEST)
        ok = find_largest(node, &x, kept, result);
    else if (node->variant == LENGTH)
        ok = onnx_product(node, x, x, &x) && add_up(node, &x, kept, 1.0, result) &&
             onnx_apply(node, result, RAP_POWER, 0.5F, 0.0F, result);
    else
        ok = add_up(node, &x, kept, node->variant == MEAN ? share : 1.0, result);
    if (!ok || onnx_int(node, "keepdims", 1))
        return ok;
    int64_t strides[ONNX_MOST_RANK];
    onnx_strides(&dropped, dropped.rank - 1, strides);
    return onnx_pick(node->space, result, dropped, onnx_indices(node->space, &dropped, strides, 0),
                     result);
}

static bool import_reduction(onnx_node *node)
{
    const int rank = node->in[0]->shape.rank;
    onnx_list axes;
    if (!onnx_list_of(node, "axes", 1, &axes))
        return false;
    bool reduced[ONNX_MOST_RANK] = {false};
    for (int axis = 0; axis < rank && axes.count < 1; axis++)
        reduced[axis] = !onnx_int(node, "noop_with_empty_axes", 0);
    for (int i = 0, axis = 0; i < axes.count; i++) {
        if (!onnx_axis(node, axes.items[i], rank, &axis))
            return false;
        reduced[axis] = true;
    }
    return reduce(node, reduced);
}

static bool import_global_pool(onnx_node *node)
{
    bool reduced[ONNX_MOST_RANK];
    for (int axis = 0; axis < ONNX_MOST_RANK; axis++)
        reduced[axis] = axis > ONNX_CHANNEL_AXIS;
    return reduce(node, reduced);
}

/* Positional encodings count pixels with it. */
static bool import_cumulative_sum(onnx_node *node)
{
    const onnx_value *x = node->in[0];
    double given = 0;
    int axis = 0;
    if (x->tensor || onnx_int(node, "exclusive", 0) || onnx_int(node, "reverse", 0))
        return node_fail(node, "it is supported only on constants, inclusive and forwards");
    if (!onnx_scalar(node, 1, 0, &given) ||
        !onnx_axis(node, (int64_t)fmin(fmax(given, INT32_MIN), INT32_MAX), x->shape.rank, &axis))
        return false;
    const int64_t stride = onnx_span(&x->shape, axis + 1, x->shape.rank);
    double *sums = onnx_alloc(node->space, &x->shape, sizeof *sums, false);
    for (int64_t i = 0, count = onnx_count(&x->shape); sums && i < count; i++)
        sums[i] = onnx_number(x, i) + (i / stride % x->shape.dims[axis] ? sums[i - stride] : 0);
    return sums && onnx_constant(node->space, x->shape, sums, x->integers != NULL, node->out[0]);
}

const onnx_operator onnx_reductions[] = {
    {"ReduceMean", import_reduction, 1, MEAN, "axes keepdims noop_with_empty_axes"},
    {"ReduceSum", import_reduction, 1, TOTAL, "axes keepdims noop_with_empty_axes"},
    {"ReduceL2", import_reduction, 1, LENGTH, "axes keepdims noop_with_empty_axes"},
    {"ReduceMax", import_reduction, 1, LARGEST, "axes keepdims noop_with_empty_axes"},
    {"GlobalAveragePool", import_global_pool, 1, MEAN, ""},
    {"GlobalMaxPool", import_global_pool, 1, LARGEST, ""},
    {"CumSum", import_cumulative_sum, 2, 0, "exclusive reverse"},
    {0},
};
