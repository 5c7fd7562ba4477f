/* ONNX files as models. docs/models.md lists what is supported. */
#pragma once

#include "models/model.h"

/* `folder`, which ends with a slash, may hold external data. The model's normalisation is its
 * metadata's; `std[0]` is 0 if that has none. */
rap_model *rap_onnx_parse(const char *name, const char *data, size_t size, const char *folder,
                          rap_error *error);
