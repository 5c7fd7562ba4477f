/* One-bit ReLU masks. rap_mask() writes where in[0] is positive to out[0]. rap_unmask() gives in[0]
 * where the mask in[RAP_IN_GATE] is set, and 0 elsewhere; its output may be its input. A GPU and a
 * CPU each have the layout that they are fast with. */
#pragma once

#include "kernels/span.h"

enum { RAP_MASK_PLANE = 64, RAP_MASK_LARGEST_ITEM = 512 };

/* The size of one image's mask, on any device. */
RAP_INLINE int rap_mask_bytes(int pixels, int channels)
{
    const size_t bits = (size_t)pixels * rap_ceil_div(channels, RAP_MASK_PLANE) * RAP_MASK_PLANE;
    return (int)((bits - 1) / RAP_MASK_LARGEST_ITEM + 1) * (RAP_MASK_LARGEST_ITEM / 8);
}

#define rap_unmask_extent rap_mask_extent

#ifdef RAP_GPU

/* A byte is a span. Each plane of 64 channels holds the whole batch, with spans s and s + 4 side by
 * side, since one thread of kernels/hopper/share.h has both. */
RAP_KERNEL unsigned rap_mask_byte(unsigned pixels, unsigned pixel, unsigned plane, unsigned span)
{
    return (plane * pixels + pixel) * 8 + span % 4 * 2 + span / 4;
}

/* The even channels have the low four bits, so that pairs are tested together. */
RAP_KERNEL unsigned rap_mask_bits(uint4 rounded)
{
    const rap_pairs span = rap_pairs_of(rounded);
    unsigned bits = 0;
    RAP_UNROLL
    for (int k = 0; k < RAP_SPAN / 2; k++)
        bits |= __hgt2_mask(span.pairs[k], __floats2bfloat162_rn(0.0F, 0.0F)) & 0x100001U << k;
    return (bits | bits >> 16) & 0xff;
}

RAP_KERNEL bool rap_mask_keeps(unsigned bits, int k)
{
    return bits & 1U << (k / 2 + k % 2 * 4);
}

RAP_INLINE rap_extent rap_mask_extent(const rap_args *a)
{
    const rap_view *v = &a->in[0];
    return rap_extent_of(v->n, v->h, v->w, rap_ceil_div(v->c, RAP_MASK_PLANE) * 8);
}

RAP_KERNEL uint8_t *rap_mask_at(const rap_view *mask, const rap_view *v, int n, int y, int x, int i)
{
    return (uint8_t *)mask->data +
           rap_mask_byte(v->n * v->h * v->w, (n * v->h + y) * v->w + x, i / 8, i % 8);
}

RAP_KERNEL void rap_mask(const rap_args *a, int n, int y, int x, int i)
{
    float values[RAP_SPAN] = {0.0F};
    if (i * RAP_SPAN < a->in[0].c)
        rap_load(values, &a->in[0], rap_pixel(&a->in[0], n, y, x), i);
    *rap_mask_at(&a->out[0], &a->in[0], n, y, x, i) =
        (uint8_t)rap_mask_bits(rap_bits_of(rap_narrow(values)));
}

RAP_KERNEL void rap_unmask(const rap_args *a, int n, int y, int x, int i)
{
    if (i * RAP_SPAN >= a->in[0].c)
        return;
    float values[RAP_SPAN];
    rap_load(values, &a->in[0], rap_pixel(&a->in[0], n, y, x), i);
    const unsigned bits = *rap_mask_at(&a->in[RAP_IN_GATE], &a->in[0], n, y, x, i);
    RAP_EACH (k)
        values[k] = rap_mask_keeps(bits, k) ? values[k] : 0.0F;
    rap_store(values, &a->out[0], rap_pixel(&a->out[0], n, y, x), i);
}

#else

/* Tensors are dense. An item is 16 spans in a row; bit b of its word k stands for element k of span
 * b, so packing takes no step across a vector's lanes. The kernels test and copy bf16 numbers as
 * integers, which saves converting them. */
