/* Channels-last tensors as back ends and kernels see them. This is C that nvcc also accepts. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __CUDACC__
#define RAP_INLINE static __host__ __device__ __forceinline__
#else
#define RAP_INLINE static inline __attribute__((always_inline))
#endif

typedef enum { RAP_F32, RAP_BF16, RAP_U8, RAP_I32 } rap_type;

typedef struct {
    void *data; /* on the device; NULL if the operand is absent */
    int n, h, w, c;
    int pitch; /* elements from one pixel to the next: more than c in a channel slice */
    rap_type type;
    size_t lane_bytes; /* from one lane's copy to the next; 0 if all lanes share it */
} rap_view;

RAP_INLINE size_t rap_type_size(rap_type type)
{
    return type == RAP_U8 ? 1 : (type == RAP_BF16 ? 2 : 4);
}

/* The index of a pixel's first channel. */
RAP_INLINE size_t rap_pixel(const rap_view *view, int n, int y, int x)
{
    const size_t row = (unsigned)(n * view->h + y); /* unsigned products are cheaper on a GPU */
    return (row * (unsigned)view->w + (unsigned)x) * (unsigned)view->pitch;
}

RAP_INLINE float rap_from_bf16(uint16_t half)
{
    const uint32_t bits = (uint32_t)half << 16;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Rounds to nearest, ties to even. A NaN must not carry into the sign bit and become zero. */
RAP_INLINE uint16_t rap_to_bf16(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    const uint32_t rounded = bits + 0x7fff + ((bits >> 16) & 1);
    return (uint16_t)((value != value ? bits | 0x400000 : rounded) >> 16);
}

RAP_INLINE float rap_get(const void *data, rap_type type, size_t index)
{
    if (type == RAP_BF16)
        return rap_from_bf16(((const uint16_t *)data)[index]);
    return type == RAP_U8 ? (float)((const uint8_t *)data)[index] : ((const float *)data)[index];
}

RAP_INLINE void rap_put(void *data, rap_type type, size_t index, float value)
{
    if (type == RAP_BF16)
        ((uint16_t *)data)[index] = rap_to_bf16(value);
    else if (type == RAP_U8)
        ((uint8_t *)data)[index] = (uint8_t)value;
    else
        ((float *)data)[index] = value;
}
