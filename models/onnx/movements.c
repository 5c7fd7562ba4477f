/* Operators that make, rearrange or describe values without arithmetic. */
#include <math.h>

#include "models/onnx/node.h"

static bool shape_from(const onnx_node *node, const onnx_list *list, onnx_shape *shape)
{
    if (list->count < 0 || list->count > ONNX_MOST_RANK)
        return node_fail(node, "a shape is missing, or has more than %d axes", ONNX_MOST_RANK);
    *shape = (onnx_shape){.rank = list->count};
    memcpy(shape->dims, list->items, list->count * sizeof *shape->dims);
    return true;
}

static bool pick_strided(onnx_node *node, onnx_shape shape, const int64_t *strides, int64_t start,
                         onnx_value *to)
{
    return onnx_pick(node->space, node->in[0], shape,
                     onnx_indices(node->space, &shape, strides, start), to);
}

static bool import_identity(onnx_node *node)
{
    *node->out[0] = *node->in[0];
    return true;
}

static bool import_dropout(onnx_node *node)
{
    double training = 0;
    if (!onnx_scalar(node, 2, 0, &training))
        return false;
    if (training != 0 || !onnx_int(node, "is_test", 1))
        return node_fail(node, "it draws random numbers; export the model in eval() mode");
    return import_identity(node);
}

static bool import_cast(onnx_node *node)
{
    const onnx_value *x = node->in[0], *like = onnx_input(node, 1);
    const int64_t type = onnx_int(node, "to", like && like->integers ? ONNX_INT64 : ONNX_FLOAT);
    const bool integer = !onnx_is_float(type);
    if (integer && (type < ONNX_UINT8 || type > ONNX_UINT64 || type == ONNX_STRING))
        return node_fail(node, "the type %ld is not supported", (long)type);
    if (x->tensor && integer)
        return node_fail(node, "it turns the image into integers, which have no gradient");
    if (!x->integers && !integer)
        return import_identity(node);
    double *numbers = onnx_alloc(node->space, &x->shape, sizeof *numbers, false);
    for (int64_t i = 0, count = onnx_count(&x->shape); numbers && i < count; i++)
        numbers[i] = type == ONNX_BOOL ? onnx_number(x, i) != 0 : trunc(onnx_number(x, i));
    return numbers && onnx_constant(node->space, x->shape, numbers, integer, node->out[0]);
}

static bool import_shape(onnx_node *node)
{
    const onnx_shape *shape = &node->in[0]->shape;
    int64_t ends[] = {onnx_int(node, "start", 0), onnx_int(node, "end", shape->rank)};
    for (int i = 0; i < 2; i++)
        ends[i] = (int64_t)fmin(fmax((double)(ends[i] < 0 ? ends[i] + shape->rank : ends[i]), 0),
                                shape->rank);
    const onnx_shape list = {!node->variant, {ends[1] > ends[0] ? ends[1] - ends[0] : 0}};
    double *numbers = onnx_alloc(node->space, &list, sizeof *numbers, false);
    for (int64_t i = 0; numbers && i < onnx_count(&list); i++)
        numbers[i] = (double)(node->variant ? onnx_count(shape) : shape->dims[ends[0] + i]);
    return numbers && onnx_constant(node->space, list, numbers, true, node->out[0]);
}

static bool import_range(onnx_node *node)
{
    double start = 0, limit = 0, delta = 0;
    if (!onnx_scalar(node, 0, 0, &start) || !onnx_scalar(node, 1, 0, &limit) ||
        !onnx_scalar(node, 2, 1, &delta))
        return false;
    const onnx_shape shape = {1,
                              {(int64_t)fmin(fmax(ceil((limit - start) / delta), 0), INT32_MAX)}};
    double *numbers = onnx_alloc(node->space, &shape, sizeof *numbers, false);
    for (int64_t i = 0; numbers && i < shape.dims[0]; i++)
        numbers[i] = start + (double)i * delta;
    return numbers &&
           onnx_constant(node->space, shape, numbers, node->in[0]->integers != NULL, node->out[0]);
}

