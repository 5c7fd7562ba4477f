/* The sign step, and the rounding at the end. */
#pragma once

#include "kernels/kernel.h"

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
    rap_floats(image)[index] = rap_project_level(moved, centre, radius);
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
