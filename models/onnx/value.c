#include "models/onnx/value.h"

#include <assert.h>

#define MOST_ELEMENTS (INT64_C(1) << 28)
#define MOST_IN_ALL ((size_t)1 << 30)

int64_t onnx_count(const onnx_shape *shape)
{
    int64_t count = 1, bound = 1;
    for (int i = 0; i < shape->rank; i++) {
        const int64_t size = shape->dims[i];
        if (size < 0 || size > MOST_ELEMENTS || (bound *= size ? size : 1) > MOST_ELEMENTS)
            return -1;
        count *= size;
    }
    return count;
}

int64_t onnx_span(const onnx_shape *shape, int first, int end)
{
    int64_t count = 1;
    for (int axis = first; axis < end; axis++)
        count *= shape->dims[axis];
    return count;
}

void *onnx_alloc(onnx_space *space, const onnx_shape *shape, size_t size, bool lasting)
{
    rap_graph *graph = space->graph;
    const int64_t count = onnx_count(shape);
    if (count < 0 || (space->elements += count) > MOST_IN_ALL)
        rap_graph_fail(graph, "its shape is negative or too large");
    if (!rap_graph_ok(graph))
        return NULL;
    return rap_pool_alloc(lasting ? &graph->pool : &space->scratch, count, size, &graph->error);
}

bool onnx_constant(onnx_space *space, onnx_shape shape, const double *numbers, bool integer,
                   onnx_value *value)
{
    float *floats = integer ? NULL : onnx_alloc(space, &shape, sizeof *floats, true);
    for (int64_t i = 0, count = onnx_count(&shape); floats && i < count; i++)
        floats[i] = (float)numbers[i];
    *value = (onnx_value){shape, .floats = floats, .integers = integer ? numbers : NULL};
    return integer || floats;
}

onnx_value onnx_of_tensor(onnx_shape shape, int inner, rap_tensor *tensor)
{
    return (onnx_value){shape, .tensor = tensor, .factor = 1.0F, .inner = inner};
}

int32_t *onnx_indices(onnx_space *space, const onnx_shape *shape, const int64_t *strides,
                      int64_t start)
{
    int32_t *indices = onnx_alloc(space, shape, sizeof *indices, false);
    if (!indices || onnx_count(shape) == 0)
        return indices;
    indices[0] = (int32_t)start;
    int64_t done = 1;
    for (int axis = shape->rank - 1; axis >= 0; done *= shape->dims[axis--])
        for (int64_t k = 1; k < shape->dims[axis]; k++)
            for (int64_t i = 0; i < done; i++)
                indices[k * done + i] = indices[i] + (int32_t)(k * strides[axis]);
    return indices;
}

void onnx_strides(const onnx_shape *shape, int inner, int64_t *strides)
{
    int64_t stride = shape->rank ? shape->dims[inner] : 1;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        strides[axis] = axis == inner ? 1 : stride;
        stride *= axis == inner ? 1 : shape->dims[axis];
    }
}

static const int32_t *map_of(onnx_space *space, const onnx_value *value)
{
    int64_t strides[ONNX_MOST_RANK];
    onnx_strides(&value->shape, value->inner, strides);
    return value->map ? value->map : onnx_indices(space, &value->shape, strides, 0);
}

bool onnx_pick(onnx_space *space, const onnx_value *from, onnx_shape shape, int32_t *indices,
               onnx_value *to)
{
    const int64_t count = onnx_count(&shape);
    if (!indices)
        return false;
    if (from->floats) {
        float *floats = onnx_alloc(space, &shape, sizeof *floats, true);
        for (int64_t i = 0; floats && i < count; i++)
            floats[i] = indices[i] < 0 ? 0.0F : from->floats[indices[i]];
        *to = (onnx_value){shape, .floats = floats};
        return floats != NULL;
    }
    if (from->integers) {
        double *numbers = onnx_alloc(space, &shape, sizeof *numbers, false);
        for (int64_t i = 0; numbers && i < count; i++)
            numbers[i] = indices[i] < 0 ? 0.0 : from->integers[indices[i]];
        return numbers && onnx_constant(space, shape, numbers, true, to);
    }
    onnx_value source = *from;
    if (source.offset != 0.0F) /* it must not reach the zeros */
        onnx_tensor(space, &source, onnx_natural_axis(&source));
    const int32_t *map = map_of(space, &source);
    for (int64_t i = 0; map && i < count; i++)
        indices[i] = indices[i] < 0 ? -1 : map[indices[i]];
    *to = (onnx_value){shape, .tensor = source.tensor, .factor = source.factor, .map = indices};
    return map != NULL;
}

