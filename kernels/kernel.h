/* What kernel bodies are made of. Each is written once, in the C that nvcc also accepts:
 *
 *     rap_extent rap_NAME_extent(args)      the items of a launch
 *     void rap_NAME(args, n, y, x, i)       computes one item
 *
 * An item gathers its inputs and owns its outputs, or else adds whole numbers to them, so the order
 * of items does not matter. RAP_GPU is defined when the bodies are compiled into __global__
 * kernels. */
#pragma once

#include <assert.h>
#include <math.h>

#include "host/base/step.h"

#ifdef __CUDACC__
#define RAP_KERNEL static __device__ __forceinline__
#define RAP_METHOD __device__ __forceinline__
#define RAP_UNROLL _Pragma("unroll")
#define RAP_VECTOR RAP_UNROLL
#define RAP_ROLLED _Pragma("unroll 1")
#define RAP_OVERLAP _Pragma("unroll 16") /* so that many loads are under way at once */
#else
#define RAP_KERNEL RAP_INLINE
#define RAP_METHOD
#define RAP_UNROLL _Pragma("GCC unroll 6")
#define RAP_VECTOR _Pragma("omp simd")
#define RAP_ROLLED
#define RAP_OVERLAP
#endif

#define RAP_TIMES(i, count) RAP_UNROLL for (int i = 0; i < (count); i++)

typedef struct {
    int n, h, w, depth;
} rap_extent;

RAP_INLINE rap_extent rap_extent_of(int n, int h, int w, int depth)
{
    const rap_extent extent = {n, h, w, depth};
    return extent;
}

RAP_INLINE int rap_ceil_div(int a, int b)
{
    return (a + b - 1) / b;
}

RAP_INLINE int rap_lesser(int a, int b)
{
    return a < b ? a : b;
}

RAP_INLINE int rap_greater(int a, int b)
{
    return a > b ? a : b;
}

/* Comparisons, because they let a NaN through and, unlike fminf, let GCC vectorise. */
RAP_INLINE float rap_clamp(float value, float low, float high)
{
    value = value < low ? low : value;
    return value > high ? high : value;
}

/* Onto the ball around `centre`, and then the range of pixels. */
RAP_INLINE float rap_project_level(float level, float centre, float radius)
{
    return rap_clamp(rap_clamp(level, centre - radius, centre + radius), 0.0F, 255.0F);
}

RAP_INLINE int rap_elements(const rap_view *view)
{
    return view->h * view->w * view->c;
}

/* Items are images. */
RAP_INLINE rap_extent rap_image_extent(const rap_view *view)
{
    return rap_extent_of(view->n, 1, 1, 1);
}

RAP_INLINE rap_extent rap_pixel_extent(const rap_view *view)
{
    return rap_extent_of(view->n, view->h, view->w, 1);
}

/* Items are the elements of dense images, a row at a time. */
RAP_INLINE rap_extent rap_element_extent(const rap_view *view)
{
    return rap_extent_of(view->n, view->h, 1, view->w * view->c);
}

/* rap_pixel(), except that a single pixel stands for all pixels, and a constant for all images. */
RAP_INLINE size_t rap_spread_pixel(const rap_view *view, int n, int y, int x)
{
    const bool single = view->h == 1 && view->w == 1;
    return rap_pixel(view, view->n == 1 ? 0 : n, single ? 0 : y, single ? 0 : x);
}

RAP_INLINE float *rap_floats(const rap_view *view)
{
    return (float *)view->data;
}

/* An optional operand whose first channel says whether to work on an image. */
RAP_INLINE bool rap_skips(const rap_view *when, int n)
{
    return when->data && !((const int32_t *)when->data)[rap_pixel(when, n, 0, 0)];
}

RAP_INLINE const rap_subject *rap_subject_of(const rap_view *subjects, int n)
{
    return (const rap_subject *)subjects->data + n;
}
