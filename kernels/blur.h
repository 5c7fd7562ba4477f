/* A separable filter over each channel of a dense fp32 RGB image, with zero padding. A team filters
 * one tile: down the columns into shared memory, then along its rows. */
#pragma once

#include "kernels/team.h"

enum {
    RAP_BLUR_ROWS = 8,
    RAP_BLUR_WIDTH = 240, /* elements, so that a 5-tap tile and its margins fill a thread block */
    RAP_BLUR_MARGIN = 3 * (RAP_MAX_TAPS / 2)
};

RAP_INLINE rap_extent rap_blur_extent(const rap_args *a)
{
    const rap_view *image = &a->out[0];
    return rap_extent_of(image->n, rap_ceil_div(image->h, RAP_BLUR_ROWS),
                         rap_ceil_div(3 * image->w, RAP_BLUR_WIDTH), 1);
}

typedef float rap_blur_line[RAP_BLUR_WIDTH + 2 * RAP_BLUR_MARGIN];

/* A tap outside the image reads a pixel inside, with a weight of zero. */
RAP_KERNEL void rap_blur_tile(const rap_args *a, int size, rap_blur_line *tile, int n, int y, int x)
{
    const rap_view *image = &a->in[0];
    const float *taps = a->params.blur.taps,
                *source = rap_floats(image) + rap_pixel(image, n, 0, 0);
    const int radius = size / 2, margin = 3 * radius, length = 3 * image->w, height = image->h;
    const int top = y * RAP_BLUR_ROWS, rows = rap_lesser(RAP_BLUR_ROWS, height - top);
    const int left = x * RAP_BLUR_WIDTH, width = rap_lesser(RAP_BLUR_WIDTH, length - left);
    /* The part of the tile and its margins that lies inside the image. */
    const int skipped = rap_greater(0, margin - left), first = left - margin + skipped;
    const int inside = rap_lesser(length, left + width + margin) - first;

    for (int r = 0; r < rows; r++) {
        RAP_TEAM_FOR (k, width + 2 * margin - inside)
            tile[r][k < skipped ? k : k + inside] = 0.0F;
        RAP_TEAM_FOR (k, inside) {
            float sum = 0.0F;
            RAP_UNROLL
            for (int t = 0; t < size; t++) {
                const int row = top + r + t - radius;
                const int near = rap_lesser(rap_greater(row, 0), height - 1);
                sum += taps[t] * (float)(row == near) * source[near * length + first + k];
            }
            tile[r][skipped + k] = sum;
        }
    }
    rap_team_sync();
    for (int r = 0; r < rows; r++) {
        float *output = rap_floats(&a->out[0]) + rap_pixel(&a->out[0], n, top + r, 0) + left;
        RAP_TEAM_FOR (k, width) {
            float sum = 0.0F;
            RAP_UNROLL
            for (int t = 0; t < size; t++)
                sum += taps[t] * tile[r][k + 3 * t];
            output[k] = sum;
        }
    }
}

/* The usual size is a constant, so that its loops unroll. */
RAP_KERNEL void rap_blur(const rap_args *a, int n, int y, int x, int i)
{
    (void)i;
    RAP_SHARED rap_blur_line tile[RAP_BLUR_ROWS];
    if (a->params.blur.size == 5)
        rap_blur_tile(a, 5, tile, n, y, x);
    else
        rap_blur_tile(a, a->params.blur.size, tile, n, y, x);
}
