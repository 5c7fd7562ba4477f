/* Where an ONNX file's external data may lie. */
#pragma once

#include "host/base/files.h"

/* Resolves `location`, which the file at `model` names. It must lead into the model's folder or,
 * for a model in the hub's cache, to that cache's blobs. With a NULL `model` it is always refused.
 */
bool onnx_find_external(const char *model, const char *location, rap_path *real, rap_error *error);
