/* The CUDA module's entry point, and the GPU's memory. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "cuda/program.h"
#include "host/base/hash.h"

struct rap_cuda_block {
    void *memory;
    struct rap_cuda_block *next;
};

static bool select_device(const rap_cuda *cuda, rap_error *error)
{
    return rap_cuda_ok(cudaSetDevice(cuda->index), "select the GPU", error);
}

static bool finish(const rap_cuda *cuda, int lanes, rap_error *error)
{
    bool ok = true;
    for (int i = 0; ok && i < lanes; i++)
        ok = rap_cuda_ok(cudaStreamSynchronize(cuda->lanes[i].stream), "finish its work", error);
    return ok;
}

static void *allocate(rap_backend *backend, size_t size, rap_error *error)
{
    rap_cuda *cuda = (rap_cuda *)backend;
    char doing[64];
    snprintf(doing, sizeof doing, "allocate %.0f MB", (double)size / 1e6);
    struct rap_cuda_block *block = rap_pool_alloc(&cuda->pool, 1, sizeof *block, error);
    if (!block || !select_device(cuda, error) ||
        !rap_cuda_ok(cudaMalloc(&block->memory, size), doing, error))
        return NULL;
    block->next = cuda->blocks;
    cuda->blocks = block;
    return rap_cuda_ok(cudaMemsetAsync(block->memory, 0, size, cuda->lanes->stream), doing,
                       error) &&
                   finish(cuda, 1, error)
               ? block->memory
               : NULL;
}

static bool copy(rap_backend *backend, void *to, const void *from, size_t size,
                 enum cudaMemcpyKind kind, rap_error *error)
{
    const rap_cuda *cuda = (const rap_cuda *)backend;
    return select_device(cuda, error) && finish(cuda, backend->lanes, error) &&
           rap_cuda_ok(cudaMemcpyAsync(to, from, size, kind, cuda->lane->stream), "copy", error) &&
           finish(cuda, 1, error);
}

static bool write_device(rap_backend *backend, void *device, const void *host, size_t size,
                         rap_error *error)
{
    return copy(backend, device, host, size, cudaMemcpyHostToDevice, error);
}

static bool read_device(rap_backend *backend, void *host, const void *device, size_t size,
                        rap_error *error)
{
    return copy(backend, host, device, size, cudaMemcpyDeviceToHost, error);
}

static void close_lane(const rap_cuda_lane *lane)
{
    for (int i = 0; i < RAP_RUNS_AHEAD && lane->finished[i]; i++)
        cudaEventDestroy(lane->finished[i]);
    if (lane->cublas)
        cublasLtDestroy(lane->cublas);
    if (lane->cudnn)
        cudnnDestroy(lane->cudnn);
    if (lane->stream)
        cudaStreamDestroy(lane->stream);
}

static void close_cuda(rap_backend *backend)
{
    rap_cuda *cuda = (rap_cuda *)backend;
    cudaSetDevice(cuda->index);
    for (int i = 0; i < RAP_CUDA_LANES && cuda->lanes[i].stream; i++)
        cudaStreamSynchronize(cuda->lanes[i].stream);
    rap_cuda_destroy_programs(cuda);
    for (; cuda->blocks; cuda->blocks = cuda->blocks->next)
        cudaFree(cuda->blocks->memory);
    for (int i = 0; i < RAP_CUDA_LANES; i++)
        close_lane(&cuda->lanes[i]);
    rap_pool_free(&cuda->pool);
    free(cuda);
}

/* Having no GPU to use is RAP_INPUT, which lets the device "auto" go on to the CPU. */
static bool find_device(int index, struct cudaDeviceProp *properties, rap_error *error)
{
    int count = 0;
    const cudaError_t status = cudaGetDeviceCount(&count);
    int driver = 0;
    cudaDriverGetVersion(&driver);
    if (status == cudaErrorNoDevice || status == cudaErrorStubLibrary ||
        (status != cudaSuccess && driver == 0))
        return rap_fail(error, RAP_INPUT, "there is no CUDA GPU, or no driver for one");
    if (!rap_cuda_ok(status, "start", error))
        return false;
    if (index >= count)
        return rap_fail(error, RAP_INPUT, "there is no cuda:%d; visible GPUs: %d", index, count);
    return rap_cuda_ok(cudaGetDeviceProperties(properties, index), "describe the GPU", error) &&
           (properties->major >= 8 ||
            rap_fail(error, RAP_SYSTEM, "%s is sm_%d%d, and rap needs sm_80 or newer",
                     properties->name, properties->major, properties->minor));
}

