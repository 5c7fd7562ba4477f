/* BPA's gradient of a max pool: each window spreads its own by softmax(temperature * input), in
 * which padding counts as zeros. in[0] is the pool's input, in[1] its output, and in[2] has that
 * shape. */
#pragma once

#include "kernels/elementary.h"
#include "kernels/span.h"

RAP_INLINE rap_extent rap_soft_pool_shares_extent(const rap_args *a)
{
    return rap_span_extent(&a->out[0]);
}

/* The gradient in[2] over each window's sum of exponentials. */
RAP_KERNEL void rap_soft_pool_shares(const rap_args *a, int n, int y, int x, int i)
{
    const rap_view *input = &a->in[0];
    const rap_window *w = &a->params.window;
    float top[RAP_SPAN], values[RAP_SPAN], sum[RAP_SPAN] = {0.0F};
    rap_load(top, &a->in[1], rap_pixel(&a->in[1], n, y, x), i);
    for (int tap = 0; tap < w->height * w->width; tap++) {
        const int row = y * w->stride - w->top + tap / w->width;
        const int column = x * w->stride - w->left + tap % w->width;
        RAP_EACH (k)
            values[k] = 0.0F;
        if (row >= 0 && row < input->h && column >= 0 && column < input->w)
            rap_load(values, input, rap_pixel(input, n, row, column), i);
        RAP_EACH (k)
            sum[k] += rap_exp(a->params.factor * (values[k] - top[k]));
    }
    rap_load(values, &a->in[2], rap_pixel(&a->in[2], n, y, x), i);
    RAP_EACH (k)
        values[k] /= sum[k];
    rap_store(values, &a->out[0], rap_pixel(&a->out[0], n, y, x), i);
}

#define rap_soft_pool_backward_extent rap_soft_pool_shares_extent

/* Gathers those shares in[2] from the windows that hold the pixel. */
RAP_KERNEL void rap_soft_pool_backward(const rap_args *a, int n, int y, int x, int i)
{
    const rap_view *pooled = &a->in[1];
    const rap_window *w = &a->params.window;
    const int row = y + w->top, column = x + w->left;
    float own[RAP_SPAN], top[RAP_SPAN], shares[RAP_SPAN], sum[RAP_SPAN] = {0.0F};
    rap_load(own, &a->in[0], rap_pixel(&a->in[0], n, y, x), i);
    for (int p = rap_lesser(row / w->stride, pooled->h - 1);
         p >= 0 && p * w->stride + w->height > row; p--)
        for (int q = rap_lesser(column / w->stride, pooled->w - 1);
             q >= 0 && q * w->stride + w->width > column; q--) {
            rap_load(top, pooled, rap_pixel(pooled, n, p, q), i);
            rap_load(shares, &a->in[2], rap_pixel(&a->in[2], n, p, q), i);
            RAP_EACH (k)
                sum[k] += shares[k] * rap_exp(a->params.factor * (own[k] - top[k]));
        }
    rap_store(sum, &a->out[0], rap_pixel(&a->out[0], n, y, x), i);
}