bool onnx_broadcast(onnx_space *space, const onnx_value *from, onnx_shape shape, onnx_value *to)
{
    if (from->shape.rank == shape.rank &&
        memcmp(from->shape.dims, shape.dims, shape.rank * sizeof *shape.dims) == 0) {
        *to = *from;
        return true;
    }
    int64_t own[ONNX_MOST_RANK], strides[ONNX_MOST_RANK] = {0};
    const int extra = shape.rank - from->shape.rank;
    onnx_strides(&from->shape, from->shape.rank - 1, own);
    for (int axis = 0; axis < from->shape.rank; axis++) {
        const int64_t size = from->shape.dims[axis];
        if (extra < 0 || (size != 1 && size != shape.dims[axis + extra]))
            return onnx_fail(space, "its operands' shapes do not match");
        strides[axis + extra] = size == 1 ? 0 : own[axis];
    }
    return onnx_pick(space, from, shape, onnx_indices(space, &shape, strides, 0), to);
}

bool onnx_reshape(onnx_space *space, const onnx_value *from, onnx_shape shape, onnx_value *to)
{
    if (onnx_count(&shape) != onnx_count(&from->shape))
        return onnx_fail(space, "%ld elements do not fit the new shape",
                         (long)onnx_count(&from->shape));
    onnx_value value = *from;
    if (from->tensor && !from->map && from->inner != from->shape.rank - 1) {
        int64_t strides[ONNX_MOST_RANK];
        onnx_strides(&from->shape, from->shape.rank - 1, strides);
        if (!onnx_pick(space, from, from->shape, onnx_indices(space, &from->shape, strides, 0),
                       &value))
            return false;
    }
    value.shape = shape;
    value.inner = shape.rank - 1;
    value.transposed = NULL;
    *to = value;
    return true;
}

bool onnx_transpose(onnx_space *space, const onnx_value *from, const int *order, onnx_value *to)
{
    onnx_shape shape = from->shape;
    int64_t before[ONNX_MOST_RANK], strides[ONNX_MOST_RANK];
    onnx_strides(&shape, shape.rank - 1, before);
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = from->shape.dims[order[axis]];
        strides[axis] = before[order[axis]];
    }
    return onnx_pick(space, from, shape, onnx_indices(space, &shape, strides, 0), to);
}

bool onnx_take(onnx_space *space, const onnx_value *from, int axis, const int32_t *positions,
               int64_t count, onnx_value *to)
{
    onnx_shape shape = from->shape;
    const int64_t size = shape.dims[axis], after = onnx_span(&shape, axis + 1, shape.rank);
    shape.dims[axis] = count;
    int32_t *indices = positions ? onnx_alloc(space, &shape, sizeof *indices, false) : NULL;
    const int64_t runs = indices && after ? onnx_count(&shape) / after : 0;
    for (int64_t run = 0; run < runs; run++)
        for (int64_t i = 0; i < after; i++)
            indices[run * after + i] =
                (int32_t)((run / count * size + positions[run % count]) * after + i);
    return onnx_pick(space, from, shape, indices, to);
}

int onnx_natural_axis(const onnx_value *value)
{
    const onnx_shape *shape = &value->shape;
    if (!value->map)
        return value->tensor ? value->inner : shape->rank - 1;
    int64_t strides[ONNX_MOST_RANK], first = 0;
    const int64_t count = onnx_count(shape);
    onnx_strides(shape, shape->rank - 1, strides);
    while (first < count && value->map[first] < 0)
        first++;
    for (int axis = shape->rank - 1; axis >= 0; axis--)
        if (shape->dims[axis] > 1 && first + strides[axis] < count &&
            value->map[first + strides[axis]] == value->map[first] + 1)
            return axis;
    return shape->rank - 1;
}

