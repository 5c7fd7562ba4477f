/* Normalisation layers and softmax. */
#include <math.h>

#include "models/onnx/node.h"

/* The value as a matrix, whose rows run over the axes from `first` on. */
static bool as_rows(onnx_node *node, const onnx_value *x, int first, onnx_value *rows)
{
    const onnx_shape *own = &x->shape;
    if (onnx_count(own) < 1)
        return node_fail(node, "its input is empty");
    return onnx_reshape(
        node->space, x,
        (onnx_shape){2, {onnx_span(own, 0, first), onnx_span(own, first, own->rank)}}, rows);
}

static bool standardise_constant(onnx_node *node, onnx_value *rows, double epsilon)
{
    const int64_t length = rows->shape.dims[1];
    double *numbers = onnx_alloc(node->space, &rows->shape, sizeof *numbers, false);
    if (!numbers)
        return false;
    for (int64_t first = 0; first < onnx_count(&rows->shape); first += length) {
        double mean = 0, variance = 0;
        for (int64_t i = first; i < first + length; i++)
            mean += onnx_number(rows, i) / (double)length;
        for (int64_t i = first; i < first + length; i++) {
            numbers[i] = onnx_number(rows, i) - mean;
            variance += numbers[i] * numbers[i] / (double)length;
        }
        for (int64_t i = first; i < first + length; i++)
            numbers[i] /= sqrt(variance + epsilon);
    }
    return onnx_constant(node->space, rows->shape, numbers, false, rows);
}

/* Gives input 0 a mean of 0 and a variance of 1 over the axes from `first` on, and then multiplies
 * it by `scale` and adds `shift`, which may be NULL. */
static bool standardise(onnx_node *node, int first, onnx_value scale, const onnx_value *shift)
{
    const float epsilon = onnx_float(node, "epsilon", 1e-5F);
    onnx_value rows, *y = node->out[0];
    if (!as_rows(node, node->in[0], first, &rows))
        return false;
    if (rows.tensor) {
        const int64_t length = rows.shape.dims[1];
        float *ones = onnx_alloc(node->space, &(onnx_shape){2, {2, length}}, sizeof *ones, true);
        if (!ones)
            return false;
        for (int64_t i = 0; i < length; i++)
            ones[i] = 1.0F;
        rows =
            onnx_of_tensor(rows.shape, 1,
                           rap_normalise_channels(node->graph, onnx_tensor(node->space, &rows, 1),
                                                  ones, ones + length, epsilon));
    } else if (!standardise_constant(node, &rows, epsilon)) {
        return false;
    }
    if (!onnx_reshape(node->space, &rows, node->in[0]->shape, y) ||
        !onnx_product(node, *y, scale, y))
        return false;
    return !shift || onnx_sum(node, *y, *shift, y);
}

/* Exporters write a group norm with this too. */
static bool import_instance_norm(onnx_node *node)
{
    const int rank = node->in[0]->shape.rank;
    onnx_value scale = *node->in[1], shift = *node->in[2];
    return onnx_along_axis(node, ONNX_CHANNEL_AXIS, rank, &scale) &&
           onnx_along_axis(node, ONNX_CHANNEL_AXIS, rank, &shift) &&
           standardise(node, ONNX_CHANNEL_AXIS + 1, scale, &shift);
}

static bool import_batch_norm(onnx_node *node)
{
    onnx_value *x = node->in[0];
    const bool training = onnx_int(node, "training_mode", 0) || !onnx_int(node, "is_test", 1) ||
                          (node->opset < 14 && node->output_count > 1);
    if (x->shape.rank < 2)
        return node_fail(node, "its input has no channels");
    if (training && !x->tensor && x->shape.dims[0] == 1) /* weight standardisation */
        return import_instance_norm(node);
    if (training)
        return node_fail(node, "it uses the batch's statistics; export the model in eval() mode");
    const int64_t channels = x->shape.dims[ONNX_CHANNEL_AXIS];
    for (size_t i = 1; i <= 4; i++)
        if (!onnx_has_floats(node, i, channels))
            return false;
    rap_tensor *y = onnx_tensor_for_each_image(node, x, ONNX_CHANNEL_AXIS);
    y = rap_standardise(node->graph, y,
                        (const float *const[]){node->in[1]->floats, node->in[2]->floats,
                                               node->in[3]->floats, node->in[4]->floats},
                        onnx_float(node, "epsilon", 1e-5F));
    *node->out[0] = onnx_of_tensor(x->shape, ONNX_CHANNEL_AXIS, y);
    return true;
}

