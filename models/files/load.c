/* From the name that a user gives to a loaded model. */
#include <stdlib.h>

#include "host/base/option.h"
#include "models/files/config.h"
#include "models/onnx/file.h"
#include "weights/catalogue.h"
#include "weights/digest.h"
#include "weights/hub.h"
#include "weights/numbers.h"
#include "weights/safetensors.h"

static bool read_weights(rap_model *model, const char *path, bool from_hub, bool renamed,
                         rap_error *error)
{
    size_t size = 0;
    rap_digest digest;
    const char *data =
        rap_file_read(&model->weights.pool, path, RAP_LARGEST_WEIGHT_FILE, &size, error);
    if (!data || !rap_digest_of(data, size, &digest, error) ||
        (from_hub && !rap_hub_verify(path, digest.hex, error)))
        return false;
    memcpy(model->sha256, digest.hex, sizeof model->sha256);
    return (rap_safetensors_parse(data, size, &model->weights, error) &&
            (!renamed || rap_transformers_rename(&model->weights, error)) &&
            rap_model_check(model, error)) ||
           rap_fail_in(error, "%s", path);
}

static bool find_file(const char *source, bool from_hub, const char *file, rap_path *path,
                      const rap_monitor *monitor, rap_error *error)
{
    return from_hub ? rap_hub_fetch(source, file, path, monitor, error)
                    : rap_path_format(path, error, "%s/%s", source, file);
}

static rap_model *read_config(const char *name, const char *source, bool from_hub,
                              bool *transformers, const rap_monitor *monitor, rap_error *error)
{
    rap_path path, second;
    json_t *config = find_file(source, from_hub, "config.json", &path, monitor, error)
                         ? rap_json_read(path.text, RAP_LARGEST_CONFIG, error)
                         : NULL;
    json_t *preprocessor = NULL;
    rap_model *model = NULL;
    *transformers =
        json_object_get(config, "model_type") && !json_object_get(config, "architecture");
    if (*transformers &&
        find_file(source, from_hub, "preprocessor_config.json", &second, monitor, error))
        preprocessor = rap_json_read(second.text, RAP_LARGEST_CONFIG, error);
    if (*transformers ? preprocessor != NULL : config != NULL) {
        model = *transformers ? rap_transformers_model(name, config, preprocessor, error)
                              : rap_timm_model(name, config, error);
        if (!model)
            rap_error_prefix(error, "%s", path.text);
    }
    json_decref(config);
    json_decref(preprocessor);
    return model;
}

static rap_model *load(const char *name, const char *source, bool from_hub,
                       const rap_monitor *monitor, rap_error *error)
{
    rap_path path;
    bool transformers = false;
    rap_model *model = read_config(name, source, from_hub, &transformers, monitor, error);
    if (model && (model->source = rap_pool_printf(&model->weights.pool, error, "%s", source)) &&
        find_file(source, from_hub, "model.safetensors", &path, monitor, error) &&
        read_weights(model, path.text, from_hub, transformers, error))
        return model;
    rap_model_free(model);
    return NULL;
}

static rap_model *load_converted(const rap_catalogue_entry *entry, const rap_monitor *monitor,
                                 rap_error *error)
{
    rap_path folder;
    if (!rap_catalogue_folder(entry, &folder, error))
        return NULL;
    if (!rap_is_folder(folder.text)) {
        rap_error_set(error, RAP_INPUT,
                      "%s is not on the hub in a form that rap reads; %srun tools/convert %s",
                      entry->name, strchr(entry->file, '/') ? "" : "get its authors' file and ",
                      entry->file);
        return NULL;
    }
    rap_path onnx;
    if (!rap_path_format(&onnx, error, "%s/model.onnx", folder.text))
        return NULL;
    rap_model *model = rap_exists(onnx.text)
                           ? rap_onnx_load(entry->name, onnx.text, error)
                           : load(entry->name, folder.text, false, monitor, error);
    if (model &&
        !(model->source = rap_pool_printf(&model->weights.pool, error, "%s", entry->file))) {
        rap_model_free(model);
        return NULL;
    }
    return model;
}

static rap_model *load_entry(const rap_catalogue_entry *entry, const rap_monitor *monitor,
                             rap_error *error)
{
    rap_model *model = entry->repository
                           ? load(entry->name, entry->repository, true, monitor, error)
                           : load_converted(entry, monitor, error);
    if (model)
        model->resizes = entry->resizes;
    return model;
}

/* ttp_SURROGATE_CLASS is one of TTP's published generators. */
static rap_model *load_generator(const char *name, const rap_monitor *monitor, rap_error *error)
{
    rap_path file;
    const char *surrogate = name + strlen("ttp_"), *target = strrchr(name, '_');
    return rap_path_format(&file, error, "netG_%.*s_IN_19%s.pth", (int)(target - surrogate),
                           surrogate, target)
               ? load_converted(&(rap_catalogue_entry){name, .file = file.text}, monitor, error)
               : NULL;
}

/* ALIAS=MODEL. A file's path is not recorded then. */
static rap_model *load_as(const char *text, int length, const rap_monitor *monitor,
                          rap_error *error)
{
    const char *name = text + length + 1;
    rap_model *model = rap_model_open(name, monitor, error);
    if (model &&
        (model->name = rap_pool_printf(&model->weights.pool, error, "%.*s", length, text))) {
        model->source = rap_exists(name) ? model->name : model->source;
        return model;
    }
    rap_model_free(model);
    return NULL;
}

rap_model *rap_model_load(const char *name, const rap_monitor *monitor, rap_error *error)
{
    const size_t alias = strcspn(name, "=/");
    if (alias && name[alias] == '=' && !rap_exists(name))
        return load_as(name, (int)alias, monitor, error);
    rap_suggestion suggestion = {.word = name};
    for (const rap_catalogue_entry *entry = rap_catalogue; entry->name; entry++) {
        if (strcasecmp(entry->name, name) == 0)
            return load_entry(entry, monitor, error);
        rap_suggest(&suggestion, entry->name);
    }
    if (rap_is_folder(name))
        return load(name, name, false, monitor, error);
    if (rap_has_extension(name, ".onnx"))
        return rap_onnx_load(name, name, error);
    if (strncmp(name, "ttp_", 4) == 0 && strchr(name + 4, '_') && !strchr(name, '/'))
        return load_generator(name, monitor, error);
    if (rap_exists(name))
        rap_error_set(
            error, RAP_INPUT,
            "%s is not an .onnx file; name the folder with config.json and model.safetensors",
            name);
    else if (rap_hub_is_name(name))
        return load(name, name, true, monitor, error);
    else
        rap_error_set(error, RAP_INPUT,
                      "model '%s' is not a name in 'rap models', a folder or a hub repository%s",
                      name, suggestion.hint);
    return NULL;
}
