/* The kernels' own source, compiled for the CPU. */
#include "tests/cuda/standin/standin.h"

#undef __global__
#undef __shared__
#undef __launch_bounds__
#undef __grid_constant__
#define __global__
#define __shared__ static
#define __launch_bounds__(threads)
#define __grid_constant__
#define threadIdx standin_thread
#define blockIdx standin_block
#define __syncthreads standin_barrier
#define __shfl_xor_sync(members, value, lane_mask) standin_shuffle(value, lane_mask)

#include "cuda/launch.cu"
