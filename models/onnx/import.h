/* ONNX files as models. docs/importing.md lists what is supported. */
#pragma once

#include "models/model.h"
#include "weights/json.h"

/* What a file says of the numbers that it takes. */
typedef struct {
    bool mentioned;     /* its metadata has the key "mean" or "std" */
    bool given;         /* both are valid, and the model has them */
    float black, white; /* its declared range of pixels; both are 0 if it has none */
} rap_onnx_scaling;

/* `path` is where `data` was read from, or NULL to allow no external data. */
rap_model *rap_onnx_parse(const char *name, const char *data, size_t size, const char *path,
                          rap_onnx_scaling *scaling, rap_error *error);

/* Whether `list` has a number for each of the model's channels. One channel's fills `values`. */
bool rap_onnx_read_channels(const rap_model *model, json_t *list, float values[3]);
