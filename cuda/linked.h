/* Steps that host/graph/extend.h has linked, as one launch. */
#pragma once

#include "cuda/context.h"

/* `steps` are all those of one link, for one lane, and live as long as the task. */
bool rap_cuda_prepare_linked(rap_cuda *cuda, const rap_step *steps, rap_cuda_task *task,
                             rap_error *error);
