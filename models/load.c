/* From the name that a user gives to a loaded model. */
#include <jansson.h>
#include <string.h>

#include "host/base/option.h"
#include "models/model.h"
#include "weights/catalogue.h"
#include "weights/digest.h"
#include "weights/hub.h"
#include "weights/safetensors.h"

#define LARGEST_WEIGHT_FILE ((size_t)8 << 30)

static bool read_triple(json_t *list, float values[3])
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
    if (!read_triple(json_object_get(inner, "mean"), model->mean) ||
        !read_triple(json_object_get(inner, "std"), model->std))
        return rap_fail(error, RAP_INPUT,
                        "'pretrained_cfg' needs a 'mean' and a 'std' of three numbers");

    const json_int_t size =
        json_integer_value(json_array_get(json_object_get(inner, "input_size"), 1));
    if (size > 0 && size <= 4096)
        model->size = (int)size;

    const char *pooling = json_string_value(json_object_get(config, "global_pool"));
    if (pooling && strcmp(pooling, model->architecture->pooling ? model->architecture->pooling : "avg") != 0)
        return rap_fail(error, RAP_INPUT, "global_pool '%s' is not supported", pooling);
    void *argument = json_object_iter(json_object_get(config, "model_args"));
    return !argument || rap_fail(error, RAP_INPUT, "model_args '%s' is not supported",
                                 json_object_iter_key(argument));
}

static rap_model *read_config(const char *name, const char *path, rap_error *error)
{
    rap_pool pool = {0};
    size_t size = 0;
    const char *text = rap_file_read(&pool, path, (size_t)64 << 20, &size, error);
    if (!text) {
        rap_pool_free(&pool);
        return NULL;
    }
    json_error_t cause;
    json_t *config = json_loads(text + (strncmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0), 0, &cause);
    rap_pool_free(&pool);
    const char *architecture = json_string_value(json_object_get(config, "architecture"));
    rap_model *model = NULL;
    if (!config)
        rap_error_set(error, RAP_INPUT, "line %d: %s", cause.line, cause.text);
    else if (!architecture)
        rap_error_set(error, RAP_INPUT, "it has no 'architecture', as timm's config.json does");
    else
        model = rap_model_new(name, architecture, error);
    if (!model || !apply_config(model, config, error)) {
        rap_error_prefix(error, "%s", path);
        rap_model_free(model);
        model = NULL;
    }
    json_decref(config);
    return model;
}

static bool read_weights(rap_model *model, const char *path, bool from_hub, rap_error *error)
{
    size_t size = 0;
    rap_digest digest;
    const char *data = rap_file_read(&model->weights.pool, path, LARGEST_WEIGHT_FILE, &size, error);
    if (!data || !rap_digest_of(data, size, &digest, error) ||
        (from_hub && !rap_hub_verify(path, digest.hex, error)))
        return false;
    memcpy(model->sha256, digest.hex, sizeof model->sha256);
    return (rap_safetensors_parse(data, size, &model->weights, error) &&
            rap_model_check(model, error)) ||
           rap_fail_in(error, "%s", path);
}

static bool find_file(const char *source, bool from_hub, const char *file, rap_path *path,
                      const rap_monitor *monitor, rap_error *error)
{
    return from_hub ? rap_hub_fetch(source, file, path, monitor, error)
                    : rap_path_format(path, error, "%s/%s", source, file);
}

static rap_model *load(const char *name, const char *source, bool from_hub,
                       const rap_monitor *monitor, rap_error *error)
{
    rap_path path;
    if (!find_file(source, from_hub, "config.json", &path, monitor, error))
        return NULL;
    rap_model *model = read_config(name, path.text, error);
    if (model && (model->source = rap_pool_printf(&model->weights.pool, error, "%s", source)) &&
        find_file(source, from_hub, "model.safetensors", &path, monitor, error) &&
        read_weights(model, path.text, from_hub, error))
        return model;
    rap_model_free(model);
    return NULL;
}

rap_model *rap_model_load(const char *name, const rap_monitor *monitor, rap_error *error)
{
    rap_suggestion suggestion = {.word = name};
    for (const rap_catalogue_entry *entry = rap_catalogue; entry->name; entry++) {
        if (strcasecmp(entry->name, name) == 0)
            return load(entry->name, entry->repository, true, monitor, error);
        rap_suggest(&suggestion, entry->name);
    }
    if (rap_is_folder(name))
        return load(name, name, false, monitor, error);
    if (rap_exists(name))
        rap_error_set(error, RAP_INPUT,
                      "%s is a file; name the folder that holds config.json and model.safetensors",
                      name);
    else if (rap_hub_is_name(name))
        return load(name, name, true, monitor, error);
    else
        rap_error_set(error, RAP_INPUT,
                      "model '%s' is not a name in 'rap models', a folder or a hub repository%s",
                      name, suggestion.hint);
    return NULL;
}
