/* The instructions of sm_90a that this folder uses, as the PTX ISA defines them. Addresses in
 * shared memory are 32-bit numbers. tests/cuda/standin/hopper.h models each on the CPU. */
#pragma once

#include <cuda.h>

#include "kernels/kernel.h"

RAP_KERNEL unsigned rap_shared_base()
{
    extern __shared__ char memory[];
    return (unsigned)__cvta_generic_to_shared(memory);
}

RAP_KERNEL void *rap_shared(unsigned address)
{
    return __cvta_shared_to_generic(address);
}

/* Orders this thread's accesses to shared memory before later ones by the copy engine or the tensor
 * cores. */
RAP_KERNEL void rap_fence_engines()
{
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/* A barrier's phase ends when `arrivals` threads and all the expected bytes have arrived. */
RAP_KERNEL void rap_barrier_init(unsigned barrier, unsigned arrivals)
{
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals)
                 : "memory");
}

RAP_KERNEL void rap_barrier_arrive(unsigned barrier)
{
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

/* Also arrives. */
RAP_KERNEL void rap_barrier_expect(unsigned barrier, unsigned bytes)
{
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
                 : "memory");
}

/* Returns once the phase in progress has another parity than this. The first has parity 0. */
RAP_KERNEL void rap_barrier_wait(unsigned barrier, unsigned parity)
{
    asm volatile("{\n"
                 ".reg .pred over;\n"
                 "again: mbarrier.try_wait.parity.shared::cta.b64 over, [%0], %1;\n"
                 "@!over bra again;\n"
                 "}" ::"r"(barrier),
                 "r"(parity)
                 : "memory");
}

RAP_KERNEL void rap_copy_bytes(unsigned to, const void *from, unsigned bytes, unsigned barrier)
{
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1], %2, [%3];" ::"r"(to),
                 "l"(from), "r"(bytes), "r"(barrier)
                 : "memory");
}

/* Walks the map's box from (n, y, x), and copies the pixel at an offset from each stop. */
RAP_KERNEL void rap_copy_pixels(unsigned to, const CUtensorMap *map, int n, int y, int x,
                                int channel, uint16_t down, uint16_t across, unsigned barrier)
{
    asm volatile(
        "cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
        " [%0], [%1, {%2, %3, %4, %5}], [%6], {%7, %8};" ::"r"(to),
        "l"(map), "r"(channel), "r"(x), "r"(y), "r"(n), "r"(barrier), "h"(across), "h"(down)
        : "memory");
}

/* A warp group gives registers up, or waits for those that others have given up. */
template <int COUNT> RAP_KERNEL void rap_shrink_registers()
{
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(COUNT));
}

template <int COUNT> RAP_KERNEL void rap_grow_registers()
{
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(COUNT));
}