/* Moves elements in the longest runs that lie together on both sides. */
static rap_tensor *move_elements(onnx_space *space, rap_tensor *x, const int32_t *map,
                                 const int32_t *order, int64_t count)
{
    const int64_t available = (int64_t)x->h * x->w * x->c;
    int64_t run = rap_gcd(count, available);
    bool identity = count == available;
    for (int64_t i = 0; i < count; i++) {
        const int32_t source = map[order[i]], before = i ? map[order[i - 1]] : -2;
        identity = identity && source == i;
        if (source != (before == -1 ? -1 : before + 1) || i == 0)
            run = rap_gcd(rap_gcd(run, i), source < 0 ? 0 : source);
    }
    if (run < 1)
        return x;
    const onnx_shape runs = {1, {count / run}};
    rap_term *terms = identity ? NULL : onnx_alloc(space, &runs, sizeof *terms, false);
    if (!terms)
        return x;
    size_t used = 0;
    for (int32_t to = 0; to < runs.dims[0]; to++)
        if (map[order[to * run]] >= 0)
            terms[used++] = (rap_term){to, (int32_t)(map[order[to * run]] / run), 1.0F};
    x = rap_reshape(space->graph, x, (int)(available / run), 1, (int)run);
    return rap_combine(space->graph, x, (int)runs.dims[0], 1, terms, used);
}

/* The row-major index of each element, in the order in which `inner` is innermost. */
static const int32_t *order_of(onnx_space *space, const onnx_shape *shape, int inner)
{
    onnx_shape moved = *shape;
    int64_t own[ONNX_MOST_RANK], strides[ONNX_MOST_RANK];
    onnx_strides(shape, shape->rank - 1, own);
    for (int axis = 0; axis < shape->rank; axis++) {
        const int source = axis == shape->rank - 1 ? inner : axis + (axis >= inner);
        moved.dims[axis] = shape->dims[source];
        strides[axis] = own[source];
    }
    return onnx_indices(space, &moved, strides, 0);
}

rap_tensor *onnx_arrange(onnx_space *space, onnx_value *value, int inner)
{
    rap_graph *graph = space->graph;
    const onnx_shape *shape = &value->shape;
    const int64_t count = onnx_count(shape);
    const bool usable = onnx_is_defined(value) && count >= 1 && shape->rank >= 1;
    if (!usable)
        rap_graph_fail(graph, "an operand is missing, empty, too large or a lone number");
    if (!usable || !rap_graph_ok(graph))
        return rap_scratch(graph, RAP_F32, 1, 1, 1);
    assert(inner >= 0 && inner < shape->rank);
    const int last = shape->rank - 1 - (inner == shape->rank - 1);
    const int c = (int)shape->dims[inner], w = last < 0 ? 1 : (int)shape->dims[last],
              h = (int)(count / c / w);

    if (!value->tensor) {
        const int32_t *order = order_of(space, shape, inner);
        float *numbers = onnx_alloc(space, shape, sizeof *numbers, true);
        for (int64_t i = 0; order && numbers && i < count; i++)
            numbers[i] = (float)onnx_number(value, order[i]);
        return rap_constant(graph, RAP_F32, 1, h, w, c, numbers);
    }
    if (value->map || value->inner != inner) {
        const int32_t *map = map_of(space, value), *order = order_of(space, shape, inner);
        if (map && order)
            value->tensor = move_elements(space, value->tensor, map, order, count);
        value->normal_of = NULL;
    }
    value->map = NULL;
    value->inner = inner;
    return value->tensor = rap_reshape(graph, value->tensor, h, w, c);
}

rap_tensor *onnx_tensor(onnx_space *space, onnx_value *value, int inner)
{
    rap_tensor *x = onnx_arrange(space, value, inner);
    if (!value->tensor || (value->factor == 1.0F && value->offset == 0.0F))
        return x;
    float *vectors = rap_graph_alloc(space->graph, 2 * (size_t)x->c, sizeof *vectors);
    if (!vectors)
        return x;
    for (int c = 0; c < x->c; c++) {
        vectors[c] = value->factor;
        vectors[x->c + c] = value->offset;
    }
    *value =
        onnx_of_tensor(value->shape, inner, rap_affine(space->graph, x, vectors, vectors + x->c));
    return value->tensor;
}
