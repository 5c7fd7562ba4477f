/* Each output pixel is a weighted sum of input pixels: average pooling, resizing, padding and every
 * rearrangement. The gradient is the same kernel with the table transposed. */
#pragma once

#include "kernels/span.h"

typedef struct {
    int32_t pixel;
    float weight;
} rap_source;

RAP_INLINE rap_extent rap_sparse_extent(const rap_args *a)
{
    return rap_span_extent(&a->out[0]);
}

/* Output pixel p takes the rap_sources in[2] from index in[1][p] up to in[1][p + 1]. */
RAP_KERNEL void rap_sparse(const rap_args *a, int n, int y, int x, int i)
{
    const int32_t *start = (const int32_t *)a->in[1].data + (y * a->out[0].w + x);
    const rap_source *sources = (const rap_source *)a->in[2].data;
    float sum[RAP_SPAN], values[RAP_SPAN];
    RAP_EACH (k)
        sum[k] = 0.0F;
    for (int s = start[0]; s < start[1]; s++) {
        const float weight = sources[s].weight;
        rap_load(values, &a->in[0], rap_pixel(&a->in[0], n, 0, sources[s].pixel), i);
        RAP_EACH (k)
            sum[k] += weight * values[k];
    }
    rap_store(sum, &a->out[0], rap_pixel(&a->out[0], n, y, x), i);
}
