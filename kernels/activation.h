/* Activation functions other than ReLU, products, and their gradients. */
#pragma once

#include "kernels/elementary.h"
#include "kernels/span.h"

/* Returns the function's value and writes its slope. `function` is a constant at each call. */
RAP_KERNEL float rap_activate(rap_function function, float x, float a, float b, float *slope)
{
    if (function == RAP_GELU || function == RAP_ERF) {
        const float z = function == RAP_ERF ? 1.41421356F * x : x;
        const float bell = rap_exp(-0.5F * z * z), cdf = rap_normal_cdf(z, bell);
        *slope = function == RAP_ERF ? 1.12837917F * bell : cdf + 0.39894228F * x * bell;
        return function == RAP_ERF ? 2.0F * cdf - 1.0F : x * cdf;
    }
    if (function == RAP_SIGMOID || function == RAP_SILU) {
        const float s = 1.0F / (1.0F + rap_exp(-x));
        *slope = function == RAP_SILU ? s * (1.0F + x * (1.0F - s)) : s * (1.0F - s);
        return function == RAP_SILU ? x * s : s;
    }
    if (function == RAP_HARD_SWISH) {
        *slope = x <= -3.0F ? 0.0F : (x < 3.0F ? x / 3.0F + 0.5F : 1.0F);
        return x * rap_clamp(x + 3.0F, 0.0F, 6.0F) / 6.0F;
    }
    if (function == RAP_POWER) {
        const float slope_of_power = a * powf(x, a - 1.0F);
        *slope = x == 0.0F && a < 1.0F ? 0.0F : slope_of_power; /* as for a norm of zeros */
        return powf(x, a);
    }
    if (function == RAP_CLIP) {
        *slope = x > a && x < b ? 1.0F : 0.0F;
        return rap_clamp(x, a, b);
    }
    *slope = x > 0.0F ? 1.0F : a;
    return x * *slope;
}

RAP_KERNEL void rap_activate_span(rap_function function, const rap_args *a, float *values,
                                  float *slopes)
{
    RAP_EACH (k) {
        float slope;
        values[k] = rap_activate(function, values[k], a->params.activation.a,
                                 a->params.activation.b, &slope);
        slopes[k] = slope;
    }
}

RAP_INLINE rap_extent rap_activation_extent(const rap_args *a)
{
    return rap_span_extent(&a->out[0]);
}

/* The function of in[0] and, in out[1] if present, its slope, which is all that a gradient needs.
 */
RAP_KERNEL void rap_activation(const rap_args *a, int n, int y, int x, int i)
{
    float values[RAP_SPAN], slopes[RAP_SPAN];
    rap_load(values, &a->in[0], rap_pixel(&a->in[0], n, y, x), i);
#define RAP_CASE(function)                                                                         \
    case function:                                                                                 \
        rap_activate_span(function, a, values, slopes);                                            \
        break
    switch (a->params.activation.function) {
        RAP_CASE(RAP_GELU);
        RAP_CASE(RAP_ERF);
        RAP_CASE(RAP_SIGMOID);
        RAP_CASE(RAP_SILU);
        RAP_CASE(RAP_HARD_SWISH);
        RAP_CASE(RAP_POWER);
        RAP_CASE(RAP_CLIP);
    default:
        rap_activate_span(RAP_LEAKY_RELU, a, values, slopes);
    }
#undef RAP_CASE
    rap_store(values, &a->out[0], rap_pixel(&a->out[0], n, y, x), i);
    if (a->out[1].data)
        rap_store(slopes, &a->out[1], rap_pixel(&a->out[1], n, y, x), i);
}

RAP_INLINE rap_extent rap_product_extent(const rap_args *a)
{
    return rap_span_extent(&a->out[0]);
}

/* in[0] * in[1]. The output may be in[0]. */
RAP_KERNEL void rap_product(const rap_args *a, int n, int y, int x, int i)
{
    float values[RAP_SPAN], other[RAP_SPAN];
    rap_load(values, &a->in[0], rap_pixel(&a->in[0], n, y, x), i);
    rap_load(other, &a->in[1], rap_spread_pixel(&a->in[1], n, y, x), i);
    RAP_EACH (k)
        values[k] *= other[k];
    rap_store(values, &a->out[0], rap_pixel(&a->out[0], n, y, x), i);
}
