/* The instructions of sm_80 that kernels/attention.h uses, as the PTX ISA defines them. Lane l has
 * g = l / 4 and t = l % 4, and a word is a pair of bf16. tests/cuda/standin/ampere.h models each.
 */
#pragma once

#include "kernels/kernel.h"

/* Starts to copy 16 bytes to shared memory. */
RAP_KERNEL void rap_fetch(uint4 *to, const void *from)
{
    asm volatile(
        "cp.async.cg.shared.global [%0], [%1], 16;" ::"r"((unsigned)__cvta_generic_to_shared(to)),
        "l"(from)
        : "memory");
}

RAP_KERNEL void rap_await_fetches()
{
    asm volatile("cp.async.wait_all;" ::: "memory");
}

RAP_KERNEL float rap_power_of_2(float x)
{
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

/* Lanes 8m to 8m + 7 name the rows of matrix m. Word m gets rows 2t and 2t + 1 of its column g. */
RAP_KERNEL uint4 rap_load_transposed(const uint4 *row)
{
    uint4 v;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
                 : "r"((unsigned)__cvta_generic_to_shared(row))
                 : "memory");
    return v;
}

/* D += A B', of 16 x 16 and 8 x 16 numbers. `a` has (g, 2t), (g + 8, 2t), (g, 2t + 8) and (g + 8,
 * 2t + 8); `b0` and `b1` have (g, 2t) and (g, 2t + 8); `d` has (g, 2t) and (g + 8, 2t), each with
 * the next column. */
RAP_KERNEL void rap_multiply_add(float *d, uint4 a, unsigned b0, unsigned b1)
{
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32"
        " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));
}
