/* Layers that reduce over each pixel's channels, and their gradients. A warp takes one pixel. */
#pragma once

#include "kernels/elementary.h"
#include "kernels/span.h"
#include "kernels/team.h"

RAP_KERNEL void rap_fill_span(float *values, float value)
{
    RAP_EACH (k)
        values[k] = value;
}

/* The sum or maximum of the row's spans, which it overwrites. */
RAP_KERNEL float rap_reduce_spans(float *values, bool maximum)
{
    RAP_UNROLL
    for (int half = RAP_SPAN / 2; half > 0; half /= 2) {
        RAP_VECTOR
        for (int k = 0; k < half; k++)
            values[k] = maximum ? (values[k] > values[k + half] ? values[k] : values[k + half])
                                : values[k] + values[k + half];
    }
    return rap_row_reduce(values[0], maximum);
}

RAP_INLINE rap_extent rap_row_extent(const rap_args *a)
{
    return rap_pixel_extent(&a->out[0]);
}
#define rap_layer_norm_extent rap_row_extent
#define rap_layer_norm_backward_extent rap_row_extent
#define rap_softmax_extent rap_row_extent
#define rap_softmax_backward_extent rap_row_extent

/* (in[0] - mean) / deviation * in[RAP_IN_SCALE] + in[RAP_IN_SHIFT]. out[1], if present, gets the
 * mean and the reciprocal deviation. */
RAP_KERNEL void rap_layer_norm(const rap_args *a, int n, int y, int x, int i)
{
    (void)i;
    const rap_view *input = &a->in[0];
    const size_t pixel = rap_pixel(input, n, y, x);
    const int channels = input->c, spans = rap_ceil_div(channels, RAP_SPAN);
    float sum[RAP_SPAN], values[RAP_SPAN], scale[RAP_SPAN], shift[RAP_SPAN];
    rap_fill_span(sum, 0.0F);
    RAP_ROW_FOR (s, spans) {
        rap_load(values, input, pixel, s);
        RAP_EACH (k)
            sum[k] += values[k];
    }
    const float mean = rap_reduce_spans(sum, false) / (float)channels;
    rap_fill_span(sum, 0.0F);
    RAP_ROW_FOR (s, spans) {
        rap_load(values, input, pixel, s);
        RAP_EACH (k)
            sum[k] += s * RAP_SPAN + k < channels ? (values[k] - mean) * (values[k] - mean) : 0.0F;
    }
    const float gain =
        1.0F / sqrtf(rap_reduce_spans(sum, false) / (float)channels + a->params.epsilon);
    RAP_ROW_FOR (s, spans) {
        rap_load(values, input, pixel, s);
        rap_load(scale, &a->in[RAP_IN_SCALE], 0, s);
        rap_load(shift, &a->in[RAP_IN_SHIFT], 0, s);
        RAP_EACH (k)
            values[k] = (values[k] - mean) * gain * scale[k] + shift[k];
        rap_store(values, &a->out[0], rap_pixel(&a->out[0], n, y, x), s);
    }
    RAP_ROW_FOR (k, a->out[1].data ? 2 : 0)
        rap_floats(&a->out[1])[rap_pixel(&a->out[1], n, y, x) + k] = k == 0 ? mean : gain;
}

/* Span `s` of the gradient before the scale, and of the normalised input. */
RAP_KERNEL void rap_layer_norm_terms(const rap_args *a, int n, int y, int x, int s, float *gradient,
                                     float *unit)
{
    const float *saved = rap_floats(&a->in[2]) + rap_pixel(&a->in[2], n, y, x);
    const float mean = saved[0], gain = saved[1];
    float scale[RAP_SPAN];
    rap_load(gradient, &a->in[0], rap_pixel(&a->in[0], n, y, x), s);
    rap_load(unit, &a->in[1], rap_pixel(&a->in[1], n, y, x), s);
    rap_load(scale, &a->in[RAP_IN_SCALE], 0, s);
    RAP_EACH (k) {
        gradient[k] *= scale[k] * gain;
        unit[k] = (unit[k] - mean) * gain;
    }
}

