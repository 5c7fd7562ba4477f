#include "models/onnx/file.h"

#include <stdlib.h>

#include "host/base/files.h"
#include "models/files/config.h"
#include "models/onnx/import.h"

/* NAME.json, if there is one, overrides the file's own metadata. */
static bool read_normalisation(rap_model *model, const char *path, rap_error *error)
{
    rap_path beside;
    if (!rap_path_format(&beside, error, "%.*s.json", (int)(strrchr(path, '.') - path), path))
        return false;
    if (rap_exists(beside.text)) {
        json_t *json = rap_json_read(beside.text, RAP_LARGEST_CONFIG, error);
        const bool whole = rap_read_triple(json_object_get(json, "mean"), model->mean) &&
                           rap_read_triple(json_object_get(json, "std"), model->std);
        json_decref(json);
        if (!whole)
            return json && rap_fail(error, RAP_INPUT,
                                    "%s needs a 'mean' and a 'std' of three numbers", beside.text);
    } else if (model->std[0] == 0.0F) {
        return rap_fail(error, RAP_INPUT,
                        "%s does not say how to normalise; put {\"mean\": [R, G, B], \"std\": [R, "
                        "G, B]} in %s, with 0s and 1s if the model takes pixels in [0, 1]",
                        path, beside.text);
    }
    return rap_model_check_preprocessing(model, error) || rap_fail_in(error, "%s", path);
}

rap_model *rap_onnx_load(const char *name, const char *path, rap_error *error)
{
    rap_pool pool = {0};
    rap_path folder;
    size_t size = 0;
    const char *data = rap_file_read(&pool, path, INT32_MAX, &size, error);
    rap_model *model = NULL;
    if (data && (realpath(path, folder.text) || rap_fail_errno(error, path))) {
        strrchr(folder.text, '/')[1] = '\0';
        if (!(model = rap_onnx_parse(name, data, size, folder.text, error)))
            rap_error_prefix(error, "%s", path);
    }
    rap_pool_free(&pool);
    if (model && read_normalisation(model, path, error))
        return model;
    rap_model_free(model);
    return NULL;
}
