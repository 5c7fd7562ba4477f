/* DeCowA: every pixel reads from a place that is moved by its share of one vector. */
#pragma once

#include "kernels/warps/taps.h"

typedef struct {
    float x, y; /* the image spans -1 to 1 */
} rap_bend_plan;

/* in[1], if present, is added to the vector. A NaN there is left to show in the gradient. */
RAP_KERNEL void rap_bend_draw(const rap_args *a, int n, rap_bend_plan *plan)
{
    rap_dice dice = rap_dice_for(a, n, RAP_STREAM_BEND);
    const float range = a->params.warp.range;
    const float *change =
        a->in[1].data ? rap_floats(&a->in[1]) + rap_pixel(&a->in[1], n, 0, 0) : NULL;
    plan->x = rap_roll_between(&dice, -range, range) + (change ? change[0] : 0.0F);
    plan->y = rap_roll_between(&dice, -range, range) + (change ? change[1] : 0.0F);
}

RAP_KERNEL float rap_bent_position(int index, int length, float shift)
{
    const float place = 2.0F * (float)index / (float)rap_greater(length - 1, 1) + shift;
    const float position = 0.5F * (place * (float)length - 1.0F);
    return position > -2.0F && position < (float)length ? position : -2.0F;
}

/* in[2] has each pixel's share. */
RAP_KERNEL void rap_bend_taps(const rap_args *a, const rap_bend_plan *plan, int y, int x,
                              rap_taps *rows, rap_taps *columns)
{
    const rap_warp_params *p = &a->params.warp;
    const float share = rap_floats(&a->in[2])[y * p->width + x];
    *rows = rap_linear_taps(rap_bent_position(y, p->height, share * plan->y), 0, p->height);
    *columns = rap_linear_taps(rap_bent_position(x, p->width, share * plan->x), 0, p->width);
}

RAP_INLINE rap_extent rap_bend_slope_extent(const rap_args *a)
{
    return rap_pixel_extent(&a->out[0]);
}

/* What each pixel adds to the objective's gradient at the vector, given the bend's inputs and the
 * gradient in[3] at its output. */
RAP_KERNEL void rap_bend_slope(const rap_args *a, int n, int y, int x, int i)
{
    (void)i;
    const rap_view *image = &a->in[0];
    const rap_bend_plan *plan =
        (const rap_bend_plan *)((const int32_t *)a->in[1].data + rap_pixel(&a->in[1], n, 0, 0));
    const float *gradient = rap_floats(&a->in[3]) + rap_pixel(&a->in[3], n, y, x);
    const float share = rap_floats(&a->in[2])[y * image->w + x];
    const float row = rap_bent_position(y, image->h, share * plan->y);
    const float column = rap_bent_position(x, image->w, share * plan->x);
    float corners[4];
    RAP_TIMES (k, 4) {
        const int r = (int)floorf(row) + k / 2, c = (int)floorf(column) + k % 2;
        corners[k] = 0.0F;
        if (r >= 0 && r < image->h && c >= 0 && c < image->w)
            RAP_TIMES (channel, 3)
                corners[k] +=
                    gradient[channel] * rap_floats(image)[rap_pixel(image, n, r, c) + channel];
    }
    const float down = row - floorf(row), right = column - floorf(column);
    float *slope = rap_floats(&a->out[0]) + rap_pixel(&a->out[0], n, y, x);
    slope[0] = 0.5F * share * (float)image->w *
               ((1.0F - down) * (corners[1] - corners[0]) + down * (corners[3] - corners[2]));
    slope[1] = 0.5F * share * (float)image->h *
               ((1.0F - right) * (corners[2] - corners[0]) + right * (corners[3] - corners[1]));
}