/* The reader has turned the attribute `value` into input 1. */
static bool import_constant_of_shape(onnx_node *node)
{
    static const float zero = 0.0F;
    onnx_value fill = onnx_input(node, 1) ? *node->in[1] : (onnx_value){.floats = &zero};
    onnx_list list;
    onnx_shape shape;
    if (onnx_count(&fill.shape) != 1)
        return node_fail(node, "its value must be one number");
    fill.shape.rank = 0;
    return onnx_list_of(node, NULL, 0, &list) && shape_from(node, &list, &shape) &&
           onnx_broadcast(node->space, &fill, shape, node->out[0]);
}

static bool import_expand(onnx_node *node)
{
    onnx_list list;
    onnx_shape shape;
    return onnx_list_of(node, NULL, 1, &list) && shape_from(node, &list, &shape) &&
           onnx_common_shape(node, &shape, &node->in[0]->shape) &&
           onnx_broadcast(node->space, node->in[0], shape, node->out[0]);
}

static bool reshape_to(onnx_node *node, onnx_shape shape)
{
    return onnx_reshape(node->space, node->in[0], shape, node->out[0]);
}

static bool import_reshape(onnx_node *node)
{
    const onnx_shape *own = &node->in[0]->shape;
    onnx_list list;
    onnx_shape shape;
    if (!onnx_list_of(node, "shape", 1, &list) || !shape_from(node, &list, &shape))
        return false;
    int open = -1;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (shape.dims[axis] == 0 && axis < own->rank && !onnx_int(node, "allowzero", 0))
            shape.dims[axis] = own->dims[axis];
        if (shape.dims[axis] == -1 && open < 0)
            shape.dims[open = axis] = 1;
    }
    if (open >= 0 && onnx_count(&shape) > 0)
        shape.dims[open] = onnx_count(own) / onnx_count(&shape);
    return reshape_to(node, shape);
}

static bool import_flatten(onnx_node *node)
{
    const onnx_shape *own = &node->in[0]->shape;
    const int64_t given = onnx_int(node, "axis", 1);
    int axis = 0;
    return onnx_axis(node, given, own->rank + (given >= 0), &axis) &&
           reshape_to(node,
                      (onnx_shape){2, {onnx_span(own, 0, axis), onnx_span(own, axis, own->rank)}});
}

/* Squeeze, or with the variant set, Unsqueeze. */
static bool import_squeeze(onnx_node *node)
{
    const onnx_shape *own = &node->in[0]->shape;
    onnx_list axes;
    if (!onnx_list_of(node, "axes", 1, &axes))
        return false;
    const int longer = own->rank + (node->variant && axes.count > 0 ? axes.count : 0);
    bool named[ONNX_MOST_RANK] = {false};
    if (longer > ONNX_MOST_RANK)
        return node_fail(node, "a shape has more than %d axes", ONNX_MOST_RANK);
    for (int i = 0, axis = 0; i < axes.count; i++) {
        if (!onnx_axis(node, axes.items[i], longer, &axis))
            return false;
        named[axis] = true;
    }
    onnx_shape shape = {0};
    for (int axis = 0, source = 0; axis < longer; axis++)
        if (node->variant)
            shape.dims[shape.rank++] = named[axis] || source == own->rank ? 1 : own->dims[source++];
        else if (axes.count < 0 ? own->dims[axis] != 1 : !named[axis])
            shape.dims[shape.rank++] = own->dims[axis];
    return reshape_to(node, shape);
}

static bool import_transpose(onnx_node *node)
{
    const int rank = node->in[0]->shape.rank;
    onnx_list given;
    int order[ONNX_MOST_RANK];
    bool named[ONNX_MOST_RANK] = {false};
    if (!onnx_list_of(node, "perm", SIZE_MAX, &given))
        return false;
    if (given.count >= 0 && given.count != rank)
        return node_fail(node, "it must name each axis once");
    for (int axis = 0; axis < rank; axis++) {
        if (!onnx_axis(node, given.count < 0 ? rank - 1 - axis : given.items[axis], rank,
                       &order[axis]))
            return false;
        if (named[order[axis]])
            return node_fail(node, "it must name each axis once");
        named[order[axis]] = true;
    }
    return onnx_transpose(node->space, node->in[0], order, node->out[0]);
}

