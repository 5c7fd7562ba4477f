/* A team computes one item together: a thread block on a GPU, and a single thread on a CPU. */
#pragma once

#include "kernels/kernel.h"

enum { RAP_BLOCK_THREADS = 256, RAP_WARP = 32 };

#ifdef RAP_GPU

#define RAP_SHARED __shared__
#define RAP_TEAM_FOR(i, count) for (int i = (int)threadIdx.x; i < (count); i += RAP_BLOCK_THREADS)
#define RAP_TEAM_MAP RAP_TEAM_FOR

RAP_KERNEL void rap_team_sync(void)
{
    __syncthreads();
}

/* Gives every thread the sum or the maximum of the team's values. */
RAP_KERNEL float rap_team_reduce(float value, bool maximum)
{
    __shared__ float warps[RAP_BLOCK_THREADS / RAP_WARP];
    for (int distance = RAP_WARP / 2; distance > 0; distance /= 2) {
        const float other = __shfl_xor_sync(0xffffffffU, value, distance);
        value = maximum ? fmaxf(value, other) : value + other;
    }
    if (threadIdx.x % RAP_WARP == 0)
        warps[threadIdx.x / RAP_WARP] = value;
    __syncthreads();
    value = warps[0];
    for (int w = 1; w < RAP_BLOCK_THREADS / RAP_WARP; w++)
        value = maximum ? fmaxf(value, warps[w]) : value + warps[w];
    __syncthreads(); /* the next reduction overwrites `warps` */
    return value;
}

#else

#define RAP_SHARED
#define RAP_TEAM_FOR(i, count) for (int i = 0; i < (count); i++)
/* The same, where no turn depends on another. */
#define RAP_TEAM_MAP(i, count) RAP_VECTOR RAP_TEAM_FOR (i, count)

RAP_KERNEL void rap_team_sync(void)
{
}

RAP_KERNEL float rap_team_reduce(float value, bool maximum)
{
    (void)maximum;
    return value;
}

#endif
