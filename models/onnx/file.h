/* An .onnx file, with the normalisation that is in it or beside it. */
#pragma once

#include "models/model.h"

rap_model *rap_onnx_load(const char *name, const char *path, rap_error *error);