static int64_t slice_end(int64_t index, int64_t size, int64_t low, int64_t high)
{
    index += index < 0 ? size : 0;
    return index < low ? low : (index > high ? high : index);
}

static bool import_slice(onnx_node *node)
{
    onnx_shape shape = node->in[0]->shape;
    onnx_list starts, ends, axes, steps;
    if (!onnx_list_of(node, "starts", 1, &starts) || !onnx_list_of(node, "ends", 2, &ends) ||
        !onnx_list_of(node, "axes", 3, &axes) || !onnx_list_of(node, NULL, 4, &steps))
        return false;
    int64_t strides[ONNX_MOST_RANK], start = 0;
    onnx_strides(&shape, shape.rank - 1, strides);
    for (int i = 0, axis = 0; i < starts.count; i++) {
        const int64_t step = steps.count < 0 ? 1 : steps.items[i], back = step < 0;
        if (!onnx_axis(node, axes.count < 0 ? i : axes.items[i], shape.rank, &axis) || step == 0)
            return node_fail(node, "its step is 0");
        const int64_t size = shape.dims[axis];
        const int64_t first = slice_end(starts.items[i], size, 0, size - back),
                      end = slice_end(ends.items[i], size, -back, size - back);
        const int64_t count = size == 0 ? 0 : (end - first + step + (back ? 1 : -1)) / step;
        shape.dims[axis] = count > 0 ? count : 0;
        start += first * strides[axis];
        strides[axis] *= count > 1 ? step : 1;
    }
    return pick_strided(node, shape, strides, start, node->out[0]);
}

static bool import_split(onnx_node *node)
{
    onnx_shape shape = node->in[0]->shape;
    onnx_list sizes;
    int axis = 0;
    if (!onnx_axis(node, onnx_int(node, "axis", 0), shape.rank, &axis) ||
        !onnx_list_of(node, "split", 1, &sizes))
        return false;
    int64_t strides[ONNX_MOST_RANK], first = 0;
    const int64_t size = shape.dims[axis], parts = (int64_t)node->output_count;
    onnx_strides(&shape, shape.rank - 1, strides);
    for (int i = 0; i < parts; i++, first += shape.dims[axis]) {
        shape.dims[axis] = i < sizes.count
                               ? sizes.items[i]
                               : (int64_t)rap_min((size + parts - 1) / parts, size - first);
        if (shape.dims[axis] < 0 || first + shape.dims[axis] > size)
            return node_fail(node, "its parts do not fit");
        if (!pick_strided(node, shape, strides, first * strides[axis], node->out[i]))
            return false;
    }
    return true;
}

/* Extends the row-major `*position` by `count` of the list's indices, into axes of these sizes. */
static bool follow_indices(const onnx_node *node, const onnx_value *list, int64_t first,
                           const int64_t *sizes, int count, int64_t *position)
{
    for (int k = 0; k < count; k++) {
        const double index = trunc(onnx_number(list, first + k)), size = (double)sizes[k];
        if (!(index >= -size && index < size))
            return node_fail(node, "index %.0f is out of range", index);
        *position = *position * sizes[k] + (int64_t)(index < 0 ? index + size : index);
    }
    return true;
}

/* Gather, or with the variant set, GatherND, whose indices' last axis runs over the data's first.
 */
static bool import_gather(onnx_node *node)
{
    const onnx_value *list = node->in[1];
    const onnx_shape *own = &node->in[0]->shape;
    const int list_rank = list->shape.rank - node->variant;
    int axis = 0;
    if (list->tensor || list_rank < 0 || onnx_int(node, "batch_dims", 0))
        return node_fail(node, "its indices must be a constant");
    const int64_t used = node->variant ? list->shape.dims[list_rank] : 1;
    if (!onnx_axis(node, onnx_int(node, "axis", 0), own->rank, &axis) || used < 1 ||
        axis + used > own->rank || own->rank - used + list_rank > ONNX_MOST_RANK)
        return node_fail(node, "its indices do not fit");
    onnx_shape shape = {.rank = own->rank - (int)used + list_rank};
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = i < axis ? own->dims[i]
                                 : (i < axis + list_rank ? list->shape.dims[i - axis]
                                                         : own->dims[i - list_rank + used]);

    int32_t *indices = onnx_alloc(node->space, &shape, sizeof *indices, false);
    const int64_t after = onnx_span(own, axis + (int)used, own->rank),
                  picks = onnx_span(&list->shape, 0, list_rank);
    for (int64_t run = 0, runs = after ? onnx_count(&shape) / after : 0; indices && run < runs;
         run++) {
        int64_t source = run / picks;
        if (!follow_indices(node, list, run % picks * used, own->dims + axis, (int)used, &source))
            return false;
        for (int64_t i = 0; i < after; i++)
            indices[run * after + i] = (int32_t)(source * after + i);
    }
    return onnx_pick(node->space, node->in[0], shape, indices, node->out[0]);
}

