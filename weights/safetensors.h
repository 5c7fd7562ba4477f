/* The safetensors reader. */
#pragma once

#include "weights/weights.h"

/* Indexes the floating-point tensors of a file's bytes, which must stay valid. Aligned fp32 tensors
 * are used where they lie; the others are converted. */
bool rap_safetensors_parse(const char *data, size_t size, rap_weights *weights, rap_error *error);