static bool open_lane(rap_cuda *cuda, rap_cuda_lane *lane, rap_error *error)
{
    lane->images = INT_MAX;
    if (!select_device(cuda, error) ||
        !rap_cuda_ok(cudaStreamCreateWithFlags(&lane->stream, cudaStreamNonBlocking),
                     "create a stream", error))
        return false;
    /* A waiting host sleeps rather than spins. */
    for (int i = 0; i < RAP_RUNS_AHEAD; i++)
        if (!rap_cuda_ok(cudaEventCreateWithFlags(&lane->finished[i],
                                                  cudaEventBlockingSync | cudaEventDisableTiming),
                         "create an event", error))
            return false;
    cudnnStatus_t status = cudnnCreate(&lane->cudnn);
    if (status == CUDNN_STATUS_SUCCESS)
        status = cudnnSetStream(lane->cudnn, lane->stream);
    if (status != CUDNN_STATUS_SUCCESS)
        return rap_fail(error, RAP_SYSTEM, "cuDNN cannot start: %s", cudnnGetErrorString(status));
    return (cublasLtCreate(&lane->cublas) == CUBLAS_STATUS_SUCCESS ||
            rap_fail(error, RAP_SYSTEM, "cuBLASLt cannot start")) &&
           (lane->workspace = allocate(&cuda->base, RAP_CUDA_WORKSPACE, error)) &&
           (lane->cursor = allocate(&cuda->base, sizeof *lane->cursor, error));
}

static void describe(rap_cuda *cuda, const struct cudaDeviceProp *properties)
{
    rap_backend *backend = &cuda->base;
    const size_t dnn = cudnnGetVersion(), blas = cublasLtGetVersion();
    snprintf(backend->device, sizeof backend->device, "cuda: %s, %d SMs", properties->name,
             properties->multiProcessorCount);
    snprintf(backend->libraries, sizeof backend->libraries,
             "CUDA %d.%d, cuDNN %zu.%zu.%zu, cuBLASLt %zu.%zu.%zu", CUDART_VERSION / 1000,
             CUDART_VERSION % 1000 / 10, dnn / 10000, dnn / 100 % 100, dnn % 100, blas / 10000,
             blas / 100 % 100, blas % 100);
    cuda->signature = rap_hash(rap_hash_text(RAP_VERSION), backend->device, sizeof backend->device);
    cuda->signature = rap_hash(cuda->signature, backend->libraries, sizeof backend->libraries);
}

RAP_API rap_backend_open rap_cuda_open;
RAP_API int rap_cuda_count(void);

int rap_cuda_count(void)
{
    int count = 0;
    return cudaGetDeviceCount(&count) == cudaSuccess ? count : 0;
}

rap_backend *rap_cuda_open(int index, rap_error *error)
{
    static const rap_backend_ops ops = {allocate,         write_device,     read_device,
                                        rap_gpu_supports, rap_cuda_prepare, rap_cuda_run,
                                        close_cuda,       rap_cuda_amend};
    struct cudaDeviceProp properties;
    rap_cuda *cuda =
        find_device(index, &properties, error) ? rap_alloc(1, sizeof *cuda, error) : NULL;
    if (!cuda)
        return NULL;
    cuda->index = index;
    cuda->multiprocessors = properties.multiProcessorCount;
    cuda->lane = cuda->lanes;
    cuda->base = rap_gpu_backend(&ops, properties.multiProcessorCount, properties.major);
    cuda->base.lanes = RAP_CUDA_LANES;
    cuda->base.needs_proof = true;
    cuda->base.has_fp8 = RAP_CUDA_FP8 && properties.major == 9;
    size_t available = 0, total = 0;
    bool ok = true;
    for (int i = 0; ok && i < cuda->base.lanes; i++)
        ok = open_lane(cuda, &cuda->lanes[i], error);
    if (!ok || !rap_cuda_ok(cudaMemGetInfo(&available, &total), "measure its memory", error)) {
        close_cuda(&cuda->base);
        return NULL;
    }
    cuda->base.memory = available / 2; /* the rest is for weights and for tuning */
    describe(cuda, &properties);
    return &cuda->base;
}