/* `x` at `offsets` within zeros of the given shape. What falls outside is cut off. */
static bool embed(onnx_node *node, const onnx_value *x, onnx_shape shape, const int64_t *offsets,
                  onnx_value *to)
{
    onnx_shape overlap = x->shape;
    int64_t own[ONNX_MOST_RANK], outer[ONNX_MOST_RANK], from = 0, at = 0;
    int32_t *indices = onnx_alloc(node->space, &shape, sizeof *indices, false);
    if (!indices)
        return false;
    onnx_strides(&x->shape, shape.rank - 1, own);
    onnx_strides(&shape, shape.rank - 1, outer);
    for (int axis = 0; axis < shape.rank; axis++) {
        const int64_t skipped = offsets[axis] < 0 ? -offsets[axis] : 0,
                      first = offsets[axis] + skipped;
        overlap.dims[axis] = (int64_t)fmax(
            fmin((double)(x->shape.dims[axis] - skipped), (double)(shape.dims[axis] - first)), 0);
        from += skipped * own[axis];
        at += first * outer[axis];
    }
    const int32_t *sources = onnx_indices(node->space, &overlap, own, from),
                  *places = onnx_indices(node->space, &overlap, outer, at);
    memset(indices, 0xff, onnx_count(&shape) * sizeof *indices);
    for (int64_t i = 0, count = onnx_count(&overlap); sources && places && i < count; i++)
        indices[places[i]] = sources[i];
    return sources && places && onnx_pick(node->space, x, shape, indices, to);
}

/* Where a position outside an axis of this size is read from. */
static int32_t position_inside(const char *mode, int64_t position, int64_t size)
{
    if (strcmp(mode, "edge") == 0 || size == 1)
        return (int32_t)slice_end(position < 0 ? 0 : position, size, 0, size - 1);
    const int64_t period = strcmp(mode, "wrap") == 0 ? size : 2 * (size - 1);
    const int64_t phase = (position % period + period) % period;
    return (int32_t)(phase < size ? phase : period - phase);
}

/* Pads each axis with the value's own elements, in one of the modes of numpy.pad. */
static bool extend(onnx_node *node, const char *mode, const int64_t *before, onnx_shape shape)
{
    onnx_value *x = node->out[0];
    *x = *node->in[0];
    if (onnx_count(&x->shape) < 1)
        return node_fail(node, "its input is empty");
    for (int axis = 0; axis < shape.rank; axis++) {
        const int64_t count = shape.dims[axis];
        if (count == x->shape.dims[axis] && before[axis] == 0)
            continue;
        int32_t *positions =
            onnx_alloc(node->space, &(onnx_shape){1, {count}}, sizeof *positions, false);
        for (int64_t i = 0; positions && i < count; i++)
            positions[i] = position_inside(mode, i - before[axis], x->shape.dims[axis]);
        if (!onnx_take(node->space, x, axis, positions, count, x))
            return false;
    }
    return true;
}

static bool import_tile(onnx_node *node)
{
    onnx_shape shape = node->in[0]->shape;
    onnx_list repeats;
    if (!onnx_list_of(node, NULL, 1, &repeats))
        return false;
    if (repeats.count != shape.rank || node->input_count != 2)
        return node_fail(node, "it needs a number of repeats for each axis");
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] *= repeats.items[axis];
    return extend(node, "wrap", (const int64_t[ONNX_MOST_RANK]){0}, shape);
}

