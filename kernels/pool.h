/* Pooling layers and their gradients. */
#pragma once

#include "kernels/span.h"

RAP_INLINE rap_extent rap_max_pool_extent(const rap_args *a)
{
    return rap_span_extent(&a->out[0]);
}

/* out[0] is each window's maximum, after an optional RAP_PART_RELU. out[1], if present, is its
 * position in the window; a tie goes to the first in row order. */
RAP_KERNEL void rap_max_pool(const rap_args *a, int n, int y, int x, int i)
{
    const rap_view *input = &a->in[0];
    const rap_window *window = &a->params.window;
    const int top = y * window->stride - window->top, left = x * window->stride - window->left;
    const int rows = rap_lesser(window->height, input->h - top);
    const int columns = rap_lesser(window->width, input->w - left);

    float best[RAP_SPAN], where[RAP_SPAN], values[RAP_SPAN];
    RAP_EACH (k) {
        best[k] = -INFINITY;
        where[k] = 0.0F;
    }
    for (int r = rap_greater(0, -top); r < rows; r++)
        for (int s = rap_greater(0, -left); s < columns; s++) {
            const float position = (float)(r * window->width + s);
            rap_load(values, input, rap_pixel(input, n, top + r, left + s), i);
            RAP_EACH (k) {
                where[k] = values[k] > best[k] ? position : where[k];
                best[k] = values[k] > best[k] ? values[k] : best[k];
            }
        }
    if (a->params.parts & RAP_PART_RELU) {
        RAP_EACH (k)
            best[k] = best[k] < 0.0F ? 0.0F : best[k];
    }
    rap_store(best, &a->out[0], rap_pixel(&a->out[0], n, y, x), i);
    if (a->out[1].data)
        rap_store(where, &a->out[1], rap_pixel(&a->out[1], n, y, x), i);
}

RAP_INLINE rap_extent rap_max_pool_backward_extent(const rap_args *a)
{
    return rap_span_extent(&a->out[0]);
}

/* Gathers the gradient in[0] of every window whose position in[1] is this pixel. */
RAP_KERNEL void rap_max_pool_backward(const rap_args *a, int n, int y, int x, int i)
{
    const rap_view *gradient = &a->in[0], *positions = &a->in[1];
    const rap_window *window = &a->params.window;
    const int stride = window->stride, row = y + window->top, column = x + window->left;
    const int last_p = rap_lesser(row / stride, gradient->h - 1);
    const int last_q = rap_lesser(column / stride, gradient->w - 1);

    float sum[RAP_SPAN], values[RAP_SPAN], where[RAP_SPAN];
    RAP_EACH (k)
        sum[k] = 0.0F;
    for (int p = last_p; p >= 0 && row - p * stride < window->height; p--)
        for (int q = last_q; q >= 0 && column - q * stride < window->width; q--) {
            const float position =
                (float)((row - p * stride) * window->width + column - q * stride);
            rap_load(values, gradient, rap_pixel(gradient, n, p, q), i);
            rap_load(where, positions, rap_pixel(positions, n, p, q), i);
            RAP_EACH (k)
                sum[k] += where[k] == position ? values[k] : 0.0F;
        }
    rap_store(sum, &a->out[0], rap_pixel(&a->out[0], n, y, x), i);
}

RAP_INLINE rap_extent rap_mean_pool_extent(const rap_args *a)
{
    return rap_span_extent(&a->out[0]);
}

/* The mean of all pixels. */
RAP_KERNEL void rap_mean_pool(const rap_args *a, int n, int y, int x, int i)
{
    const rap_view *input = &a->in[0];
    const int pixels = input->h * input->w;
    float sum[RAP_SPAN], values[RAP_SPAN];
    RAP_EACH (k)
        sum[k] = 0.0F;
    for (int p = 0; p < pixels; p++) {
        rap_load(values, input, rap_pixel(input, n, 0, p), i);
        RAP_EACH (k)
            sum[k] += values[k];
    }
    RAP_EACH (k)
        sum[k] /= (float)pixels;
    rap_store(sum, &a->out[0], rap_pixel(&a->out[0], n, y, x), i);
}
