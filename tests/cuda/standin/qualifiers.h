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
#define __syncwarp() standin_shuffle(0, threadIdx.x % 32)
#define __stwb(address, value) (*(address) = (value))
#define __ldg(address) (*(address))

/* NOLINTBEGIN(bugprone-reserved-identifier) */
template <class T>
T __shfl_sync(unsigned /* members */, T value, unsigned lane, unsigned width = 32)
{
    const unsigned from = threadIdx.x % 32 / width * width + lane % width;
    return __builtin_bit_cast(T, standin_shuffle(__builtin_bit_cast(uint32_t, value), from));
}

inline void atomicAdd(unsigned long long *sum, unsigned long long value)
{
    __atomic_fetch_add(sum, value, __ATOMIC_RELAXED);
}

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned order)
{
    unsigned word = 0;
    for (unsigned i = 0; i < 4; i++)
        word |= (((uint64_t)high << 32 | low) >> 8 * (order >> 4 * i & 7) & 0xff) << 8 * i;
    return word;
}

/* Exact where it is used, with a factor of 0 or 1. The toolkit has it only for the device. */
inline __nv_bfloat162 __hfma2(const __nv_bfloat162 &a, const __nv_bfloat162 &b,
                              const __nv_bfloat162 &c)
{
    return __hadd2(__hmul2(a, b), c);
}

template <class T> T __shfl_xor_sync(unsigned members, T value, unsigned lane_mask)
{
    return __shfl_sync(members, value, threadIdx.x ^ lane_mask);
}
/* NOLINTEND(bugprone-reserved-identifier) */