static bool import_pad(onnx_node *node)
{
    const onnx_value *x = node->in[0];
    onnx_shape shape = x->shape;
    onnx_list pads;
    double fill = 0;
    if (!onnx_list_of(node, "pads", 1, &pads) ||
        !onnx_scalar(node, 2, onnx_float(node, "value", 0.0F), &fill))
        return false;
    const char *mode = onnx_text(node, "mode", "constant");
    if (pads.count != 2 * shape.rank || onnx_input(node, 3))
        return node_fail(node, "it needs sizes for every axis");
    bool crops = false;
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] += pads.items[axis] + pads.items[axis + shape.rank];
        crops = crops || pads.items[axis] < 0 || pads.items[axis + shape.rank] < 0;
    }
    if (onnx_is_among(mode, "reflect edge wrap") && !crops)
        return extend(node, mode, pads.items, shape);
    if (strcmp(mode, "constant") != 0)
        return node_fail(node, "the mode '%s' is not supported with these sizes", mode);
    if (!embed(node, x, shape, pads.items, node->out[0]) || fill == 0)
        return rap_graph_ok(node->graph);

    /* The border is the fill less the fill inside. Minus infinity is for a max pool. */
    const float finite = (float)fmax(fmin(fill, 1e30), -1e30), negated = -finite;
    onnx_value inside, border;
    return onnx_broadcast(node->space, &(onnx_value){.floats = &negated}, x->shape, &inside) &&
           embed(node, &inside, shape, pads.items, &inside) &&
           onnx_sum(node, inside, (onnx_value){.floats = &finite}, &border) &&
           onnx_sum(node, *node->out[0], border, node->out[0]);
}

static bool concat_channels(onnx_node *node, onnx_shape shape, int axis)
{
    rap_tensor *joined = NULL;
    for (size_t i = 0; i < node->input_count; i++) {
        rap_tensor *part = onnx_tensor(node->space, node->in[i], axis);
        joined = rap_concat(node->graph, joined,
                            joined ? rap_convert(node->graph, part, joined->type) : part);
    }
    *node->out[0] = onnx_of_tensor(shape, axis, joined);
    return true;
}

/* Windows on one tensor, such as the halves of a roll, merge without moving anything. */
static bool overlay(onnx_node *node, onnx_value *sum, onnx_value part)
{
    if (!sum->map || sum->tensor != part.tensor || sum->factor != part.factor)
        return onnx_sum(node, *sum, part, sum);
    int32_t *map = (int32_t *)sum->map; /* made by embed() for this node alone */
    for (int64_t i = 0, count = onnx_count(&sum->shape); i < count; i++)
        map[i] = part.map[i] < 0 ? map[i] : part.map[i];
    return true;
}

static bool import_concat(onnx_node *node)
{
    onnx_shape shape = node->in[0]->shape;
    int axis = 0;
    if (!onnx_axis(node, onnx_int(node, "axis", 1), shape.rank, &axis))
        return false;
    bool channels = true;
    int64_t offsets[ONNX_MOST_RANK] = {0}, size = 0;
    for (size_t i = 0; i < node->input_count; i++) {
        const onnx_value *part = node->in[i];
        for (int a = 0; a < shape.rank; a++)
            if (!part || part->shape.rank != shape.rank ||
                (a != axis && part->shape.dims[a] != shape.dims[a]))
                return node_fail(node, "its operands' shapes do not match");
        size += part->shape.dims[axis];
        channels = channels && part->tensor && onnx_natural_axis(part) == axis;
    }
    shape.dims[axis] = size;
    if (channels && onnx_count(&shape) > 0)
        return concat_channels(node, shape, axis);
    onnx_value sum, part;
    for (size_t i = 0; i < node->input_count; offsets[axis] += node->in[i++]->shape.dims[axis])
        if (!embed(node, node->in[i], shape, offsets, i ? &part : &sum) ||
            (i && !overlay(node, &sum, part)))
            return false;
    *node->out[0] = sum;
    return true;
}

