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

RAP_KERNEL void rap_blur(const rap_args *a, int n, int y, int x, int i)
{
    (void)i;
    RAP_SHARED float tile[RAP_BLUR_ROWS][RAP_BLUR_WIDTH + 2 * RAP_BLUR_MARGIN];
    RAP_SHARED float line[RAP_BLUR_WIDTH];
    const rap_view *image = &a->in[0];
    const float *taps = a->params.blur.taps;
    const int size = a->params.blur.size, radius = size / 2, margin = 3 * radius;
    const int top = y * RAP_BLUR_ROWS, rows = rap_lesser(RAP_BLUR_ROWS, image->h - top);
    const int left = x * RAP_BLUR_WIDTH, width = rap_lesser(RAP_BLUR_WIDTH, 3 * image->w - left);
    /* The part of the tile and its margins that lies inside the image. */
    const int skipped = rap_greater(0, margin - left), first = left - margin + skipped;
    const int inside = rap_lesser(3 * image->w, left + width + margin) - first;

    for (int r = 0; r < rows; r++)
        RAP_TEAM_FOR (k, width + 2 * margin)
            tile[r][k] = 0.0F;
    rap_team_sync();
    for (int r = 0; r < rows; r++)
        for (int t = 0; t < size; t++) {
            const int row = top + r + t - radius;
            if (row < 0 || row >= image->h)
                continue;
            const float *source = rap_floats(image) + rap_pixel(image, n, row, 0) + first;
            RAP_TEAM_FOR (k, inside)
                /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): cleared above */
                tile[r][skipped + k] += taps[t] * source[k];
        }
    rap_team_sync();
    for (int r = 0; r < rows; r++) {
        float *output = rap_floats(&a->out[0]) + rap_pixel(&a->out[0], n, top + r, 0) + left;
        RAP_TEAM_FOR (k, width)
            line[k] = 0.0F;
        for (int t = 0; t < size; t++)
            RAP_TEAM_FOR (k, width)
                line[k] += taps[t] * tile[r][k + 3 * t];
        RAP_TEAM_FOR (k, width)
            output[k] = line[k];
    }
}