enum { RAP_MASK_BITS = 16, RAP_MASK_ITEM = RAP_MASK_BITS * RAP_SPAN };

RAP_INLINE rap_extent rap_mask_extent(const rap_args *a)
{
    const rap_view *values = &a->in[0];
    return rap_extent_of(values->n, (values->h * values->w * values->c - 1) / RAP_MASK_ITEM + 1, 1,
                         1);
}

RAP_KERNEL uint16_t *rap_mask_words(const rap_view *mask, int n, int item)
{
    return (uint16_t *)mask->data + (rap_pixel(mask, n, 0, 0) / 2 + (size_t)item * RAP_SPAN);
}

/* `half` and, for a whole item, `count` are constants at each call. */
RAP_KERNEL void rap_mask_item(bool half, int count, const void *values, size_t first,
                              uint16_t *words)
{
    uint16_t bits[RAP_SPAN] = {0};
    for (int b = 0; b < RAP_MASK_BITS; b++) {
        const uint16_t bit = (uint16_t)(1U << b);
        const size_t span = first + (size_t)b * RAP_SPAN;
        RAP_EACH (k)
            if (count == RAP_MASK_ITEM || b * RAP_SPAN + k < count) {
                const int positive = half ? ((const int16_t *)values)[span + k] > 0
                                          : ((const float *)values)[span + k] > 0.0F;
                bits[k] |= (uint16_t)-positive & bit;
            }
    }
    RAP_EACH (k)
        words[k] = bits[k];
}

RAP_KERNEL void rap_unmask_item(bool half, int count, const void *from, void *to, size_t first,
                                const uint16_t *words)
{
    uint16_t bits[RAP_SPAN];
    RAP_EACH (k)
        bits[k] = words[k];
    for (int b = 0; b < RAP_MASK_BITS; b++)
        RAP_EACH (k) {
            const int i = b * RAP_SPAN + k;
            const bool open = (uint16_t)(bits[k] & (uint16_t)(1U << b)) != 0;
            if (count != RAP_MASK_ITEM && i >= count)
                continue;
            if (half) {
                const uint16_t value = ((const uint16_t *)from + first)[i];
                ((uint16_t *)to + first)[i] = open ? value : (uint16_t)0;
            } else {
                const float value = ((const float *)from + first)[i];
                ((float *)to + first)[i] = open ? value : 0.0F;
            }
        }
}

/* Calls `item` with its first two arguments as constants wherever that is possible. */
#define RAP_MASK_DISPATCH(item, values, y, ...)                                                    \
    do {                                                                                           \
        const int left = (int)rap_pixel(values, 1, 0, 0) - (y) * RAP_MASK_ITEM;                    \
        if (left < RAP_MASK_ITEM)                                                                  \
            item((values)->type == RAP_BF16, left, __VA_ARGS__);                                   \
        else if ((values)->type == RAP_BF16)                                                       \
            item(true, RAP_MASK_ITEM, __VA_ARGS__);                                                \
        else                                                                                       \
            item(false, RAP_MASK_ITEM, __VA_ARGS__);                                               \
    } while (0)

RAP_KERNEL void rap_mask(const rap_args *a, int n, int y, int x, int i)
{
    (void)x, (void)i;
    const size_t first = rap_pixel(&a->in[0], n, 0, 0) + (size_t)y * RAP_MASK_ITEM;
    RAP_MASK_DISPATCH(rap_mask_item, &a->in[0], y, a->in[0].data, first,
                      rap_mask_words(&a->out[0], n, y));
}

RAP_KERNEL void rap_unmask(const rap_args *a, int n, int y, int x, int i)
{
    (void)x, (void)i;
    const size_t first = rap_pixel(&a->in[0], n, 0, 0) + (size_t)y * RAP_MASK_ITEM;
    RAP_MASK_DISPATCH(rap_unmask_item, &a->in[0], y, a->in[0].data, a->out[0].data, first,
                      rap_mask_words(&a->in[RAP_IN_GATE], n, y));
}

#endif