/* Only a constant condition: each operand is kept where it is chosen, and the two are added. */
static bool import_where(onnx_node *node)
{
    onnx_shape shape = node->in[0]->shape;
    onnx_value parts[3];
    if (node->in[0]->tensor || !onnx_common_shape(node, &shape, &node->in[1]->shape) ||
        !onnx_common_shape(node, &shape, &node->in[2]->shape))
        return node_fail(node, "its condition must be a constant, and cannot branch on the pixels");
    const int64_t count = onnx_count(&shape);
    for (int k = 0; k < 3; k++) {
        int32_t *indices = onnx_alloc(node->space, &shape, sizeof *indices, false);
        if (!indices || !onnx_broadcast(node->space, node->in[k], shape, &parts[k]))
            return false;
        for (int32_t i = 0; k && i < count; i++)
            indices[i] = (onnx_number(&parts[0], i) != 0) == (k == 1) ? i : -1;
        if (k && !onnx_pick(node->space, &parts[k], shape, indices, &parts[k]))
            return false;
    }
    return onnx_sum(node, parts[1], parts[2], node->out[0]);
}

/* The data where nothing is written, plus the updates where they are. */
static bool import_scatter(onnx_node *node)
{
    const onnx_value *list = node->in[1];
    const onnx_shape shape = node->in[0]->shape;
    const int64_t used = list->shape.rank ? list->shape.dims[list->shape.rank - 1] : 0;
    if (list->tensor || used < 1 || used > shape.rank ||
        strcmp(onnx_text(node, "reduction", "none"), "none") != 0)
        return node_fail(node, "its indices must be a constant, and it can have no reduction");
    const int64_t after = onnx_span(&shape, (int)used, shape.rank),
                  places = onnx_count(&list->shape) / used;
    int64_t strides[ONNX_MOST_RANK];
    onnx_strides(&shape, shape.rank - 1, strides);
    int32_t *kept = onnx_indices(node->space, &shape, strides, 0),
            *written = onnx_alloc(node->space, &shape, sizeof *written, false);
    if (!kept || !written || places * after != onnx_count(&node->in[2]->shape))
        return node_fail(node, "its updates do not fit");
    memset(written, 0xff, onnx_count(&shape) * sizeof *written);
    for (int64_t place = 0; place < places; place++) {
        int64_t start = 0;
        if (!follow_indices(node, list, place * used, shape.dims, (int)used, &start))
            return false;
        for (int64_t i = 0; i < after; i++) {
            kept[start * after + i] = -1;
            written[start * after + i] = (int32_t)(place * after + i);
        }
    }
    onnx_value parts[2];
    return onnx_pick(node->space, node->in[0], shape, kept, &parts[0]) &&
           onnx_pick(node->space, node->in[2], shape, written, &parts[1]) &&
           onnx_sum(node, parts[0], parts[1], node->out[0]);
}

const onnx_operator onnx_movements[] = {
    /* The reader has made its value an input. */
    {"Constant", import_identity, 1, 0, "value value_float value_floats value_int value_ints"},
    {"Identity", import_identity, 1, 0, ""},
    {"Dropout", import_dropout, 1, 0, "ratio seed is_test"},
    {"Cast", import_cast, 1, 0, "to saturate round_mode"},
    {"CastLike", import_cast, 2, 0, "saturate round_mode"},
    {"Shape", import_shape, 1, 0, "start end"},
    {"Size", import_shape, 1, 1, ""},
    {"Range", import_range, 3, 0, "stash_type"},
    {"ConstantOfShape", import_constant_of_shape, 1, 0, "value"},
    {"Expand", import_expand, 2, 0, ""},
    {"Reshape", import_reshape, 1, 0, "shape allowzero"},
    {"Flatten", import_flatten, 1, 0, "axis"},
    {"Squeeze", import_squeeze, 1, 0, "axes"},
    {"Unsqueeze", import_squeeze, 1, 1, "axes"},
    {"Transpose", import_transpose, 1, 0, "perm"},
    {"Slice", import_slice, 1, 0, "starts ends axes"},
    {"Split", import_split, 1, 0, "axis split num_outputs"},
    {"Gather", import_gather, 2, 0, "axis"},
    {"GatherND", import_gather, 2, 1, "batch_dims"},
    {"ScatterND", import_scatter, 3, 0, "reduction"},
    {"Pad", import_pad, 1, 0, "pads mode value"},
    {"Tile", import_tile, 2, 0, ""},
    {"Concat", import_concat, 1, 0, "axis"},
    {"Where", import_where, 3, 0, ""},
    {0},
};
