/* The launchers of kernels/hopper/, which run on sm_90 alone. */
#pragma once

#include <cuda_runtime_api.h>

#include "kernels/hopper/args.h"

#ifdef __cplusplus
extern "C" {
#endif

/* `form` counts RAP_TILE_FORMS. The maps must have been made for its rows. */
cudaError_t rap_launch_tiles(int form, const rap_tile_args *args, int multiprocessors,
                             cudaStream_t stream);

/* The maps must have been made for RAP_LINKED_ROWS. */
cudaError_t rap_launch_chain(const rap_chain_args *args, int multiprocessors, cudaStream_t stream);
cudaError_t rap_launch_dense(const rap_dense_args *args, int multiprocessors, cudaStream_t stream);

cudaError_t rap_launch_stem(const rap_stem_args *args, int multiprocessors, cudaStream_t stream);

#ifdef __cplusplus
}
#endif
