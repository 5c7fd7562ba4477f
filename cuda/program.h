/* Programs on a GPU. The first run launches step by step; later ones replay one CUDA graph. */
#pragma once

#include "cuda/context.h"

void *rap_cuda_prepare(rap_backend *backend, const rap_step *steps, size_t count, int lanes,
                       rap_error *error);
bool rap_cuda_run(rap_backend *backend, void *prepared, int lanes, int last, rap_cursor cursor,
                  rap_error *error);
void rap_cuda_amend(void *prepared, int lanes, size_t step, const rap_params *params);
void rap_cuda_destroy_programs(rap_cuda *cuda);
