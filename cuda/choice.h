/* Picks each convolution's route and plan, once. Timing could pick differently on another day and
 * so change the result's bytes; the choice is therefore stored, and every process uses the stored
 * one. */
#pragma once

#include "cuda/route.h"

/* Sets the route and plan of a convolution whose shape and operands are set. */
bool rap_cuda_choose(rap_cuda *cuda, rap_cuda_conv *conv, rap_error *error);

void rap_cuda_unload_choices(rap_cuda *cuda);
