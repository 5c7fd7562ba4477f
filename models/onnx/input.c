#include "models/onnx/input.h"

#include <strings.h>

#include "models/files/config.h"

enum { MAX_SIDE = 16384 };

static bool is_channel_count(int64_t size)
{
    return size == 1 || size == 3;
}

/* Bytes are supported if the graph starts by making floats of them. */
static bool casts_input(const onnx_network *net)
{
    for (const onnx_step *step = net->steps; step < net->steps + net->graph->n_node; step++)
        for (size_t i = 0; step->op && i < step->proto->n_input; i++)
            if (strcmp(step->proto->input[i], net->input->name) == 0 &&
                !onnx_is_among(step->op->name, "Cast Shape"))
                return false;
    return true;
}

static bool takes_bytes(const onnx_network *net)
{
    return net->input->type->tensor_type->elem_type == ONNX_UINT8;
}

bool onnx_read_input(onnx_network *net, rap_model *model, rap_error *error)
{
    const Onnx__TensorType *type = net->input->type ? net->input->type->tensor_type : NULL;
    const size_t rank = type && type->shape ? type->shape->n_dim : 0;
    int64_t dims[4] = {0}; /* 0 where a size is symbolic */
    for (size_t i = 0; i < rank && i < 4; i++)
        dims[i] = type->shape->dim[i]->value > 0 ? type->shape->dim[i]->value : 0;
    int64_t channels = 0;
    if (rank == 3 && dims[0] <= 1) {
        net->layout = ONNX_NHW;
        channels = 1;
    } else if (rank == 4) {
        const bool last = is_channel_count(dims[3]) && !is_channel_count(dims[1]);
        net->layout = last ? ONNX_NHWC : ONNX_NCHW;
        channels = last ? dims[3] : (dims[1] ? dims[1] : 3);
    }
    if (!is_channel_count(channels))
        return rap_fail(error, RAP_INPUT,
                        "its input must have the shape [batch, channels, height, width] or [batch, "
                        "height, width, channels], with 1 or 3 channels");
    if (!onnx_is_float(type->elem_type) && !(takes_bytes(net) && casts_input(net)))
        return rap_fail(error, RAP_INPUT,
                        "its input must be floats, or bytes that a Cast makes floats of");
    const int64_t *sides = dims + (net->layout == ONNX_NCHW ? 2 : 1);
    if (sides[0] > MAX_SIDE || sides[1] > MAX_SIDE)
        return rap_fail(error, RAP_INPUT, "its input has a side of over %d pixels", MAX_SIDE);
    model->grey = channels == 1;
    model->fixed_height = (int)sides[0];
    model->fixed_width = (int)sides[1];
    return true;
}

static const char *metadata(const Onnx__Model *file, const char *key)
{
    for (size_t i = 0; i < file->n_metadata_props; i++) {
        const Onnx__Pair *pair = file->metadata_props[i];
        if (pair->key && pair->value && strcasecmp(pair->key, key) == 0)
            return pair->value;
    }
    return NULL;
}

bool rap_onnx_read_channels(const rap_model *model, json_t *list, float values[3])
{
    if (model->grey && json_array_size(list) == 1 && json_is_number(json_array_get(list, 0))) {
        values[0] = values[1] = values[2] = (float)json_number_value(json_array_get(list, 0));
        return true;
    }
    return rap_read_triple(list, values) &&
           (!model->grey || (values[0] == values[1] && values[1] == values[2]));
}

static bool read_numbers(const rap_model *model, const char *text, float values[3])
{
    rap_error ignored;
    json_t *list = text ? rap_json_parse(text, strlen(text), 0, &ignored) : NULL;
    const bool ok = rap_onnx_read_channels(model, list, values);
    json_decref(list);
    return ok;
}

static bool read_pixel_format(const Onnx__Model *file, rap_model *model, rap_error *error)
{
    const char *gamma = metadata(file, "Image.ColorSpaceGamma");
    if (gamma && strcasecmp(gamma, "SRGB") != 0)
        return rap_fail(error, RAP_INPUT, "its Image.ColorSpaceGamma is '%s', and images are SRGB",
                        gamma);
    const char *format = metadata(file, "Image.BitmapPixelFormat");
    model->bgr = format && !model->grey && strcasecmp(format, "Bgr8") == 0;
    if (!format || model->bgr || strcasecmp(format, model->grey ? "Gray8" : "Rgb8") == 0)
        return true;
    return rap_fail(error, RAP_INPUT,
                    "its Image.BitmapPixelFormat '%s' is not supported, or does not fit its input",
                    format);
}

static bool read_range(const Onnx__Model *file, const onnx_network *net, rap_onnx_scaling *scaling,
                       rap_error *error)
{
    static const struct {
        const char *name;
        float black, white;
    } ranges[] = {{"NominalRange_0_255", 0, 255},
                  {"Normalized_0_1", 0, 1},
                  {"Normalized_1_1", -1, 1},
                  {"NominalRange_16_235", 16, 235}};
    const char *name = metadata(file, "Image.NominalPixelRange");
    if (!name && !takes_bytes(net))
        return true;
    for (size_t i = 0; i < RAP_COUNT(ranges); i++)
        if (!name || strcasecmp(name, ranges[i].name) == 0) {
            scaling->black = ranges[i].black;
            scaling->white = ranges[i].white;
            return true;
        }
    return rap_fail(error, RAP_INPUT, "its Image.NominalPixelRange '%s' is not supported", name);
}

static bool read_proved_sizes(const Onnx__Model *file, rap_model *model, rap_error *error)
{
    const char *text = metadata(file, "proved_sizes");
    if (!text)
        return true;
    json_t *list = rap_json_parse(text, strlen(text), 0, error);
    if (!list)
        return rap_fail_in(error, "its proved_sizes");
    bool ok = json_is_array(list) && json_array_size(list) <= RAP_MOST_PROVED_SIZES;
    for (size_t i = 0; ok && i < json_array_size(list); i++) {
        int *size = model->proved_sizes[i];
        ok = json_unpack(json_array_get(list, i), "[ii!]", &size[0], &size[1]) == 0 && size[0] > 0;
    }
    json_decref(list);
    return ok ||
           rap_fail(error, RAP_INPUT, "its proved_sizes must be up to %d pairs [height, width]",
                    RAP_MOST_PROVED_SIZES);
}

bool onnx_read_metadata(const Onnx__Model *file, const onnx_network *net, rap_model *model,
                        rap_onnx_scaling *scaling, rap_error *error)
{
    const char *mean = metadata(file, "mean"), *std = metadata(file, "std");
    *scaling = (rap_onnx_scaling){.mentioned = mean || std};
    scaling->given = read_numbers(model, mean, model->mean) && read_numbers(model, std, model->std);
    return read_pixel_format(file, model, error) && read_range(file, net, scaling, error) &&
           read_proved_sizes(file, model, error);
}

bool onnx_input_value(onnx_space *space, const onnx_network *net, const rap_model *model,
                      rap_tensor *image, onnx_value *value)
{
    const bool first = net->layout == ONNX_NCHW;
    const int axis = first ? 1 : 3;
    *value = onnx_of_tensor(first ? (onnx_shape){4, {1, 3, image->h, image->w}}
                                  : (onnx_shape){4, {1, image->h, image->w, 3}},
                            axis, image);
    if (!model->grey && !model->bgr)
        return true;
    if (!onnx_take(space, value, axis, (const int32_t[]){2, 1, 0}, model->grey ? 1 : 3, value))
        return false;
    return net->layout != ONNX_NHW ||
           onnx_reshape(space, value, (onnx_shape){3, {1, image->h, image->w}}, value);
}
