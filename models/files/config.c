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

/* Applies timm's config.json, and refuses the settings that would make it another network. */
static bool apply_config(rap_model *model, json_t *config, rap_error *error)
{
    json_t *inner = json_object_get(config, "pretrained_cfg");
    inner = inner ? inner : config;
    json_t *classes = json_object_get(config, "num_classes");
    classes = classes ? classes : json_object_get(inner, "num_classes");
    if (!json_is_integer(classes) || json_integer_value(classes) > 1000000)
        return rap_fail(error, RAP_INPUT, "'num_classes' is missing or is not a number of classes");
    rap_model_set_outputs(model, (int)json_integer_value(classes));
    if (!rap_read_triple(json_object_get(inner, "mean"), model->mean) ||
        !rap_read_triple(json_object_get(inner, "std"), model->std))
        return rap_fail(error, RAP_INPUT,
                        "'pretrained_cfg' needs a 'mean' and a 'std' of three numbers");

    const json_int_t size =
        json_integer_value(json_array_get(json_object_get(inner, "input_size"), 1));
    if (size > 0 && size <= 4096)
        model->size = (int)size;

    const char *pooling = json_string_value(json_object_get(config, "global_pool"));
    if (pooling &&
        strcmp(pooling, model->architecture->pooling ? model->architecture->pooling : "avg") != 0)
        return rap_fail(error, RAP_INPUT, "global_pool '%s' is not supported", pooling);
    void *argument = json_object_iter(json_object_get(config, "model_args"));
    return !argument || rap_fail(error, RAP_INPUT, "model_args '%s' is not supported",
                                 json_object_iter_key(argument));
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
