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

/* A folder, or else a repository. */
typedef struct {
    const char *folder;
    rap_hub_repository repository;
    const rap_monitor *monitor;
} model_files;

static bool find_file(model_files *files, const char *file, rap_path *path, rap_error *error)
{
    return files->folder ? rap_path_format(path, error, "%s/%s", files->folder, file)
                         : rap_hub_fetch(&files->repository, file, path, files->monitor, error);
}

static json_t *read_json(model_files *files, const char *file, rap_path *path, rap_error *error)
{
    return find_file(files, file, path, error)
               ? rap_json_read(path->text, RAP_LARGEST_CONFIG, error)
               : NULL;
}

/* transformers prefers an image processor that is nested in processor_config.json. */
static json_t *read_processor(model_files *files, const char *config, rap_path *path,
                              rap_error *error)
{
    if (!rap_path_format(path, error, "%.*s/processor_config.json",
                         (int)(strrchr(config, '/') - config), config))
        return NULL;
    if (rap_exists(path->text)) {
        json_t *outer = rap_json_read(path->text, RAP_LARGEST_CONFIG, error);
        if (!outer)
            return NULL;
        json_t *nested = json_incref(json_object_get(outer, "image_processor"));
        json_decref(outer);
        if (nested)
            return nested;
    }
    return read_json(files, "preprocessor_config.json", path, error);
}

static bool apply_processor(rap_model *model, model_files *files, const char *config,
                            rap_error *error)
{
    rap_path path;
    json_t *processor = read_processor(files, config, &path, error);
    if (!processor)
        return false;
    const bool ok = rap_transformers_preprocess(model, processor, error);
    json_decref(processor);
    return ok || rap_fail_in(error, "%s", path.text);
}

static rap_model *read_config(const char *name, model_files *files, bool *transformers,
                              rap_error *error)
{
    rap_path path;
    json_t *config = read_json(files, "config.json", &path, error);
    if (!config)
        return NULL;
    *transformers =
        json_object_get(config, "model_type") && !json_object_get(config, "architecture");
    rap_model *model = *transformers ? rap_transformers_model(name, config, error)
                                     : rap_timm_model(name, config, error);
    json_decref(config);
    if (!model) {
        rap_error_prefix(error, "%s", path.text);
        return NULL;
    }
    if (!*transformers || apply_processor(model, files, path.text, error))
        return model;
    rap_model_free(model);
    return NULL;
}

static bool complete(rap_model *model, model_files *files, bool transformers, rap_error *error)
{
    rap_path path;
    if (!find_file(files, RAP_HUB_WEIGHTS, &path, error) ||
        !read_weights(model, path.text, !files->folder, transformers, error))
        return false;
    rap_pool *pool = &model->weights.pool;
    const rap_hub_repository *repository = &files->repository;
    model->source =
        files->folder ? rap_pool_printf(pool, error, "%s", files->folder)
                      : rap_pool_printf(pool, error, "%s@%s", repository->name, repository->commit);
    return model->source && (files->folder || rap_hub_pin(repository, error));
}

static rap_model *load(const char *name, const char *source, bool from_hub,
                       const rap_monitor *monitor, rap_error *error)
{
    model_files files = {.folder = from_hub ? NULL : source, .monitor = monitor};
    if (from_hub && !rap_hub_open(&files.repository, source, error))
        return NULL;
    bool transformers = false;
    rap_model *model = read_config(name, &files, &transformers, error);
    if (model && complete(model, &files, transformers, error))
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

/* `revision` is empty, or starts with its '@'. */
static rap_model *load_entry(const rap_catalogue_entry *entry, const char *revision,
                             const rap_monitor *monitor, rap_error *error)
{
    rap_path name, source;
    rap_model *model = NULL;
    if (!entry->repository && *revision)
        rap_error_set(error, RAP_INPUT, "%s is a converted file, which has no revisions",
                      entry->name);
    else if (!entry->repository)
        model = load_converted(entry, monitor, error);
    else if (rap_path_format(&name, error, "%s%s", entry->name, revision) &&
             rap_path_format(&source, error, "%s%s", entry->repository, revision))
        model = load(name.text, source.text, true, monitor, error);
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
    const size_t length = rap_exists(name) ? strlen(name) : strcspn(name, "@");
    for (const rap_catalogue_entry *entry = rap_catalogue; entry->name; entry++) {
        if (strncasecmp(entry->name, name, length) == 0 && !entry->name[length])
            return load_entry(entry, name + length, monitor, error);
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
