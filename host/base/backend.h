/* What a device must do. A back end knows steps, and nothing of networks or attacks.
 *
 * Steps are compiled for one micro-batch. A device with several lanes runs that many
 * micro-batches side by side, each on its own copy of the tensors (rap_view.lane_bytes). */
#pragma once

#include "host/base/error.h"
#include "host/base/step.h"

/* With `reorders` and `tiles`, no two tensors of so many launches in a row share memory. */
enum { RAP_SLICED_LAUNCHES = 4 };

typedef struct rap_backend rap_backend;

typedef struct {
    /* Zeroed device memory, aligned to 256 bytes, that lives until close(). */
    void *(*alloc)(rap_backend *backend, size_t size, rap_error *error);
    /* Copies come after earlier runs, and are complete on return. */
    bool (*write)(rap_backend *backend, void *device, const void *host, size_t size,
                  rap_error *error);
    bool (*read)(rap_backend *backend, void *host, const void *device, size_t size,
                 rap_error *error);
    /* Whether a convolution of this kind can end with these pointwise parts. */
    bool (*supports)(rap_step_kind kind, unsigned parts);
    /* Returns a program that lives until close(), and will run on at most `lanes` lanes. */
    void *(*prepare)(rap_backend *backend, const rap_step *steps, size_t count, int lanes,
                     rap_error *error);
    /* May return before the program has finished. Of the last lane, only the first `last` images
     * matter. */
    bool (*run)(rap_backend *backend, void *program, int lanes, int last, rap_cursor cursor,
                rap_error *error);
    void (*close)(rap_backend *backend);
    /* Gives one of a program's kernels other params, for the runs that follow. */
    void (*amend)(void *program, int lanes, size_t step, const rap_params *params);
} rap_backend_ops;

struct rap_backend {
    const rap_backend_ops *ops;
    char device[320];     /* for the record: "cuda: NVIDIA H100 80GB HBM3" */
    char libraries[128];  /* "cuDNN 9.19.0, ..." */
    size_t memory;        /* bytes that tensors may take */
    size_t batch_pixels;  /* a micro-batch holds about this many input pixels */
    int lanes;            /* at most */
    int channel_multiple; /* that convolutions are fast with */
    bool has_bf16, has_int8, has_fp8;
    bool compact;  /* wants host/graph/compact.h; a convolution may then add to its own output */
    bool tiles;    /* wants host/graph/extend.h */
    bool reorders; /* wants memory in which members may overlap, and tiled launches take slices */
    bool attends;  /* has the RAP_STEP_ATTEND steps, for bf16 heads of RAP_HEAD_SIZE */
    /* If set, a device that can time its steps adds up their seconds here, outside and inside
     * models. */
    double *seconds;
    bool needs_proof; /* its results are checked against another device before they count */
};

/* The entry point of each back end. `index` picks among devices of its kind. */
typedef rap_backend *rap_backend_open(int index, rap_error *error);

/* A GPU's plain route can end any convolution with our pointwise kernel. */
static inline bool rap_gpu_supports(rap_step_kind kind, unsigned parts)
{
    (void)kind;
    return !(parts & RAP_PART_AFFINE);
}

/* What decides the steps that a GPU gets. On an H100's 132 multiprocessors, a micro-batch is 50
 * images of 299 pixels. */
static inline rap_backend rap_gpu_backend(const rap_backend_ops *ops, int multiprocessors,
                                          int major)
{
    return (rap_backend){.ops = ops,
                         .batch_pixels = (size_t)multiprocessors * 42000,
                         .channel_multiple = 8,
                         .has_bf16 = true,
                         .tiles = major == 9,
                         .reorders = true,
                         .attends = true};
}
