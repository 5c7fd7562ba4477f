#include "cuda/context.h"

#include <limits.h>
#include <stdio.h>

#include "cuda/launch.h"

struct rap_cuda_block {
    void *memory;
    struct rap_cuda_block *next;
};

bool rap_cuda_ok(cudaError_t status, const char *doing, rap_error *error)
{
    if (status == cudaSuccess)
        return true;
    cudaGetLastError(); /* or a later call would report it again */
    return rap_fail(error, RAP_SYSTEM, "CUDA cannot %s: %s", doing, cudaGetErrorString(status));
}

bool rap_cuda_select(const rap_cuda *cuda, rap_error *error)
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

void *rap_cuda_alloc(rap_cuda *cuda, size_t size, rap_error *error)
{
    char doing[64];
    snprintf(doing, sizeof doing, "allocate %.0f MB", (double)size / 1e6);
    struct rap_cuda_block *block = rap_pool_alloc(&cuda->pool, 1, sizeof *block, error);
    if (!block || !rap_cuda_select(cuda, error) ||
        !rap_cuda_ok(cudaMalloc(&block->memory, size), doing, error))
        return NULL;
    block->next = cuda->blocks;
    cuda->blocks = block;
    const bool ok =
        rap_cuda_ok(cudaMemsetAsync(block->memory, 0, size, cuda->lanes->stream), doing, error) &&
        finish(cuda, 1, error);
    return ok ? block->memory : NULL;
}

bool rap_cuda_copy(const rap_cuda *cuda, void *to, const void *from, size_t size,
                   enum cudaMemcpyKind kind, rap_error *error)
{
    return rap_cuda_select(cuda, error) && finish(cuda, RAP_CUDA_LANES, error) &&
           rap_cuda_ok(cudaMemcpyAsync(to, from, size, kind, cuda->lanes->stream), "copy", error) &&
           finish(cuda, 1, error);
}

/* Goes on where an earlier call failed. */
static bool open_stream(rap_cuda *cuda, rap_cuda_lane *lane, rap_error *error)
{
    if (lane->workspace)
        return true;
    lane->images = lane->slice = INT_MAX;
    if (!lane->stream &&
        !rap_cuda_ok(cudaStreamCreateWithFlags(&lane->stream, cudaStreamNonBlocking),
                     "create a stream", error))
        return false;
    cudnnStatus_t status = lane->cudnn ? CUDNN_STATUS_SUCCESS : cudnnCreate(&lane->cudnn);
    if (status == CUDNN_STATUS_SUCCESS)
        status = cudnnSetStream(lane->cudnn, lane->stream);
    if (status != CUDNN_STATUS_SUCCESS)
        return rap_fail(error, RAP_SYSTEM, "cuDNN cannot start: %s", cudnnGetErrorString(status));
    return (lane->cublas || cublasLtCreate(&lane->cublas) == CUBLAS_STATUS_SUCCESS ||
            rap_fail(error, RAP_SYSTEM, "cuBLASLt cannot start")) &&
           (lane->workspace = rap_cuda_alloc(cuda, RAP_CUDA_WORKSPACE, error));
}

bool rap_cuda_open_lanes(rap_cuda *cuda, rap_error *error)
{
    bool ok = rap_cuda_select(cuda, error);
    for (rap_cuda_lane *lane = cuda->lanes; ok && lane < cuda->lanes + RAP_CUDA_LANES; lane++) {
        ok = open_stream(cuda, lane, error) &&
             (lane->cursor = rap_cuda_alloc(cuda, sizeof *lane->cursor, error));
        /* A waiting host sleeps rather than spins. */
        for (int i = 0; ok && i < RAP_RUNS_AHEAD; i++)
            ok =
                rap_cuda_ok(cudaEventCreateWithFlags(
                                &lane->finished[i], cudaEventBlockingSync | cudaEventDisableTiming),
                            "create an event", error);
    }
    return ok;
}

bool rap_cuda_open_strands(rap_cuda *cuda, rap_error *error)
{
    for (size_t i = RAP_CUDA_LANES; i < RAP_COUNT(cuda->lanes); i++) {
        cuda->lanes[i].cursor = cuda->lanes[i % RAP_CUDA_LANES].cursor;
        if (!open_stream(cuda, &cuda->lanes[i], error))
            return false;
    }
    return true;
}

void rap_cuda_close_lanes(rap_cuda *cuda)
{
    for (; cuda->blocks; cuda->blocks = cuda->blocks->next)
        cudaFree(cuda->blocks->memory);
    for (rap_cuda_lane *lane = cuda->lanes; lane < cuda->lanes + RAP_COUNT(cuda->lanes); lane++) {
        for (int i = 0; i < RAP_RUNS_AHEAD && lane->finished[i]; i++)
            cudaEventDestroy(lane->finished[i]);
        if (lane->cublas)
            cublasLtDestroy(lane->cublas);
        if (lane->cudnn)
            cudnnDestroy(lane->cudnn);
        if (lane->stream)
            cudaStreamDestroy(lane->stream);
    }
}

bool rap_cuda_move_cursor(const rap_cuda_lane *lane, rap_cursor cursor, rap_error *error)
{
    return rap_cuda_ok(rap_cuda_set_cursor(lane->cursor, cursor, lane->stream), "launch a kernel",
                       error);
}

bool rap_cuda_capture(rap_cuda *cuda, rap_cuda_work *enqueue, const void *subject,
                      cudaGraphExec_t *graph, rap_error *error)
{
    const char *const doing = "capture a graph";
    if (!rap_cuda_ok(cudaStreamBeginCapture(cuda->lane->stream, cudaStreamCaptureModeThreadLocal),
                     doing, error))
        return false;
    const bool enqueued = enqueue(cuda, subject, error);
    cudaGraph_t recording = NULL;
    rap_error later;
    const bool ok = rap_cuda_ok(cudaStreamEndCapture(cuda->lane->stream, &recording), doing,
                                enqueued ? error : &later) &&
                    enqueued &&
                    rap_cuda_ok(cudaGraphInstantiate(graph, recording, 0), doing, error);
    if (recording)
        cudaGraphDestroy(recording);
    return ok;
}

bool rap_cuda_kernel(rap_cuda *cuda, rap_step_kind kind, const rap_args *args, rap_error *error)
{
    rap_args bound = *args;
    cuda->lane->ended_low = false;
    bound.cursor = cuda->lane->cursor;
    return rap_cuda_ok(rap_cuda_launch(kind, &bound, cuda->lane->stream), "launch a kernel", error);
}