static bool is_row_of_floats(const onnx_value *value, int64_t length)
{
    const onnx_shape *shape = &value->shape;
    return value->floats && shape->rank > 0 && shape->dims[shape->rank - 1] == length &&
           onnx_count(shape) == length;
}

static bool import_layer_norm(onnx_node *node)
{
    onnx_value *x = node->in[0];
    const onnx_value *scale = node->in[1], *shift = onnx_input(node, 2);
    int axis = 0;
    if (!onnx_axis(node, onnx_int(node, "axis", -1), x->shape.rank, &axis))
        return false;
    const int64_t channels = x->shape.dims[axis];
    if (!x->tensor || axis != x->shape.rank - 1 || !is_row_of_floats(scale, channels) ||
        (shift && !is_row_of_floats(shift, channels)))
        return standardise(node, axis, *scale, shift);
    rap_tensor *y = rap_normalise_channels(
        node->graph, onnx_tensor(node->space, x, axis), scale->floats,
        shift ? shift->floats : rap_graph_alloc(node->graph, channels, sizeof(float)),
        onnx_float(node, "epsilon", 1e-5F));
    *node->out[0] = onnx_of_tensor(x->shape, axis, y);
    return true;
}

/* Local response normalisation. Its sum over neighbouring channels is a 1 x 1 convolution. */
static bool import_lrn(onnx_node *node)
{
    onnx_value *x = node->in[0], squares;
    const int64_t size = onnx_int(node, "size", 0);
    if (!x->tensor || x->shape.rank < 2 || size < 1)
        return node_fail(node, "it needs a size, and feature maps as its input");
    const int64_t channels = x->shape.dims[ONNX_CHANNEL_AXIS];
    onnx_tensor(node->space, x, ONNX_CHANNEL_AXIS);
    float *band =
        onnx_alloc(node->space, &(onnx_shape){2, {channels, channels}}, sizeof *band, true);
    if (!band || !onnx_product(node, *x, *x, &squares))
        return false;
    const float weight = onnx_float(node, "alpha", 1e-4F) / (float)size;
    for (int64_t to = 0; to < channels; to++)
        for (int64_t from = 0; from < channels; from++)
            if (from >= to - (size - 1) / 2 && from <= to + size / 2)
                band[to * channels + from] = weight;
    onnx_value sums =
        onnx_of_tensor(x->shape, ONNX_CHANNEL_AXIS,
                       rap_conv(node->graph, onnx_tensor(node->space, &squares, ONNX_CHANNEL_AXIS),
                                (int)channels, 1, rap_square_window(1, 1, 0), band, NULL));
    sums.offset = onnx_float(node, "bias", 1.0F);
    return onnx_apply(node, &sums, RAP_POWER, -onnx_float(node, "beta", 0.75F), 0.0F, &sums) &&
           onnx_product(node, *x, sums, node->out[0]);
}

/* Softmax, or with the variant set, LogSoftmax. A final one is left out, since attacks and margins
 * need the logits. Before operator set 13, it runs over all axes from `axis` on. */
static bool import_softmax(onnx_node *node)
{
    onnx_value *x = node->in[0], rows;
    const onnx_shape shape = x->shape;
    int axis = 0;
    if (!onnx_axis(node, onnx_int(node, "axis", node->opset < 13 ? 1 : -1), shape.rank, &axis))
        return false;
    const int64_t length = onnx_span(&shape, axis, node->opset < 13 ? shape.rank : axis + 1);
    if (node->is_final) {
        *node->out[0] = *x;
        return length == onnx_count(&shape) ||
               node_fail(node, "it ends the network, but does not run over the classes");
    }
    if (node->variant)
        return node_fail(node, "it is supported only at the end of the network");
    if (length != shape.dims[axis]) {
        if (!as_rows(node, x, axis, &rows))
            return false;
        x = &rows;
        axis = 1;
    }
    *node->out[0] = onnx_of_tensor(
        x->shape, axis,
        rap_softmax_channels(node->graph, onnx_tensor_for_each_image(node, x, axis)));
    return x != &rows || onnx_reshape(node->space, node->out[0], shape, node->out[0]);
}

const onnx_operator onnx_norms[] = {
    {"BatchNormalization", import_batch_norm, 5, 0,
     "epsilon momentum training_mode is_test spatial"},
    {"InstanceNormalization", import_instance_norm, 3, 0, "epsilon"},
    {"LayerNormalization", import_layer_norm, 2, 0, "axis epsilon stash_type"},
    {"LRN", import_lrn, 1, 0, "size alpha beta bias"},
    {"Softmax", import_softmax, 1, 0, "axis"},
    {"LogSoftmax", import_softmax, 1, 1, "axis"},
    {0},
};