/* Products run in the background, in batches that these two calls enclose. */
RAP_KERNEL void rap_products_begin()
{
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

RAP_KERNEL void rap_products_end()
{
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int UNFINISHED> RAP_KERNEL void rap_products_wait()
{
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(UNFINISHED) : "memory");
}

/* Keeps the compiler from moving a use of a sum across the calls above. */
template <int SUMS> RAP_KERNEL void rap_pin(float (&sums)[SUMS])
{
    RAP_TIMES (i, SUMS)
        asm volatile("" : "+f"(sums[i])::"memory");
}

#define RAP_SUMS_4(i) "+f"(d[i]), "+f"(d[(i) + 1]), "+f"(d[(i) + 2]), "+f"(d[(i) + 3])
#define RAP_SUMS_16(i) RAP_SUMS_4(i), RAP_SUMS_4((i) + 4), RAP_SUMS_4((i) + 8), RAP_SUMS_4((i) + 12)
#define RAP_SUMS_32(i) RAP_SUMS_16(i), RAP_SUMS_16((i) + 16)
#define RAP_TEN(t)                                                                                 \
    "%" #t "0, %" #t "1, %" #t "2, %" #t "3, %" #t "4, %" #t "5, %" #t "6, %" #t "7, %" #t         \
    "8, %" #t "9, "
#define RAP_THIRTY(a, b, c) RAP_TEN(a) RAP_TEN(b) RAP_TEN(c)
#define RAP_PRODUCT(n)                                                                             \
    "wgmma.mma_async.sync.aligned.m64n" #n "k16.f32.bf16.bf16 {" RAP_THIRTY(, 1, 2)
#define RAP_PRODUCT_64 RAP_PRODUCT(64) "%30, %31}, "
#define RAP_PRODUCT_128 RAP_PRODUCT(128) RAP_THIRTY(3, 4, 5) "%60, %61, %62, %63}, "
#define RAP_NINETY RAP_THIRTY(3, 4, 5) RAP_THIRTY(6, 7, 8) RAP_THIRTY(9, 10, 11)
#define RAP_PRODUCT_256                                                                            \
    RAP_PRODUCT(256) RAP_NINETY "%120, %121, %122, %123, %124, %125, %126, %127}, "
#define RAP_SUMS_64(i) RAP_SUMS_32(i), RAP_SUMS_32((i) + 32)

/* A warp group adds A B' to its sums, for 64 rows at `a` and 2 x SUMS rows at `b`, of 16 bf16 each.
 * Lane l of warp w has in d[4j + 2h + e] the row 16w + 8h + l / 4 and the column 8j + 2(l % 4) + e.
 */
template <int SUMS> RAP_KERNEL void rap_multiply(float (&d)[SUMS], uint64_t a, uint64_t b)
{
    if constexpr (SUMS == 32)
        asm volatile(RAP_PRODUCT_64 "%32, %33, 1, 1, 1, 0, 0;" : RAP_SUMS_32(0) : "l"(a), "l"(b));
    else if constexpr (SUMS == 64)
        asm volatile(RAP_PRODUCT_128 "%64, %65, 1, 1, 1, 0, 0;" : RAP_SUMS_64(0) : "l"(a), "l"(b));
    else
        asm volatile(RAP_PRODUCT_256 "%128, %129, 1, 1, 1, 0, 0;"
                     : RAP_SUMS_64(0), RAP_SUMS_64(64)
                     : "l"(a), "l"(b));
}

/* The same with each warp's 16 rows of A in registers, laid out as in kernels/ampere.h. */
template <int SUMS> RAP_KERNEL void rap_multiply(float (&d)[SUMS], uint4 a, uint64_t b)
{
#define RAP_FACTORS "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "l"(b)
    if constexpr (SUMS == 32)
        asm volatile(RAP_PRODUCT_64 "{%32, %33, %34, %35}, %36, 1, 1, 1, 0;"
                     : RAP_SUMS_32(0)
                     : RAP_FACTORS);
    else if constexpr (SUMS == 64)
        asm volatile(RAP_PRODUCT_128 "{%64, %65, %66, %67}, %68, 1, 1, 1, 0;"
                     : RAP_SUMS_64(0)
                     : RAP_FACTORS);
    else
        asm volatile(RAP_PRODUCT_256 "{%128, %129, %130, %131}, %132, 1, 1, 1, 0;"
                     : RAP_SUMS_64(0), RAP_SUMS_64(64)
                     : RAP_FACTORS);
}

/* Launches a kernel whose shared memory starts at rap_shared_base(). */
template <class Args>
static cudaError_t rap_start(void (*kernel)(Args), int blocks, int threads, int shared_bytes,
                             const Args &args, cudaStream_t stream)
{
    void *arguments[] = {(void *)&args};
    const cudaError_t status =
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes);
    return status != cudaSuccess ? status
                                 : cudaLaunchKernel(kernel, dim3(blocks), dim3(threads), arguments,
                                                    shared_bytes, stream);
}
