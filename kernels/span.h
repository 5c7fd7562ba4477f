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

/* Whether span `i`, which is at `address`, can move in one piece. A GPU's wide accesses fault
 * unless they are aligned. If a compiler knows the first test to hold, it drops all slow paths. */
RAP_KERNEL bool rap_span_whole(const rap_view *view, const void *address, int i)
{
    const bool complete = view->c - i * RAP_SPAN >= RAP_SPAN;
#ifdef RAP_GPU
    return ((view->c | view->pitch) % RAP_SPAN == 0 && (uintptr_t)view->data % 16 == 0) ||
           (complete && (uintptr_t)address % (view->type == RAP_U8 ? 8 : 16) == 0);
#else
    (void)address;
    return view->c % RAP_SPAN == 0 || complete;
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

RAP_KERNEL rap_pairs rap_pairs_of(uint4 bits)
{
    rap_pairs span;
    memcpy((void *)&span, &bits, sizeof span);
    return span;
}

RAP_KERNEL uint4 rap_bits_of(const rap_pairs &span)
{
    uint4 bits;
    memcpy(&bits, (const void *)&span, sizeof bits);
    return bits;
}
#endif

/* 2^23 + byte, less 2^23. A GPU converts integers at a quarter of the rate. */
RAP_KERNEL float rap_from_byte(uint8_t byte)
{
    const uint32_t bits = 0x4b000000U | byte;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value - 8388608.0F;
}

/* `type` is a constant at each call, so that the loop compiles to one conversion. */
RAP_KERNEL void rap_load_as(rap_type type, float *values, const rap_view *view, size_t pixel, int i)
{
    const void *data =
        (char *)view->data + (pixel + (unsigned)(i * RAP_SPAN)) * rap_type_size(type);
    if (!rap_span_whole(view, data, i)) {
        const int count = view->c - i * RAP_SPAN;
        RAP_EACH (k)
            values[k] = k < count ? rap_get(data, type, k) : 0.0F;
        return;
    }
    rap_staged staged;
#ifdef RAP_GPU
    /* As read-only loads, which may pass the item's stores. No item reads what it has written. */
    if (type == RAP_U8)
        staged.narrow = __ldg((const uint2 *)data);
    RAP_TIMES (k, type == RAP_U8 ? 0 : (int)rap_type_size(type) / 2)
        staged.wide[k] = __ldg((const uint4 *)data + k);
#else
    rap_span_move(&staged, data, type);
#endif
    RAP_EACH (k)
        values[k] = type == RAP_BF16
                        ? rap_from_bf16(staged.bf16[k])
                        : (type == RAP_U8 ? rap_from_byte(staged.u8[k]) : staged.f32[k]);
}

RAP_KERNEL void rap_store_as(rap_type type, const float *values, const rap_view *view, size_t pixel,
                             int i)
{
    void *data = (char *)view->data + (pixel + (unsigned)(i * RAP_SPAN)) * rap_type_size(type);
    if (!rap_span_whole(view, data, i)) {
        const int count = view->c - i * RAP_SPAN;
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

/* Reads span `i` of the pixel at index `pixel`. Values past the last channel are 0. */
RAP_KERNEL void rap_load(float *values, const rap_view *view, size_t pixel, int i)
{
    if (view->type == RAP_BF16)
        rap_load_as(RAP_BF16, values, view, pixel, i);
    else if (view->type == RAP_U8)
        rap_load_as(RAP_U8, values, view, pixel, i);
    else
        rap_load_as(RAP_F32, values, view, pixel, i);
}

RAP_KERNEL void rap_store(const float *values, const rap_view *view, size_t pixel, int i)
{
    if (view->type == RAP_BF16)
        rap_store_as(RAP_BF16, values, view, pixel, i);
    else if (view->type == RAP_U8)
        rap_store_as(RAP_U8, values, view, pixel, i);
    else
        rap_store_as(RAP_F32, values, view, pixel, i);
}

/* Items are runs of spans of a dense image, as if it were one pixel. */
#ifdef RAP_GPU
enum { RAP_FLAT_RUN = 1 };
#else
enum { RAP_FLAT_RUN = 32 };
#endif

RAP_INLINE rap_extent rap_flat_extent(int images, int elements)
{
    return rap_extent_of(images, rap_ceil_div(elements, RAP_SPAN * RAP_FLAT_RUN), 1, 1);
}

#define RAP_EACH_SPAN(span, item, elements)                                                        \
    for (int span = (item) * RAP_FLAT_RUN;                                                         \
         span < ((item) + 1) * RAP_FLAT_RUN && span * RAP_SPAN < (elements); span++)

/* `elements` of a dense tensor, from `slice` times that many into image `n`, as one pixel. */
RAP_KERNEL rap_view rap_flat(const rap_view *view, int n, int slice, int elements)
{
    rap_view flat = *view;
    flat.data = (char *)view->data +
                (rap_pixel(view, n, 0, 0) + (size_t)slice * elements) * rap_type_size(view->type);
    flat.c = flat.pitch = elements;
    return flat;
}
