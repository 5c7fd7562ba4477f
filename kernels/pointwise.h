/* Batch norms, residuals, ReLUs and their gradients. */
#pragma once

#include "kernels/mask.h"

RAP_INLINE rap_extent rap_pointwise_extent(const rap_args *a)
{
    return rap_span_extent(&a->out[0]);
}

RAP_KERNEL void rap_pointwise_affine(const rap_args *a, float *values, int i)
{
    float other[RAP_SPAN];
    RAP_EACH (k)
        values[k] *= a->params.factor;
    if (a->in[RAP_IN_SCALE].data) {
        rap_load(other, &a->in[RAP_IN_SCALE], 0, i);
        RAP_EACH (k)
            values[k] *= other[k];
    }
    if (a->in[RAP_IN_SHIFT].data) {
        rap_load(other, &a->in[RAP_IN_SHIFT], 0, i);
        RAP_EACH (k)
            values[k] += other[k];
    }
}

/* Applies the RAP_PART_AFFINE, _ADD, _RELU and _GATE parts. The output may be the input. On a GPU,
 * out[1], if present, gets its mask. */
RAP_KERNEL void rap_pointwise(const rap_args *a, int n, int y, int x, int i)
{
    const rap_view *input = &a->in[RAP_IN_X];
    const unsigned parts = a->params.parts;
    float values[RAP_SPAN], other[RAP_SPAN];
    rap_load(values, input, rap_spread_pixel(input, n, y, x), i);
    if (parts & RAP_PART_AFFINE)
        rap_pointwise_affine(a, values, i);
    if (parts & RAP_PART_ADD) {
        rap_load(other, &a->in[RAP_IN_ADD], rap_spread_pixel(&a->in[RAP_IN_ADD], n, y, x), i);
        RAP_EACH (k)
            values[k] += other[k];
    }
    if (parts & RAP_PART_RELU) {
        RAP_EACH (k)
            values[k] = values[k] < 0.0F ? 0.0F : values[k];
    }
    if (parts & RAP_PART_GATE) {
        rap_load(other, &a->in[RAP_IN_GATE], rap_pixel(&a->in[RAP_IN_GATE], n, y, x), i);
        RAP_EACH (k)
            values[k] = other[k] > 0.0F ? values[k] : 0.0F;
    }
    rap_store(values, &a->out[0], rap_pixel(&a->out[0], n, y, x), i);
#ifdef RAP_GPU
    if (a->out[1].data)
        *rap_mask_at(&a->out[1], &a->out[0], n, y, x, i) =
            (uint8_t)rap_mask_bits(rap_bits_of(rap_narrow(values)));
#endif
}

RAP_INLINE rap_extent rap_project_extent(const rap_args *a)
{
    return rap_span_extent(&a->out[0]);
}

/* Adds to out[0] the 1x1 convolution of in[0] with the rows of in[1]. It is slow, and serves to
 * check a convolution that does this on the way. */
RAP_KERNEL void rap_project(const rap_args *a, int n, int y, int x, int i)
{
    const rap_view *input = &a->in[0], *weights = &a->in[1], *output = &a->out[0];
    float sums[RAP_SPAN], values[RAP_SPAN], row[RAP_SPAN];
    rap_load(sums, output, rap_pixel(output, n, y, x), i);
    for (int s = 0; s * RAP_SPAN < input->c; s++) {
        rap_load(values, input, rap_pixel(input, n, y, x), s);
        for (int o = 0; o < RAP_SPAN && i * RAP_SPAN + o < output->c; o++) {
            rap_load(row, weights, rap_pixel(weights, i * RAP_SPAN + o, 0, 0), s);
            for (int k = 0; k < RAP_SPAN; k++)
                sums[o] += values[k] * row[k];
        }
    }
    rap_store(sums, output, rap_pixel(output, n, y, x), i);
}
