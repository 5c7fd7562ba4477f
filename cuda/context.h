/* The state of one open GPU. Each lane has a stream, so that one's kernels fill the multiprocessors
 * that another's leave idle. */
#pragma once

#include <cublasLt.h>
#include <cuda_runtime_api.h>
#include <cudnn.h>

#include "host/base/backend.h"
#include "host/base/memory.h"

#define RAP_CUDA_WORKSPACE ((size_t)256 << 20)
#define RAP_CUDA_FP8 (CUDART_VERSION >= 12090) /* cuBLASLt has a scale for each row and column */

/* A lane's strands are its own stream, and more for the members of an ensemble. */
enum { RAP_RUNS_AHEAD = 32, RAP_CUDA_LANES = 2, RAP_CUDA_STRANDS = 5 };

typedef struct {
    cudaStream_t stream;
    cudnnHandle_t cudnn;
    cublasLtHandle_t cublas;
    void *workspace;
    rap_cursor *cursor;
    cudaEvent_t finished[RAP_RUNS_AHEAD]; /* of the latest runs */
    size_t runs;
    int images;       /* that matter, at the start of the micro-batch; INT_MAX between runs */
    int first, slice; /* the images among those that tiled kernels take; 0 and INT_MAX for all */
    bool ended_low;   /* its latest kernel went through its tensors from the end to the start */
} rap_cuda_lane;

typedef struct {
    rap_backend base;
    rap_pool pool;
    int index, multiprocessors;
    uint64_t signature; /* of the device and libraries, which stored plans depend on */
    size_t cache_bytes; /* of the L2 */
    rap_cuda_lane lanes[RAP_CUDA_LANES * RAP_CUDA_STRANDS]; /* and then their other strands */
    rap_cuda_lane *lane;                 /* that work goes to: the first, except within a run */
    cudnnBackendDescriptor_t properties; /* in place of a handle, to plan for an absent device */
    struct rap_cuda_block *blocks;
    struct rap_cuda_program *programs;
    struct rap_cuda_filter *filters;
    struct rap_cuda_choice *choices;
} rap_cuda;

/* How many of a micro-batch's `n` images our own kernels compute. An image's bits do not depend on
 * that; in a library they might, so it gets all. */
static inline int rap_cuda_images(const rap_cuda *cuda, int n)
{
    return (int)rap_min(cuda->lane->images, n);
}

/* The part of a micro-batch's tensor that a tiled kernel takes now. */
static inline rap_view rap_cuda_slice(const rap_cuda *cuda, rap_view view)
{
    const int first = cuda->lane->first;
    view.data = (char *)view.data + rap_pixel(&view, first, 0, 0) * rap_type_size(view.type);
    view.n = (int)rap_min(rap_cuda_images(cuda, view.n) - first, cuda->lane->slice);
    return view;
}

static inline rap_cuda_lane *rap_cuda_strand(rap_cuda_lane *lane, int strand)
{
    return lane + (ptrdiff_t)strand * RAP_CUDA_LANES;
}

bool rap_cuda_ok(cudaError_t status, const char *doing, rap_error *error);
bool rap_cuda_select(const rap_cuda *cuda, rap_error *error);

/* Close the lanes whether or not they opened. That also frees what rap_cuda_alloc() gave. */
bool rap_cuda_open_lanes(rap_cuda *cuda, rap_error *error);
bool rap_cuda_open_strands(rap_cuda *cuda, rap_error *error);
void rap_cuda_close_lanes(rap_cuda *cuda);

/* As rap_backend_ops says of memory and of copies. */
void *rap_cuda_alloc(rap_cuda *cuda, size_t size, rap_error *error);
bool rap_cuda_copy(const rap_cuda *cuda, void *to, const void *from, size_t size,
                   enum cudaMemcpyKind kind, rap_error *error);

bool rap_cuda_move_cursor(const rap_cuda_lane *lane, rap_cursor cursor, rap_error *error);

typedef bool rap_cuda_work(rap_cuda *cuda, const void *subject, rap_error *error);

/* A step, or linked ones. */
typedef struct {
    rap_cuda_work *enqueue;
    const void *subject;
    const rap_step *steps;
    int step_count;
    bool takes_slices; /* it heeds rap_cuda_slice() */
    /* For a schedule that overlaps. */
    int strand;
    size_t after[RAP_CUDA_STRANDS]; /* 1 + the task of that strand which it follows, or 0 */
    bool awaited;
} rap_cuda_task;

/* Records, without running it, what `enqueue` sends to the stream. It must have run once before,
 * since libraries load their kernels on first use. */
bool rap_cuda_capture(rap_cuda *cuda, rap_cuda_work *enqueue, const void *subject,
                      cudaGraphExec_t *graph, rap_error *error);

bool rap_cuda_kernel(rap_cuda *cuda, rap_step_kind kind, const rap_args *args, rap_error *error);
