/* Rounds each pixel's channels to E4M3, the 8-bit floats of an H100's tensor cores. */
#pragma once

#include "kernels/rows.h"

/* To nearest, ties to even. Past 448, the largest, comes the code of NaN. */
RAP_KERNEL uint8_t rap_to_e4m3(float value)
{
    const float size = fabsf(value), subnormal = size + 16384.0F; /* its last bit is worth 2^-9 */
    uint32_t bits, low;
    memcpy(&bits, &size, sizeof bits);
    memcpy(&low, &subnormal, sizeof low);
    const uint32_t normal = ((bits + 0x7ffff + ((bits >> 20) & 1)) >> 20) - ((127 - 7) << 3);
    const uint32_t code = size < 0.015625F ? low & 0xf : (normal < 0x7f ? normal : 0x7f);
    return (uint8_t)(code | (value < 0.0F ? 0x80 : 0));
}

#define rap_fp8_extent rap_row_extent

/* out[0] gets the bytes, and out[1] the factor that restores each pixel. */
RAP_KERNEL void rap_fp8(const rap_args *a, int n, int y, int x, int i)
{
    (void)i;
    const size_t pixel = rap_pixel(&a->in[0], n, y, x);
    const int spans = rap_ceil_div(a->in[0].c, RAP_SPAN);
    float largest[RAP_SPAN], values[RAP_SPAN];
    rap_fill_span(largest, 1e-30F);
    RAP_ROW_FOR (s, spans) {
        rap_load(values, &a->in[0], pixel, s);
        RAP_EACH (k)
            largest[k] = fabsf(values[k]) > largest[k] ? fabsf(values[k]) : largest[k];
    }
    const float scale = rap_reduce_spans(largest, true) / 448.0F, gain = 1.0F / scale;
    RAP_ROW_FOR (s, spans) {
        rap_load(values, &a->in[0], pixel, s);
        RAP_EACH (k)
            values[k] = (float)rap_to_e4m3(values[k] * gain);
        rap_store_as(RAP_U8, values, &a->out[0], rap_pixel(&a->out[0], n, y, x), s);
    }
    RAP_ROW_FOR (k, 1)
        rap_floats(&a->out[1])[rap_pixel(&a->out[1], n, y, x)] = scale;
}
