/* Sums of dense tensors, scaled by numbers that each image has:
 *
 *     out = constant + keep * x + (factor + slope * cursor.sample) * above / (below + tiny) * y
 *
 * Any input may be absent, and the output may be one of them. An operand that is larger than
 * another is a stack, with a slice for each sample. A divisor of 0 counts as 1. */
#pragma once

#include "kernels/span.h"

enum {
    RAP_BLEND_X,
    RAP_BLEND_Y,
    RAP_BLEND_ABOVE,
    RAP_BLEND_BELOW,
    RAP_BLEND_CENTRE, /* the sum is projected onto the ball around it, and the pixel range */
    RAP_BLEND_WHEN    /* see rap_skips() */
};

RAP_INLINE int rap_blend_elements(const rap_args *a)
{
    int elements = rap_elements(&a->out[0]);
    RAP_TIMES (k, 2)
        elements = a->in[k].data ? rap_lesser(elements, rap_elements(&a->in[k])) : elements;
    return elements;
}

RAP_INLINE rap_extent rap_blend_extent(const rap_args *a)
{
    return rap_flat_extent(a->out[0].n, rap_blend_elements(a));
}

RAP_KERNEL float rap_blend_number(const rap_args *a, const rap_view *view, int n)
{
    if (!view->data)
        return 1.0F;
    const float value = rap_floats(view)[rap_pixel(view, n, 0, 0)];
    const rap_reading reading = a->params.blend.reading;
    return reading == RAP_AS_SQUARES ? sqrtf(value)
                                     : (reading == RAP_AS_LOGARITHM ? expf(value) : value);
}

RAP_KERNEL rap_view rap_blend_slice(const rap_args *a, const rap_view *view, int n)
{
    const int elements = rap_blend_elements(a);
    return view->data
               ? rap_flat(view, n, rap_elements(view) > elements ? a->cursor->sample : 0, elements)
               : *view;
}

RAP_KERNEL void rap_blend_in(const rap_view *slice, int span, float factor, float *sum)
{
    if (!slice->data)
        return;
    float values[RAP_SPAN];
    rap_load(values, slice, 0, span);
    RAP_EACH (k)
        sum[k] += factor * values[k];
}

RAP_KERNEL void rap_blend(const rap_args *a, int n, int y, int x, int i)
{
    (void)x, (void)i;
    const rap_blend_params *p = &a->params.blend;
    if (rap_skips(&a->in[RAP_BLEND_WHEN], n))
        return;
    const float below = rap_blend_number(a, &a->in[RAP_BLEND_BELOW], n) + p->tiny;
    const float factor = (p->factor + p->slope * (float)a->cursor->sample) *
                         rap_blend_number(a, &a->in[RAP_BLEND_ABOVE], n) /
                         (below == 0.0F ? 1.0F : below);
    const rap_view first = rap_blend_slice(a, &a->in[RAP_BLEND_X], n),
                   second = rap_blend_slice(a, &a->in[RAP_BLEND_Y], n),
                   centres = rap_blend_slice(a, &a->in[RAP_BLEND_CENTRE], n),
                   output = rap_blend_slice(a, &a->out[0], n);
    RAP_EACH_SPAN (span, y, output.c) {
        float sum[RAP_SPAN], centre[RAP_SPAN];
        RAP_EACH (k)
            sum[k] = p->constant;
        rap_blend_in(&first, span, p->keep, sum);
        rap_blend_in(&second, span, factor, sum);
        if (centres.data) {
            rap_load(centre, &centres, 0, span);
            RAP_EACH (k)
                sum[k] = rap_project_level(sum[k], centre[k], p->radius);
        }
        rap_store(sum, &output, 0, span);
    }
}
