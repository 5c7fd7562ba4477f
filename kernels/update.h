/* The sign step, and the norm that its momentum needs. */
#pragma once

#include "kernels/kernel.h"

enum { RAP_SUM_TERMS = 128 };

RAP_INLINE rap_extent rap_abs_sum_extent(const rap_args *a)
{
    return rap_extent_of(a->out[0].n, 1, 1, a->out[0].c);
}

/* Sums each image's absolute values into the channels of out[0], which take turns. Repeated until
 * one is left, this is a tree that adds in the same order on every device. */
RAP_KERNEL void rap_abs_sum(const rap_args *a, int n, int y, int x, int i)
{
    const rap_view *input = &a->in[0];
    const size_t count = rap_pixel(input, 1, 0, 0);
    float sum = 0.0F;
    RAP_OVERLAP
    for (size_t k = i; k < count; k += a->out[0].c)
        sum += fabsf(rap_get(input->data, input->type, n * count + k));
    rap_floats(&a->out[0])[rap_pixel(&a->out[0], n, y, x) + i] = sum;
}

RAP_INLINE rap_extent rap_sign_step_extent(const rap_args *a)
{
    return rap_element_extent(&a->out[0]);
}

/* Moves the image out[0] by the sign of the gradient in[0], then projects it onto the ball around
 * in[1] and the pixel range. With a momentum out[1], that takes in the gradient, scaled by the sum
 * of absolute values in[2], and gives the sign. A zero leaves the pixel alone; a value that is not
 * finite makes it NaN for good, which the host finds. */
RAP_KERNEL void rap_sign_step(const rap_args *a, int n, int y, int x, int i)
{
    const rap_view *image = &a->out[0];
    const size_t index = rap_pixel(image, n, y, x) + i;
    float direction = rap_floats(&a->in[0])[index];
    if (a->out[1].data) {
        float *momentum = rap_floats(&a->out[1]) + index;
        const float mean = rap_floats(&a->in[2])[n] / (float)(image->h * image->w * image->c);
        const float before = a->params.step.decay * *momentum;
        direction =
            (a->cursor->iteration == 0 ? 0.0F : before) + direction / (mean == 0.0F ? 1.0F : mean);
        *momentum = direction;
    }
    const float sign = (float)((direction > 0.0F) - (direction < 0.0F)) + 0.0F * direction;
    const float centre = rap_floats(&a->in[1])[index], radius = a->params.step.radius;
    const float moved = rap_floats(image)[index] + a->params.step.size * sign;
    rap_floats(image)[index] =
        rap_clamp(rap_clamp(moved, centre - radius, centre + radius), 0.0F, 255.0F);
}

RAP_INLINE rap_extent rap_quantise_extent(const rap_args *a)
{
    return rap_element_extent(&a->out[0]);
}

/* The byte that is nearest to in[0], and at most `step.radius` from in[1]. A NaN gives 0. */
RAP_KERNEL void rap_quantise(const rap_args *a, int n, int y, int x, int i)
{
    const size_t index = rap_pixel(&a->out[0], n, y, x) + i;
    const float centre = rap_floats(&a->in[1])[index], radius = a->params.step.radius;
    const float level =
        rap_clamp(rintf(rap_floats(&a->in[0])[index]), centre - radius, centre + radius);
    ((uint8_t *)a->out[0].data)[index] = (uint8_t)(level > 0.0F ? level : 0.0F);
}
