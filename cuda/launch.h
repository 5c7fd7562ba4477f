/* The launchers of kernels/. */
#pragma once

#include <cuda_runtime_api.h>

#include "host/base/step.h"

#ifdef __cplusplus
extern "C" {
#endif

/* x / value is x * factor >> shift, for any x under 2^31. */
typedef struct {
    unsigned value, factor, shift;
} rap_divisor;

typedef struct {
    rap_args args;
    unsigned n; /* the items */
    rap_divisor h, w, depth;
    rap_cursor cursor; /* for rap_cuda_set_cursor() */
} rap_launch_args;

cudaError_t rap_cuda_launch(rap_step_kind kind, const rap_args *args, cudaStream_t stream);

enum { RAP_COMPARED_BYTES = 256 };

/* Sets `differs` unless the memories are equal. Their size is a multiple of RAP_COMPARED_BYTES. */
cudaError_t rap_cuda_compare(void *a, void *b, size_t size, int *differs, cudaStream_t stream);

/* Writes the cursor from a kernel's argument. A copy from the host's memory might wait for the GPU.
 */
cudaError_t rap_cuda_set_cursor(rap_cursor *device, rap_cursor value, cudaStream_t stream);

#ifdef __cplusplus
}
#endif