/* From the output's gradient in[0], the input in[1] and the saved statistics in[2]. */
RAP_KERNEL void rap_layer_norm_backward(const rap_args *a, int n, int y, int x, int i)
{
    (void)i;
    const int channels = a->out[0].c, spans = rap_ceil_div(channels, RAP_SPAN);
    float sum[RAP_SPAN], along[RAP_SPAN], gradient[RAP_SPAN], unit[RAP_SPAN];
    rap_fill_span(sum, 0.0F);
    rap_fill_span(along, 0.0F);
    RAP_ROW_FOR (s, spans) {
        rap_layer_norm_terms(a, n, y, x, s, gradient, unit);
        RAP_EACH (k) {
            sum[k] += gradient[k];
            along[k] += gradient[k] * unit[k];
        }
    }
    const float mean = rap_reduce_spans(sum, false) / (float)channels;
    const float projection = rap_reduce_spans(along, false) / (float)channels;
    RAP_ROW_FOR (s, spans) {
        rap_layer_norm_terms(a, n, y, x, s, gradient, unit);
        RAP_EACH (k)
            gradient[k] -= mean + unit[k] * projection;
        rap_store(gradient, &a->out[0], rap_pixel(&a->out[0], n, y, x), s);
    }
}

RAP_KERNEL void rap_softmax(const rap_args *a, int n, int y, int x, int i)
{
    (void)i;
    const rap_view *input = &a->in[0];
    const size_t pixel = rap_pixel(input, n, y, x);
    const int channels = input->c, spans = rap_ceil_div(channels, RAP_SPAN);
    float sum[RAP_SPAN], values[RAP_SPAN];
    rap_fill_span(sum, -INFINITY);
    RAP_ROW_FOR (s, spans) {
        rap_load(values, input, pixel, s);
        RAP_EACH (k)
            sum[k] = ((s * RAP_SPAN + k < channels) & (values[k] > sum[k])) ? values[k] : sum[k];
    }
    const float top = rap_reduce_spans(sum, true);
    rap_fill_span(sum, 0.0F);
    RAP_ROW_FOR (s, spans) {
        rap_load(values, input, pixel, s);
        RAP_EACH (k)
            sum[k] += s * RAP_SPAN + k < channels ? rap_exp(values[k] - top) : 0.0F;
    }
    const float share = 1.0F / rap_reduce_spans(sum, false);
    RAP_ROW_FOR (s, spans) {
        rap_load(values, input, pixel, s);
        RAP_EACH (k)
            values[k] = rap_exp(values[k] - top) * share;
        rap_store(values, &a->out[0], rap_pixel(&a->out[0], n, y, x), s);
    }
}

/* From the output's gradient in[0] and the output in[1]. */
RAP_KERNEL void rap_softmax_backward(const rap_args *a, int n, int y, int x, int i)
{
    (void)i;
    const int spans = rap_ceil_div(a->out[0].c, RAP_SPAN);
    float sum[RAP_SPAN], gradient[RAP_SPAN], shares[RAP_SPAN], mean = 0.0F;
    rap_fill_span(sum, 0.0F);
    for (int pass = 0; pass < 2; pass++) {
        RAP_ROW_FOR (s, spans) {
            rap_load(gradient, &a->in[0], rap_pixel(&a->in[0], n, y, x), s);
            rap_load(shares, &a->in[1], rap_pixel(&a->in[1], n, y, x), s);
            RAP_EACH (k) {
                gradient[k] = shares[k] * (gradient[k] - mean);
                sum[k] += gradient[k];
            }
            if (pass == 1)
                rap_store(gradient, &a->out[0], rap_pixel(&a->out[0], n, y, x), s);
        }
        if (pass == 0)
            mean = rap_reduce_spans(sum, false);
    }
}
