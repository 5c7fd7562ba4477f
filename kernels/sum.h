/* Norms and sums of whole images. */
#pragma once

#include "kernels/span.h"

/* A GPU wants many threads, and a CPU whole vectors. */
#ifdef RAP_GPU
enum { RAP_SUM_WIDTH = 1 };
#else
enum { RAP_SUM_WIDTH = RAP_SPAN };
#endif
enum { RAP_SUM_TERMS = 128 };

RAP_INLINE rap_extent rap_sum_extent(const rap_args *a)
{
    return rap_extent_of(a->out[0].n, 1, 1, rap_ceil_div(a->out[0].c, RAP_SUM_WIDTH));
}

/* `type` and, if it is the whole width, `count` are constants at each call. */
RAP_KERNEL void rap_sum_terms(rap_type type, int count, const rap_args *a, size_t at, float *sums)
{
    RAP_VECTOR
    for (int k = 0; k < count; k++) {
        const float value = rap_get(a->in[0].data, type, at + k);
        sums[k] += a->params.sum == RAP_SUM_SQUARES
                       ? value * value
                       : (a->params.sum == RAP_SUM_ABSOLUTE ? fabsf(value) : value);
    }
}

/* Sums each dense image into the channels of out[0], which take turns. Repeated until few are left,
 * this is a tree that adds in the same order on every device. It skips images as in[1] says. */
RAP_KERNEL void rap_sum(const rap_args *a, int n, int y, int x, int i)
{
    if (rap_skips(&a->in[1], n))
        return;
    const rap_view *input = &a->in[0], *output = &a->out[0];
    const size_t count = (size_t)rap_elements(input);
    const int first = i * RAP_SUM_WIDTH;
    const int width = RAP_SUM_WIDTH == 1 ? 1 : rap_lesser(RAP_SUM_WIDTH, output->c - first);
    float sums[RAP_SUM_WIDTH] = {0.0F};
    RAP_OVERLAP
    for (size_t k = first; k < count; k += output->c) {
        if (RAP_SUM_WIDTH > 1 && (width < RAP_SUM_WIDTH || k + width > count))
            rap_sum_terms(input->type, rap_lesser(width, (int)(count - k)), a, n * count + k, sums);
        else if (input->type == RAP_BF16)
            rap_sum_terms(RAP_BF16, RAP_SUM_WIDTH, a, n * count + k, sums);
        else
            rap_sum_terms(RAP_F32, RAP_SUM_WIDTH, a, n * count + k, sums);
    }
    for (int k = 0; k < width; k++)
        rap_floats(output)[rap_pixel(output, n, y, x) + first + k] = sums[k];
}
