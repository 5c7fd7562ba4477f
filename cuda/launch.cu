/* Wraps each body of kernels/ in a __global__ kernel. They all take one rap_launch_args. */
#define RAP_GPU

#include "cuda/launch.h"

#include "cuda/usual.h"
#include "kernels/all.h"

static rap_divisor divisor_of(int value)
{
    unsigned shift = 31;
    while (1ULL << (shift - 31) < (unsigned)value)
        shift++;
    return {(unsigned)value, (unsigned)(((1ULL << shift) + value - 1) / value), shift};
}

/* Divides in place, and returns the remainder. */
RAP_KERNEL int take(unsigned *x, rap_divisor by)
{
    const unsigned whole = *x;
    *x = (unsigned)((uint64_t)whole * by.factor >> by.shift);
    return (int)(whole - *x * by.value);
}

/* Threads that follow each other take items that follow each other, so accesses coalesce. The
 * engine keeps tensors under 2^31 elements. */
#define DEFINE_KERNEL(NAME, name, runner)                                                          \
    template <bool USUAL>                                                                          \
    static __global__ void __launch_bounds__(RAP_BLOCK_THREADS)                                    \
        name##_kernel(const __grid_constant__ rap_launch_args launch)                              \
    {                                                                                              \
        unsigned n = ITEM_OF_##runner;                                                             \
        const int i = take(&n, launch.depth), x = take(&n, launch.w), y = take(&n, launch.h);      \
        const rap_args usual = rap_usual_args<RAP_STEP_##NAME>(launch.args);                       \
        if (n < launch.n)                                                                          \
            rap_##name(USUAL ? &usual : &launch.args, (int)n, y, x, i);                            \
    }
#define ITEM_OF_THREAD (blockIdx.x * RAP_BLOCK_THREADS + threadIdx.x)
#define ITEM_OF_TEAM blockIdx.x
RAP_KERNELS(DEFINE_KERNEL)

static __global__ void cursor_kernel(const __grid_constant__ rap_launch_args launch)
{
    *(rap_cursor *)launch.args.out[0].data = launch.cursor;
}

static cudaError_t start(void (*kernel)(rap_launch_args), size_t blocks, unsigned threads,
                         rap_launch_args *launch, cudaStream_t stream)
{
    void *arguments[] = {launch};
    return cudaLaunchKernel((const void *)kernel, dim3((unsigned)blocks), dim3(threads), arguments,
                            0, stream);
}

static cudaError_t start_items(void (*kernel)(rap_launch_args), rap_extent extent, size_t per_block,
                               const rap_args *args, cudaStream_t stream)
{
    rap_launch_args launch = {
        *args, (unsigned)extent.n, divisor_of(extent.h), divisor_of(extent.w), divisor_of(extent.depth),
        {}};
    const size_t items = (size_t)extent.n * extent.h * extent.w * extent.depth;
    return start(kernel, (items + per_block - 1) / per_block, RAP_BLOCK_THREADS, &launch, stream);
}

cudaError_t rap_cuda_launch(rap_step_kind kind, const rap_args *args, cudaStream_t stream)
{
    enum { PER_BLOCK_THREAD = RAP_BLOCK_THREADS, PER_BLOCK_TEAM = 1 };
#define START(NAME, name, runner)                                                                  \
    case RAP_STEP_##NAME:                                                                          \
        return start_items(rap_args_are_usual<RAP_STEP_##NAME>(*args) ? name##_kernel<rap_usual_of(RAP_STEP_##NAME).known> : name##_kernel<false>, rap_##name##_extent(args), PER_BLOCK_##runner, args,     \
                           stream);
    switch (kind) {
        RAP_KERNELS(START)
    default:
        return cudaErrorInvalidValue;
    }
}

cudaError_t rap_cuda_set_cursor(rap_cursor *device, rap_cursor value, cudaStream_t stream)
{
    rap_launch_args launch = {};
    launch.args.out[0] = rap_view{device, 1, 1, 1, 4, 4, RAP_I32, 0};
    launch.cursor = value;
    return start(cursor_kernel, 1, 1, &launch, stream);
}
