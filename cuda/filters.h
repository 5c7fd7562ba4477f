/* Convolutions' weights on the device. Lanes, and programs for other input sizes, share a copy. */
#pragma once

#include "cuda/route.h"

/* Sets the operands of `conv` that come from the step's filters. */
bool rap_cuda_bind_filters(rap_cuda *cuda, const rap_step *step, rap_cuda_conv *conv,
                           rap_error *error);
