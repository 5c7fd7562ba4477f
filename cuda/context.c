#include "cuda/context.h"

#include "cuda/launch.h"

bool rap_cuda_ok(cudaError_t status, const char *doing, rap_error *error)
{
    if (status == cudaSuccess)
        return true;
    cudaGetLastError(); /* or a later call would report it again */
    return rap_fail(error, RAP_SYSTEM, "CUDA cannot %s: %s", doing, cudaGetErrorString(status));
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
