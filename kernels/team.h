/* Threads that compute one item together. On a GPU a team is a thread block and a row's threads are
 * a warp. On a CPU both are a single thread. */
#pragma once

#include "kernels/kernel.h"

enum { RAP_BLOCK_THREADS = 256, RAP_WARP = 32 };

#ifdef RAP_GPU

#define RAP_SHARED __shared__
#define RAP_TEAM_FOR(i, count) for (int i = (int)threadIdx.x; i < (count); i += RAP_BLOCK_THREADS)
#define RAP_ROW_FOR(i, count)                                                                      \
    RAP_UNROLL for (int i = (int)(threadIdx.x % RAP_WARP); i < (count); i += RAP_WARP)

RAP_KERNEL void rap_team_sync(void)
{
    __syncthreads();
}

/* Gives every thread the sum or the maximum of the row's values. */
RAP_KERNEL float rap_row_reduce(float value, bool maximum)
{
    for (int distance = RAP_WARP / 2; distance > 0; distance /= 2) {
        const float other = __shfl_xor_sync(0xffffffffU, value, distance);
        value = maximum ? fmaxf(value, other) : value + other;
    }
    return value;
}

#else

#define RAP_SHARED
#define RAP_TEAM_FOR(i, count) RAP_VECTOR for (int i = 0; i < (count); i++)
#define RAP_ROW_FOR(i, count) for (int i = 0; i < (count); i++)

RAP_KERNEL void rap_team_sync(void)
{
}

RAP_KERNEL float rap_row_reduce(float value, bool maximum)
{
    (void)maximum;
    return value;
}

#endif
