/* Lets a .cu file compile for the CPU. */
#pragma once

#include <cuda_bf16.h>

#include "tests/cuda/standin/standin.h"

#undef __global__
#undef __shared__
#undef __launch_bounds__
#undef __grid_constant__
#define __global__
#define __shared__ static
#define __launch_bounds__(...)
#define __grid_constant__
#define threadIdx standin_thread
#define blockIdx standin_block
#define gridDim standin_grid
#define __syncthreads standin_barrier
#define __shfl_xor_sync(members, value, lane_mask) standin_shuffle(value, lane_mask)
#define __syncwarp() standin_shuffle(0.0F, 0)
#define __shfl_sync(members, value, lane) (value) /* only used where a warp agrees */
