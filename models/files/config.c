/* Models as timm describes them. */
#include "models/files/config.h"

bool rap_read_triple(json_t *list, float values[3])
{
    double v[3];
    if (!list || json_unpack(list, "[FFF!]", &v[0], &v[1], &v[2]) != 0)
        return false;
    for (int c = 0; c < 3; c++)
        values[c] = (float)v[c];
    return true;
}

json_int_t rap_read_side(json_t *size)
{
    json_int_t height = 0, width = 0;
    if (json_is_array(size))
        return json_unpack(size, "[II!]", &height, &width) == 0 && height == width ? height : 0;
    return json_integer_value(size);
}

static bool is_usual_pooling(const rap_model *model, json_t *pooling)
{
    const char *usual = model->architecture->pooling ? model->architecture->pooling : "avg";
    return json_is_string(pooling) && strcmp(json_string_value(pooling), usual) == 0;
}

/* Whether an argument of timm's constructor leaves the built-in network as it is in eval mode. timm
 * saves the first four with every model. */
static bool changes_nothing(const rap_model *model, const char *name, json_t *value)
{
    if (strcmp(name, "in_chans") == 0)
        return json_integer_value(value) == 3;
    if (strcmp(name, "num_classes") == 0)
        return json_integer_value(value) == model->outputs;
    if (strcmp(name, "global_pool") == 0)
        return is_usual_pooling(model, value);
    if (strcmp(name, "img_size") == 0)
        return rap_read_side(value) == rap_model_fixed_size(model);
    return strstr(name, "drop_rate") || strcmp(name, "drop_path_rate") == 0 ||
           strcmp(name, "drop_block_rate") == 0;
}

static bool check_arguments(const rap_model *model, json_t *arguments, rap_error *error)
{
    if (arguments && !json_is_object(arguments) && !json_is_null(arguments))
        return rap_fail(error, RAP_INPUT, "'model_args' is not a mapping");
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (arguments, name, value)
        if (!changes_nothing(model, name, value))
            return rap_fail(error, RAP_INPUT,
                            "model_args '%s' makes it another network than the built-in %s; export "
                            "it to ONNX",
                            name, model->architecture->name);
    return true;
}

static bool check_pooling(const rap_model *model, json_t *config, rap_error *error)
{
    json_t *pooling = json_object_get(config, "global_pool");
    if (!json_is_string(pooling) || is_usual_pooling(model, pooling))
        return true;
    return rap_fail(error, RAP_INPUT, "global_pool '%s' is not built in; export the model to ONNX",
                    json_string_value(pooling));
}

/* A ViT for 112 x 448 pixels has weights of the same shapes as one for 224 x 224. */
static bool apply_input_size(rap_model *model, json_t *size, rap_error *error)
{
    json_int_t channels = 0, height = 0, width = 0;
    if (!size || json_is_null(size))
        return true;
    if (json_unpack(size, "[III!]", &channels, &height, &width) != 0 || channels != 3)
        return rap_fail(error, RAP_INPUT, "'input_size' must be [3, height, width]");
    const int fixed = rap_model_fixed_size(model);
    if (fixed && (height != fixed || width != fixed))
        return rap_fail(error, RAP_INPUT,
                        "'input_size' is not the %d x %d of the built-in %s; export it to ONNX",
                        fixed, fixed, model->architecture->name);
    if (height > 0 && height <= 4096)
        model->size = (int)height;
    return true;
}

/* Applies timm's config.json, and refuses the settings that would make it another network. */
static bool apply_config(rap_model *model, json_t *config, rap_error *error)
{
    json_t *inner = json_object_get(config, "pretrained_cfg");
    inner = inner ? inner : config;
    json_t *classes = json_object_get(config, "num_classes");
    classes = classes ? classes : json_object_get(inner, "num_classes");
    if (!json_is_integer(classes) || json_integer_value(classes) < 0 ||
        json_integer_value(classes) > RAP_MAX_CONFIG_CLASSES)
        return rap_fail(error, RAP_INPUT, "'num_classes' is missing or is not a number of classes");
    rap_model_set_outputs(model, (int)json_integer_value(classes));
    if (!rap_read_triple(json_object_get(inner, "mean"), model->mean) ||
        !rap_read_triple(json_object_get(inner, "std"), model->std))
        return rap_fail(error, RAP_INPUT,
                        "'pretrained_cfg' needs a 'mean' and a 'std' of three numbers");

    /* timm drops that many of the first outputs. We drop only TensorFlow's background class. */
    const json_int_t offset = json_integer_value(json_object_get(inner, "label_offset"));
    if (offset > (model->classes == 1000))
        return rap_fail(error, RAP_INPUT,
                        "'label_offset' is not built in; export the model to ONNX");
    return apply_input_size(model, json_object_get(inner, "input_size"), error) &&
           check_pooling(model, config, error) && check_pooling(model, inner, error) &&
           check_arguments(model, json_object_get(config, "model_args"), error);
}

rap_model *rap_timm_model(const char *name, json_t *config, rap_error *error)
{
    const char *architecture = json_string_value(json_object_get(config, "architecture"));
    if (!architecture) {
        rap_error_set(error, RAP_INPUT, "it has neither timm's 'architecture' nor a 'model_type'");
        return NULL;
    }
    rap_model *model = rap_model_new(name, architecture, error);
    if (model && apply_config(model, config, error))
        return model;
    rap_model_free(model);
    return NULL;
}
