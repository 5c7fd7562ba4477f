/* A span is a run of one pixel's channels, held as floats: 16 bytes of bf16 for a GPU thread, and
 * whole vector registers on a CPU. */
#pragma once

#include "kernels/kernel.h"

#ifdef RAP_GPU
#include <cuda_bf16.h>
enum { RAP_SPAN = 8 };
#else
enum { RAP_SPAN = 32 };
#endif

#define RAP_EACH(k) RAP_VECTOR for (int k = 0; k < RAP_SPAN; k++)

/* Items are the spans of each pixel. */
RAP_INLINE rap_extent rap_span_extent(const rap_view *view)
{
    return rap_extent_of(view->n, view->h, view->w, rap_ceil_div(view->c, RAP_SPAN));
}

/* A whole span in its stored type, on its way between memory and floats. */
typedef union {
    float f32[RAP_SPAN];
    uint16_t bf16[RAP_SPAN];
    uint8_t u8[RAP_SPAN];
#ifdef RAP_GPU
    uint4 wide[2];
    uint2 narrow;
#endif
} rap_staged;

/* Whether a span can move in one piece. A GPU's wide accesses fault unless they are aligned. */
RAP_KERNEL bool rap_span_whole(const void *address, rap_type type, int count)
{
#ifdef RAP_GPU
    return count >= RAP_SPAN && (uintptr_t)address % (type == RAP_U8 ? 8 : 16) == 0;
#else
    (void)address, (void)type;
    return count >= RAP_SPAN;
#endif
}

RAP_KERNEL void rap_span_move(void *to, const void *from, rap_type type)
{
#ifdef RAP_GPU
    if (type == RAP_U8)
        *(uint2 *)to = *(const uint2 *)from;
    else
        *(uint4 *)to = *(const uint4 *)from;
    if (type == RAP_F32)
        ((uint4 *)to)[1] = ((const uint4 *)from)[1];
#else
    memcpy(to, from, RAP_SPAN * rap_type_size(type));
#endif
}

#ifdef RAP_GPU
struct alignas(16) rap_pairs {
    __nv_bfloat162 pairs[RAP_SPAN / 2];
};

/* As rap_to_bf16() rounds, in one instruction for each pair. */
RAP_KERNEL rap_pairs rap_narrow(const float *values)
{
    rap_pairs span;
    RAP_UNROLL
    for (int k = 0; k < RAP_SPAN; k += 2)
        span.pairs[k / 2] = __floats2bfloat162_rn(values[k], values[k + 1]);
    return span;
}

RAP_KERNEL uint4 rap_bits_of(const rap_pairs &span)
{
    uint4 bits;
    memcpy(&bits, (const void *)&span, sizeof bits);
    return bits;
}
#endif

/* `type` is a constant at each call, so that the loop compiles to one conversion. */
RAP_KERNEL void rap_load_as(rap_type type, float *values, const void *data, int count)
{
    if (!rap_span_whole(data, type, count)) {
        RAP_EACH (k)
            values[k] = k < count ? rap_get(data, type, k) : 0.0F;
        return;
    }
    rap_staged staged;
#ifdef __CUDACC__
    /* As read-only loads, which may pass the item's stores. No item reads what it has written. */
    if (type == RAP_U8)
        staged.narrow = __ldg((const uint2 *)data);
    RAP_TIMES (k, type == RAP_U8 ? 0 : (int)rap_type_size(type) / 2)
        staged.wide[k] = __ldg((const uint4 *)data + k);
#else
    rap_span_move(&staged, data, type);
#endif
    RAP_EACH (k)
        values[k] = type == RAP_BF16 ? rap_from_bf16(staged.bf16[k])
                                     : (type == RAP_U8 ? (float)staged.u8[k] : staged.f32[k]);
}

RAP_KERNEL void rap_store_as(rap_type type, const float *values, void *data, int count)
{
    if (!rap_span_whole(data, type, count)) {
        RAP_EACH (k)
            if (k < count)
                rap_put(data, type, k, values[k]);
        return;
    }
#ifdef RAP_GPU
    if (type == RAP_BF16) {
        *(uint4 *)data = rap_bits_of(rap_narrow(values));
        return;
    }
#endif
    rap_staged staged;
    RAP_EACH (k) {
        if (type == RAP_BF16)
            staged.bf16[k] = rap_to_bf16(values[k]);
        else if (type == RAP_U8)
            staged.u8[k] = (uint8_t)values[k];
        else
            staged.f32[k] = values[k];
    }
    rap_span_move(data, &staged, type);
}

/* At least the channels of span `i`. A compiler that knows the test to hold drops all slow paths. */
RAP_KERNEL int rap_span_count(const rap_view *view, int i)
{
    return (view->c & (RAP_SPAN - 1)) == 0 ? RAP_SPAN : view->c - i * RAP_SPAN;
}

/* Reads span `i` of the pixel at index `pixel`. Values past the last channel are 0. */
RAP_KERNEL void rap_load(float *values, const rap_view *view, size_t pixel, int i)
{
    const int first = i * RAP_SPAN, count = rap_span_count(view, i);
    if (view->type == RAP_BF16)
        rap_load_as(RAP_BF16, values, (const uint16_t *)view->data + pixel + first, count);
    else if (view->type == RAP_U8)
        rap_load_as(RAP_U8, values, (const uint8_t *)view->data + pixel + first, count);
    else
        rap_load_as(RAP_F32, values, (const float *)view->data + pixel + first, count);
}

RAP_KERNEL void rap_store(const float *values, const rap_view *view, size_t pixel, int i)
{
    const int first = i * RAP_SPAN, count = rap_span_count(view, i);
    if (view->type == RAP_BF16)
        rap_store_as(RAP_BF16, values, (uint16_t *)view->data + pixel + first, count);
    else if (view->type == RAP_U8)
        rap_store_as(RAP_U8, values, (uint8_t *)view->data + pixel + first, count);
    else
        rap_store_as(RAP_F32, values, (float *)view->data + pixel + first, count);
}
