/* Pooling layers and their gradients. */
#pragma once

#include "kernels/span.h"
#include "kernels/team.h"

RAP_INLINE rap_extent rap_max_pool_extent(const rap_args *a)
{
    return rap_span_extent(&a->out[0]);
}

/* out[0] is each window's maximum, after an optional RAP_PART_RELU. out[1], if present, is its
 * position in the window; a tie goes to the first in row order. What the ReLU stops has no
 * position. */
RAP_KERNEL void rap_max_pool(const rap_args *a, int n, int y, int x, int i)
{
    const rap_view *input = &a->in[0];
    const rap_window *window = &a->params.window;
    const int top = y * window->stride - window->top, left = x * window->stride - window->left;

    float best[RAP_SPAN], where[RAP_SPAN], values[RAP_SPAN];
    RAP_EACH (k) {
        best[k] = -INFINITY;
        where[k] = 0.0F;
    }
    /* A tap outside the image repeats one inside, so that no load waits behind a branch. */
    RAP_UNROLL
    for (int r = 0; r < window->height; r++) {
        RAP_UNROLL
        for (int s = 0; s < window->width; s++) {
            const int row = rap_lesser(rap_greater(top + r, 0), input->h - 1);
            const int column = rap_lesser(rap_greater(left + s, 0), input->w - 1);
            const float position = (float)((row - top) * window->width + column - left);
            rap_load(values, input, rap_pixel(input, n, row, column), i);
            RAP_EACH (k) {
                where[k] = values[k] > best[k] ? position : where[k];
                best[k] = values[k] > best[k] ? values[k] : best[k];
            }
        }
    }
    if (a->params.parts & RAP_PART_RELU) {
        RAP_EACH (k) {
            where[k] = best[k] <= 0.0F ? (float)UINT8_MAX : where[k];
            best[k] = best[k] < 0.0F ? 0.0F : best[k];
        }
    }
    rap_store(best, &a->out[0], rap_pixel(&a->out[0], n, y, x), i);
    if (a->out[1].data)
        rap_store(where, &a->out[1], rap_pixel(&a->out[1], n, y, x), i);
}

/* An item is a square of stride x stride pixels of the padded image. All squares meet the windows
 * in the same pattern. */
RAP_INLINE rap_extent rap_max_pool_backward_extent(const rap_args *a)
{
    const rap_window *window = &a->params.window;
    rap_extent extent = rap_span_extent(&a->out[0]);
    extent.h = rap_ceil_div(extent.h + window->top, window->stride);
    extent.w = rap_ceil_div(extent.w + window->left, window->stride);
    return extent;
}

/* Gathers the gradient in[0] of every window whose position in[1] is pixel (r, s) of the square. */
RAP_KERNEL void rap_unpool(const rap_args *a, int n, int y, int x, int i, int r, int s, float *sum)
{
    const rap_view *gradient = &a->in[0], *positions = &a->in[1];
    const rap_window *window = &a->params.window;
    const int stride = window->stride;
    float values[RAP_SPAN], where[RAP_SPAN];
    RAP_EACH (k)
        sum[k] = 0.0F;
    RAP_UNROLL
    for (int up = 0; r + up * stride < window->height; up++) {
        RAP_UNROLL
        for (int back = 0; s + back * stride < window->width; back++) {
            const int p = rap_lesser(rap_greater(y - up, 0), gradient->h - 1);
            const int q = rap_lesser(rap_greater(x - back, 0), gradient->w - 1);
            const int tap = (r + up * stride) * window->width + s + back * stride;
            const float position = p == y - up && q == x - back ? (float)tap : -1.0F;
            rap_load(values, gradient, rap_pixel(gradient, n, p, q), i);
            rap_load(where, positions, rap_pixel(positions, n, p, q), i);
            RAP_EACH (k)
                sum[k] = where[k] == position ? sum[k] + values[k] : sum[k];
        }
    }
}

RAP_KERNEL void rap_max_pool_backward(const rap_args *a, int n, int y, int x, int i)
{
    const rap_view *output = &a->out[0];
    const rap_window *window = &a->params.window;
    float sum[RAP_SPAN];
    RAP_UNROLL
    for (int r = 0; r < window->stride; r++) {
        RAP_UNROLL
        for (int s = 0; s < window->stride; s++) {
            const int row = y * window->stride + r - window->top;
            const int column = x * window->stride + s - window->left;
            rap_unpool(a, n, y, x, i, r, s, sum);
            if (row >= 0 && row < output->h && column >= 0 && column < output->w)
                rap_store(sum, output, rap_pixel(output, n, row, column), i);
        }
    }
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
    RAP_ROW_FOR (p, pixels) {
        rap_load(values, input, rap_pixel(input, n, 0, p), i);
        RAP_EACH (k)
            sum[k] += values[k];
    }
    RAP_EACH (k)
        sum[k] = rap_row_reduce(sum[k], false) / (float)pixels;
    RAP_ROW_FOR (only, 1)
        rap_store(sum, &a->out[0], rap_pixel(&a->out[0], n, y, x), i);
}
