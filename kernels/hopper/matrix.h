/* How the tensor cores are told where a matrix of 16 bf16 columns lies in shared memory. Adding 1
 * to such a description moves it on by 16 bytes. */
#pragma once

#include "kernels/kernel.h"

/* Rows of 128 bytes whose pieces of 16 are swizzled, as the copy engine writes them. */
RAP_KERNEL uint64_t rap_swizzled_matrix(unsigned address)
{
    return (address & 0x3ffff) / 16 | 1ULL << 16 | (1024ULL / 16) << 32 | 1ULL << 62;
}

/* Planes that hold one piece of each row. It may start at any row. */
RAP_KERNEL uint64_t rap_planar_matrix(unsigned address, unsigned plane_bytes)
{
    return (address & 0x3ffff) / 16 | (uint64_t)plane_bytes / 16 << 16 | (128ULL / 16) << 32;
}
