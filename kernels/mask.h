/* One-bit ReLU masks of dense tensors. An item is 16 spans in a row; bit b of its word k stands for
 * element k of span b, so packing takes no step across a vector's lanes. The kernels test and copy
 * bf16 numbers as integers, which saves converting them. */
#pragma once

#include "kernels/span.h"

enum { RAP_MASK_BITS = 16, RAP_MASK_ITEM = RAP_MASK_BITS * RAP_SPAN, RAP_MASK_LARGEST_ITEM = 512 };

/* The size of a mask, as RAP_U8 channels, on any device. */
RAP_INLINE int rap_mask_bytes(int elements)
{
    return ((elements - 1) / RAP_MASK_LARGEST_ITEM + 1) * (RAP_MASK_LARGEST_ITEM / 8);
}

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

/* Writes where in[0] is positive to out[0]. */
RAP_KERNEL void rap_mask(const rap_args *a, int n, int y, int x, int i)
{
    (void)x, (void)i;
    const size_t first = rap_pixel(&a->in[0], n, 0, 0) + (size_t)y * RAP_MASK_ITEM;
    RAP_MASK_DISPATCH(rap_mask_item, &a->in[0], y, a->in[0].data, first,
                      rap_mask_words(&a->out[0], n, y));
}

RAP_INLINE rap_extent rap_unmask_extent(const rap_args *a)
{
    return rap_mask_extent(a);
}

/* in[0] where the mask in[RAP_IN_GATE] is set, and 0 elsewhere. The output may be the input. */
RAP_KERNEL void rap_unmask(const rap_args *a, int n, int y, int x, int i)
{
    (void)x, (void)i;
    const size_t first = rap_pixel(&a->in[0], n, 0, 0) + (size_t)y * RAP_MASK_ITEM;
    RAP_MASK_DISPATCH(rap_unmask_item, &a->in[0], y, a->in[0].data, a->out[0].data, first,
                      rap_mask_words(&a->in[RAP_IN_GATE], n, y));
}
