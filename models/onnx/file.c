#include "models/onnx/file.h"

#include <math.h>
#include <strings.h>

#include "host/base/files.h"
#include "models/files/config.h"
#include "models/onnx/import.h"

static bool apply_sidecar(rap_model *model, json_t *json, rap_error *error)
{
    if (!rap_onnx_read_channels(model, json_object_get(json, "mean"), model->mean) ||
        !rap_onnx_read_channels(model, json_object_get(json, "std"), model->std))
        return rap_fail(error, RAP_INPUT, "it needs a 'mean' and a 'std' of %s",
                        model->grey ? "one number each, as in [0.5]" : "three numbers");
    json_t *order = json_object_get(json, "channel_order");
    if (json_object_size(json) > (order ? 3U : 2U))
        return rap_fail(error, RAP_INPUT,
                        "its keys can only be 'mean', 'std' and 'channel_order'; any other would "
                        "have no effect");
    if (!order)
        return true;
    const char *text = json_is_string(order) ? json_string_value(order) : "";
    model->bgr = strcasecmp(text, "BGR") == 0;
    if (model->grey || (!model->bgr && strcasecmp(text, "RGB") != 0))
        return rap_fail(error, RAP_INPUT,
                        "'channel_order' is \"RGB\" or \"BGR\", for a model of three channels");
    return true;
}

/* A range other than 0 to 1 says what the std is. The mean may still centre it. */
static bool check_range(const rap_model *model, const rap_onnx_scaling *scaling, rap_error *error)
{
    const float span = scaling->white - scaling->black;
    for (int c = 0; c < 3 && span > 1.0F; c++)
        if (fabsf(model->std[c] * span - 1.0F) > 0.01F)
            return rap_fail(error, RAP_INPUT,
                            "it declares pixels from %g to %g, which is a std of %g and not %g; "
                            "correct the std, or leave out the mean and std",
                            scaling->black, scaling->white, 1.0 / span, model->std[c]);
    return true;
}

/* NAME.json, if there is one, overrides the file's own metadata. */
static bool read_normalisation(rap_model *model, const char *path, const rap_onnx_scaling *scaling,
                               rap_error *error)
{
    rap_path beside;
    if (!rap_path_format(&beside, error, "%.*s.json", (int)(strrchr(path, '.') - path), path))
        return false;
    if (rap_exists(beside.text)) {
        json_t *json = rap_json_read(beside.text, RAP_LARGEST_CONFIG, error);
        const bool ok =
            json && (apply_sidecar(model, json, error) || rap_fail_in(error, "%s", beside.text));
        json_decref(json);
        if (!ok)
            return false;
    } else if (!scaling->mentioned && scaling->white > 0.0F) {
        for (int c = 0; c < 3; c++) {
            model->std[c] = 1.0F / (scaling->white - scaling->black);
            model->mean[c] = (0.0F - scaling->black) * model->std[c];
        }
    } else if (!scaling->given) {
        const char *form = model->grey ? "[L]" : "[R, G, B]";
        return rap_fail(error, RAP_INPUT,
                        "%s does not say how to normalise; put {\"mean\": %s, \"std\": %s} in %s, "
                        "with 0s and 1s if the model takes pixels in [0, 1]",
                        path, form, form, beside.text);
    }
    return (rap_model_check_preprocessing(model, error) && check_range(model, scaling, error)) ||
           rap_fail_in(error, "%s", path);
}

rap_model *rap_onnx_load(const char *name, const char *path, rap_error *error)
{
    rap_pool pool = {0};
    rap_onnx_scaling scaling;
    size_t size = 0;
    const char *data = rap_file_read(&pool, path, INT32_MAX, &size, error);
    rap_model *model = data ? rap_onnx_parse(name, data, size, path, &scaling, error) : NULL;
    if (data && !model)
        rap_error_prefix(error, "%s", path);
    rap_pool_free(&pool);
    if (model && read_normalisation(model, path, &scaling, error))
        return model;
    rap_model_free(model);
    return NULL;
}
