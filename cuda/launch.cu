/* Wraps each body of kernels/ in a __global__ kernel. They all take one rap_launch_args. */
#define RAP_GPU

#include "cuda/launch.h"

#include "kernels/all.h"
#include "kernels/attention.h"
#include "kernels/usual.h"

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

/* Variant 0 of a kernel takes any arguments. */
#define USUAL_ROW(NAME, name, ...) {RAP_STEP_##NAME, {__VA_ARGS__}},
static constexpr struct {
    rap_step_kind kind;
    rap_usual usual;
} variants[] = {{RAP_STEP_VIEW, {"......", "..", 0}}, RAP_USUALS(USUAL_ROW)};

/* The index of the kernel's first (0) or second (1) usual row, or 0. */
static constexpr int variant_of(rap_step_kind kind, int which)
{
    for (size_t i = 0; i < sizeof variants / sizeof *variants; i++)
        if (variants[i].kind == kind && which-- == 0)
            return (int)i;
    return 0;
}

/* The threads that run one item. */
enum { SIZE_OF_THREAD = 1, SIZE_OF_WARP = RAP_WARP, SIZE_OF_TEAM = RAP_BLOCK_THREADS };

/* Threads that follow each other take items that follow each other, so accesses coalesce. The
 * engine keeps tensors under 2^31 elements. */
#define DEFINE_KERNEL(NAME, name, runner)                                                          \
    template <int VARIANT>                                                                         \
    static __global__ void __launch_bounds__(RAP_BLOCK_THREADS)                                    \
        name##_kernel(const __grid_constant__ rap_launch_args launch)                              \
    {                                                                                              \
        unsigned n =                                                                               \
            blockIdx.x * (RAP_BLOCK_THREADS / SIZE_OF_##runner) + threadIdx.x / SIZE_OF_##runner;  \
        const int i = take(&n, launch.depth), x = take(&n, launch.w), y = take(&n, launch.h);      \
        constexpr rap_usual row = variants[VARIANT].usual;                                         \
        const rap_args usual = rap_usual_args(launch.args, row);                                   \
        if (n < launch.n)                                                                          \
            rap_##name(VARIANT == 0 ? &launch.args : &usual, (int)n, y, x, i);                     \
    }
RAP_KERNELS(DEFINE_KERNEL)

template <rap_step_kind KIND>
static __global__ void __launch_bounds__(RAP_ATTEND_THREADS, KIND == RAP_STEP_ATTEND_KEYS ? 3 : 4)
    attend_kernel(const __grid_constant__ rap_launch_args launch)
{
    unsigned n = blockIdx.x;
    const int x = take(&n, launch.w), head = take(&n, launch.h);
    rap_attend<KIND>(&launch.args, (int)n, head, x);
}

static __global__ void cursor_kernel(const __grid_constant__ rap_launch_args launch)
{
    *(rap_cursor *)launch.args.out[0].data = launch.cursor;
}

/* Each thread takes one word in every `n`, so accesses coalesce. */
static __global__ void compare_kernel(const __grid_constant__ rap_launch_args launch)
{
    const size_t first = (size_t)blockIdx.x * RAP_BLOCK_THREADS + threadIdx.x;
    const uint64_t *a = (const uint64_t *)launch.args.in[0].data,
                   *b = (const uint64_t *)launch.args.in[1].data;
    bool same = true;
    for (size_t k = 0; first < launch.n && k < RAP_COMPARED_BYTES / sizeof *a; k++)
        same = same && a[first + k * launch.n] == b[first + k * launch.n];
    if (!same)
        *(int *)launch.args.out[0].data = 1;
}

static cudaError_t start(void (*kernel)(rap_launch_args), size_t blocks, unsigned threads,
                         rap_launch_args *launch, cudaStream_t stream)
{
    void *arguments[] = {launch};
    return cudaLaunchKernel((const void *)kernel, dim3((unsigned)blocks), dim3(threads), arguments,
                            0, stream);
}

static cudaError_t start_items(void (*kernel)(rap_launch_args), rap_extent extent, unsigned threads,
                               size_t threads_each, const rap_args *args, cudaStream_t stream)
{
    rap_launch_args launch = {*args,
                              (unsigned)extent.n,
                              divisor_of(extent.h),
                              divisor_of(extent.w),
                              divisor_of(extent.depth),
                              {}};
    const size_t items = (size_t)extent.n * extent.h * extent.w * extent.depth;
    return start(kernel, (items * threads_each + threads - 1) / threads, threads, &launch, stream);
}

cudaError_t rap_cuda_launch(rap_step_kind kind, const rap_args *args, cudaStream_t stream)
{
#define VARIANT(NAME, name, which)                                                                 \
    rap_args_are_usual(args, variants[variant_of(RAP_STEP_##NAME, which)].usual)                   \
        ? name##_kernel<variant_of(RAP_STEP_##NAME, which)>
#define START(NAME, name, runner)                                                                  \
    case RAP_STEP_##NAME:                                                                          \
        return start_items(VARIANT(NAME, name, 0) : VARIANT(NAME, name, 1) : name##_kernel<0>,     \
                           rap_##name##_extent(args), RAP_BLOCK_THREADS, SIZE_OF_##runner, args,   \
                           stream);
#define START_ATTENDING(KIND)                                                                      \
    case KIND:                                                                                     \
        return start_items(attend_kernel<KIND>, rap_attend_extent(args), RAP_ATTEND_THREADS,       \
                           RAP_ATTEND_THREADS, args, stream);
    switch (kind) {
        RAP_KERNELS(START)
        START_ATTENDING(RAP_STEP_ATTEND)
        START_ATTENDING(RAP_STEP_ATTEND_QUERIES)
        START_ATTENDING(RAP_STEP_ATTEND_KEYS)
    default:
        return cudaErrorInvalidValue;
    }
}

cudaError_t rap_cuda_compare(void *a, void *b, size_t size, int *differs, cudaStream_t stream)
{
    rap_launch_args launch = {};
    launch.n = (unsigned)(size / RAP_COMPARED_BYTES);
    launch.args.in[0] = launch.args.in[1] =
        rap_view{a, 1, 1, (int)launch.n, RAP_COMPARED_BYTES, RAP_COMPARED_BYTES, RAP_U8, 0};
    launch.args.in[1].data = b;
    launch.args.out[0] = rap_view{differs, 1, 1, 1, 1, 1, RAP_I32, 0};
    return start(compare_kernel, (launch.n + RAP_BLOCK_THREADS - 1) / RAP_BLOCK_THREADS,
                 RAP_BLOCK_THREADS, &launch, stream);
}

cudaError_t rap_cuda_set_cursor(rap_cursor *device, rap_cursor value, cudaStream_t stream)
{
    rap_launch_args launch = {};
    launch.args.out[0] = rap_view{device, 1, 1, 1, 8, 8, RAP_I32, 0};
    launch.cursor = value;
    return start(cursor_kernel, 1, 1, &launch, stream);
}
