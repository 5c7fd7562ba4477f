/* The CUDA module's entry point. */
#include <stdio.h>
#include <stdlib.h>

#include "cuda/program.h"
#include "host/base/hash.h"

static void *allocate(rap_backend *backend, size_t size, rap_error *error)
{
    return rap_cuda_alloc((rap_cuda *)backend, size, error);
}

static bool write_device(rap_backend *backend, void *device, const void *host, size_t size,
                         rap_error *error)
{
    return rap_cuda_copy((rap_cuda *)backend, device, host, size, cudaMemcpyHostToDevice, error);
}

static bool read_device(rap_backend *backend, void *host, const void *device, size_t size,
                        rap_error *error)
{
    return rap_cuda_copy((rap_cuda *)backend, host, device, size, cudaMemcpyDeviceToHost, error);
}

static void close_cuda(rap_backend *backend)
{
    rap_cuda *cuda = (rap_cuda *)backend;
    cudaSetDevice(cuda->index);
    for (int i = 0; i < RAP_CUDA_LANES && cuda->lanes[i].stream; i++)
        cudaStreamSynchronize(cuda->lanes[i].stream);
    rap_cuda_destroy_programs(cuda);
    rap_cuda_close_lanes(cuda);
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
    cuda->cache_bytes = (size_t)properties.l2CacheSize;
    cuda->lane = cuda->lanes;
    cuda->base = rap_gpu_backend(&ops, properties.multiProcessorCount, properties.major);
    cuda->base.lanes = RAP_CUDA_LANES;
    cuda->base.needs_proof = true;
    cuda->base.has_fp8 = RAP_CUDA_FP8 && properties.major == 9;
    size_t available = 0, total = 0;
    if (!rap_cuda_open_lanes(cuda, error) ||
        !rap_cuda_ok(cudaMemGetInfo(&available, &total), "measure its memory", error)) {
        close_cuda(&cuda->base);
        return NULL;
    }
    cuda->base.memory = available / 2; /* the rest is for weights and for tuning */
    describe(cuda, &properties);
    return &cuda->base;
}
