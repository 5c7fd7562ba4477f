/* From an fp32 image in levels (0 to 255) to a network's input in one pass, and the adjoint.
 * host/base/step.h lists the parts. */
#pragma once

#include "kernels/span.h"

/* The image's size and position on the canvas, stored as four RAP_I32 channels. */
typedef struct {
    int32_t height, width, top, left;
} rap_placement;

enum { RAP_LARGEST_CELL = 2, RAP_MAX_CELL_CHANNELS = 16 };

RAP_KERNEL rap_placement rap_placement_of(const rap_args *a, const rap_view *image, int n)
{
    if (a->params.parts & RAP_PART_PLACE)
        return ((const rap_placement *)a->in[RAP_IN_PLACEMENT].data)[n];
    const rap_placement whole = {image->h, image->w, 0, 0};
    return whole;
}

RAP_KERNEL float rap_present_scale(const rap_args *a)
{
    return a->params.parts & RAP_PART_HALVE ? 1.0F / (float)(1U << a->cursor->scale) : 1.0F;
}

/* The three channels of the canvas at (y, x). Outside it lies the convolution's padding. */
RAP_KERNEL void rap_present_pixel(const rap_args *a, int n, int y, int x, float *rgb)
{
    const rap_view *image = &a->in[RAP_IN_X], *pool = &a->in[RAP_IN_POOL];
    const unsigned parts = a->params.parts;
    const bool placed = parts & RAP_PART_PLACE;
    const bool outside = y < 0 || y >= (placed ? a->params.present.canvas_height : image->h) ||
                         x < 0 || x >= (placed ? a->params.present.canvas_width : image->w);
    RAP_UNROLL
    for (int c = 0; c < 3; c++)
        rgb[c] = outside ? a->params.present.padding[c] : 0.0F;
    if (outside)
        return;

    const rap_placement place = rap_placement_of(a, image, n);
    y -= place.top;
    x -= place.left;
    if (y >= 0 && y < place.height && x >= 0 && x < place.width) {
        if (placed) {
            y = y * image->h / place.height;
            x = x * image->w / place.width;
        }
        const float *source = rap_floats(image) + rap_pixel(image, n, y, x);
        const float scale = rap_present_scale(a);
        if (parts & RAP_PART_MIX) {
            const int partner = ((const int32_t *)a->in[RAP_IN_PARTNER].data)[n];
            const uint8_t *other = (const uint8_t *)pool->data + rap_pixel(pool, partner, y, x);
            RAP_UNROLL
            for (int c = 0; c < 3; c++) {
                const float sum = source[c] + a->params.present.mix * (float)other[c];
                rgb[c] = scale * (a->params.present.clips ? rap_clamp(sum, 0.0F, 255.0F) : sum);
            }
        } else {
            RAP_UNROLL
            for (int c = 0; c < 3; c++)
                rgb[c] = scale * source[c];
        }
    }
    if (parts & RAP_PART_NORMALISE) {
        RAP_UNROLL
        for (int c = 0; c < 3; c++)
            rgb[c] = (rgb[c] - a->params.present.mean[c]) * a->params.present.gain[c];
    }
}

RAP_INLINE rap_extent rap_present_extent(const rap_args *a)
{
    return rap_pixel_extent(&a->out[0]);
}

RAP_KERNEL void rap_present(const rap_args *a, int n, int y, int x, int i)
{
    enum { SPANS = (RAP_MAX_CELL_CHANNELS + RAP_SPAN - 1) / RAP_SPAN };
    const rap_view *output = &a->out[0];
    float values[SPANS * RAP_SPAN] = {0.0F};
    const int cell = a->params.present.cell == RAP_LARGEST_CELL ? RAP_LARGEST_CELL : 1;
    RAP_UNROLL
    for (int p = 0; p < RAP_LARGEST_CELL * RAP_LARGEST_CELL; p++)
        if (p < cell * cell)
            rap_present_pixel(a, n, y * cell + p / RAP_LARGEST_CELL - a->params.present.top,
                              x * cell + p % RAP_LARGEST_CELL - a->params.present.left,
                              &values[3 * p]);
    RAP_UNROLL
    for (i = 0; i < SPANS; i++)
        if (i * RAP_SPAN < output->c)
            rap_store(&values[i * RAP_SPAN], output, rap_pixel(output, n, y, x), i);
}

/* Adds the gradient at the canvas's pixel (y, x) to `rgb`. */
RAP_KERNEL void rap_present_gather(const rap_args *a, int n, int y, int x, float *rgb)
{
    const rap_view *gradient = &a->in[RAP_IN_X];
    int channel = 0;
    y += a->params.present.top;
    x += a->params.present.left;
    if (a->params.present.cell == RAP_LARGEST_CELL) {
        channel = 3 * (y % RAP_LARGEST_CELL * RAP_LARGEST_CELL + x % RAP_LARGEST_CELL);
        y /= RAP_LARGEST_CELL;
        x /= RAP_LARGEST_CELL;
    }
    if (y >= gradient->h || x >= gradient->w)
        return; /* the stride skipped the last row or column */
    const size_t index = rap_pixel(gradient, n, y, x) + channel;
    RAP_UNROLL
    for (int c = 0; c < 3; c++)
        rgb[c] += rap_get(gradient->data, gradient->type, index + c);
}

RAP_INLINE rap_extent rap_present_backward_extent(const rap_args *a)
{
    return rap_present_extent(a);
}

/* Each source pixel sums the canvas pixels that read it. Mixing and its clip pass the gradient
 * unchanged. */
RAP_KERNEL void rap_present_backward(const rap_args *a, int n, int y, int x, int i)
{
    (void)i;
    const rap_view *image = &a->out[0];
    float rgb[3] = {0.0F, 0.0F, 0.0F};
    if (a->params.parts & RAP_PART_PLACE) {
        const rap_placement place = rap_placement_of(a, image, n);
        const int last_row = rap_ceil_div((y + 1) * place.height, image->h);
        const int first_column = rap_ceil_div(x * place.width, image->w);
        const int last_column = rap_ceil_div((x + 1) * place.width, image->w);
        for (int r = rap_ceil_div(y * place.height, image->h); r < last_row; r++)
            for (int s = first_column; s < last_column; s++)
                rap_present_gather(a, n, place.top + r, place.left + s, rgb);
    } else {
        rap_present_gather(a, n, y, x, rgb);
    }
    const float scale = rap_present_scale(a);
    const bool normalised = a->params.parts & RAP_PART_NORMALISE;
    RAP_UNROLL
    for (int c = 0; c < 3; c++)
        rap_put(image->data, image->type, rap_pixel(image, n, y, x) + c,
                rgb[c] * scale * (normalised ? a->params.present.gain[c] : 1.0F));
}
