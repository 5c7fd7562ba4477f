/* Applies any of kernels/warps/ to a dense fp32 image in[0], by the plans in[1].
 *
 * A warp may fold over itself, so its adjoint scatters. It adds whole numbers, whose sum does not
 * depend on their order. */
#pragma once

#include "kernels/warps/bend.h"
#include "kernels/warps/blocks.h"
#include "kernels/warps/link.h"
#include "kernels/warps/resize.h"
#include "kernels/warps/strips.h"

#define RAP_PLAN_FITS(NAME, name)                                                                  \
    static_assert(sizeof(rap_##name##_plan) <= sizeof(int32_t[RAP_PLAN_WORDS]), #name);
RAP_WARPS(RAP_PLAN_FITS)

RAP_INLINE rap_extent rap_draw_warp_extent(const rap_args *a)
{
    return rap_image_extent(&a->out[0]);
}

RAP_KERNEL void rap_draw_warp(const rap_args *a, int n, int y, int x, int i)
{
    (void)i;
    void *plan = (int32_t *)a->out[0].data + rap_pixel(&a->out[0], n, y, x);
#define RAP_CASE(NAME, name)                                                                       \
    if (a->params.warp.kind == RAP_WARP_##NAME)                                                    \
        rap_##name##_draw(a, n, (rap_##name##_plan *)plan);
    RAP_WARPS(RAP_CASE)
#undef RAP_CASE
}

RAP_KERNEL void rap_warp_taps(const rap_args *a, int n, int y, int x, rap_taps *rows,
                              rap_taps *columns)
{
    const void *plan = (const int32_t *)a->in[1].data + rap_pixel(&a->in[1], n, 0, 0);
    *rows = *columns = rap_one_tap(0, 0, 0.0F);
#define RAP_CASE(NAME, name)                                                                       \
    case RAP_WARP_##NAME:                                                                          \
        rap_##name##_taps(a, (const rap_##name##_plan *)plan, y, x, rows, columns);                \
        break;
    switch (a->params.warp.kind) {
        RAP_WARPS(RAP_CASE)
    }
#undef RAP_CASE
}

#define RAP_EACH_TAP(k, taps)                                                                      \
    RAP_TIMES (k, RAP_MOST_TAPS)                                                                   \
        if (k < (taps).count)

RAP_INLINE rap_extent rap_warp_extent(const rap_args *a)
{
    return rap_pixel_extent(&a->out[0]);
}

RAP_KERNEL void rap_warp(const rap_args *a, int n, int y, int x, int i)
{
    (void)i;
    rap_taps rows, columns;
    rap_warp_taps(a, n, y, x, &rows, &columns);
    float rgb[3] = {0.0F, 0.0F, 0.0F};
    RAP_EACH_TAP (r, rows) {
        RAP_EACH_TAP (s, columns) {
            const float *source =
                rap_floats(&a->in[0]) + rap_pixel(&a->in[0], n, rows.first + r, columns.first + s);
            RAP_TIMES (c, 3)
                rgb[c] += rows.weights[r] * columns.weights[s] * source[c];
        }
    }
    RAP_TIMES (c, 3)
        rap_floats(&a->out[0])[rap_pixel(&a->out[0], n, y, x) + c] = rgb[c];
}

/* No sum exceeds that of the gradient's absolute values, which is 2^60 units. */
#define RAP_UNITS 0x1p60F

RAP_KERNEL void rap_scatter_pixel(const rap_args *a, int n, int y, int x, float total)
{
    rap_taps rows, columns;
    rap_warp_taps(a, n, y, x, &rows, &columns);
    float rgb[3];
    RAP_TIMES (c, 3)
        rgb[c] = rap_floats(&a->in[0])[rap_pixel(&a->in[0], n, y, x) + c] / total * RAP_UNITS;
    RAP_EACH_TAP (r, rows) {
        RAP_EACH_TAP (s, columns) {
            unsigned long long *sums =
                (unsigned long long *)a->out[0].data +
                rap_pixel(&a->out[0], n, rows.first + r, columns.first + s) / 2;
            RAP_TIMES (c, 3) {
                const long long units = (long long)(rows.weights[r] * columns.weights[s] * rgb[c]);
#ifdef RAP_GPU
                atomicAdd(&sums[c], (unsigned long long)units);
#else
                sums[c] += (unsigned long long)units;
#endif
            }
        }
    }
}

/* On a CPU one thread takes a whole image, and needs no atomics. */
RAP_INLINE rap_extent rap_scatter_extent(const rap_args *a)
{
#ifdef RAP_GPU
    return rap_pixel_extent(&a->in[0]);
#else
    return rap_image_extent(&a->in[0]);
#endif
}

/* Adds the gradient in[0], whose absolute values sum to in[3], to out[0], in which each two
 * channels hold one 64-bit number. */
RAP_KERNEL void rap_scatter(const rap_args *a, int n, int y, int x, int i)
{
    (void)i;
    const float total = rap_floats(&a->in[3])[n];
    if (!(total > 0.0F && total < INFINITY))
        return;
#ifdef RAP_GPU
    rap_scatter_pixel(a, n, y, x, total);
#else
    for (y = 0; y < a->in[0].h; y++)
        for (x = 0; x < a->in[0].w; x++)
            rap_scatter_pixel(a, n, y, x, total);
#endif
}

RAP_INLINE rap_extent rap_settle_extent(const rap_args *a)
{
    return rap_element_extent(&a->out[0]);
}

/* Those sums in[0] as floats, given the same total in[1]. */
RAP_KERNEL void rap_settle(const rap_args *a, int n, int y, int x, int i)
{
    const size_t index = rap_pixel(&a->out[0], n, y, x) + i;
    rap_floats(&a->out[0])[index] =
        (float)((const long long *)a->in[0].data)[index] / RAP_UNITS * rap_floats(&a->in[1])[n];
}
