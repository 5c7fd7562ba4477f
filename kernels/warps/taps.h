/* A warp moves pixels: each output pixel is a weighted sum over a few rows times a few columns of
 * the input. Each file here gives one kind, as
 *
 *     rap_NAME_plan                                         what is drawn for an image
 *     void rap_NAME_draw(args, n, plan)                     draws it, for the subjects in[0]
 *     void rap_NAME_taps(args, plan, y, x, rows, columns)   says what an output pixel reads
 *
 * kernels/warping.h derives the transform and its exact adjoint from those. */
#pragma once

#include "kernels/random.h"

enum { RAP_MOST_TAPS = 4, RAP_PLAN_WORDS = 64 };

/* `count` neighbours on one axis. */
typedef struct {
    int first, count;
    float weights[RAP_MOST_TAPS];
} rap_taps;

RAP_KERNEL rap_taps rap_one_tap(int index, int size, float weight)
{
    const rap_taps taps = {index, index >= 0 && index < size, {weight, 0.0F, 0.0F, 0.0F}};
    return taps;
}

/* Interpolates among the pixels from `begin` up to `end`, with zeros around them. */
RAP_KERNEL rap_taps rap_linear_taps(float position, int begin, int end)
{
    const float low = floorf(position), rest = position - low;
    const int first = (int)low;
    const bool cut = first < begin;
    const rap_taps taps = {first + cut,
                           rap_greater(rap_lesser(first + 2, end) - rap_greater(first, begin), 0),
                           {cut ? rest : 1.0F - rest, rest, 0.0F, 0.0F}};
    return taps;
}

/* As PyTorch resizes, without antialiasing. */
RAP_KERNEL rap_taps rap_resizing_taps(int index, int from, int to, bool bilinear)
{
    if (!bilinear)
        return rap_one_tap(index * from / to, from, 1.0F);
    const float position = ((float)index + 0.5F) * ((float)from / (float)to) - 0.5F;
    return rap_linear_taps(rap_clamp(position, 0.0F, (float)(from - 1)), 0, from);
}

/* An axis is resized to `size`, placed on a canvas of zeros, and the canvas resized to the axis. */
typedef struct {
    int size, offset, canvas;
} rap_framing;

/* A bilinear `size` is at least half of the `length`, so that the taps are neighbours. */
RAP_KERNEL rap_taps rap_framing_taps(rap_framing framing, int index, int length, bool bilinear)
{
    const rap_taps outer = rap_resizing_taps(index, framing.canvas, length, bilinear);
    rap_taps taps = {0, 0, {0.0F, 0.0F, 0.0F, 0.0F}};
    RAP_TIMES (j, 2) {
        const int middle = outer.first + j - framing.offset;
        if (j >= outer.count || middle < 0 || middle >= framing.size)
            continue;
        const rap_taps inner = rap_resizing_taps(middle, length, framing.size, bilinear);
        taps.first = taps.count ? taps.first : inner.first;
        const int at = inner.first - taps.first;
        taps.count = at + inner.count;
        RAP_TIMES (k, RAP_MOST_TAPS)
            taps.weights[k] +=
                outer.weights[j] *
                (k == at ? inner.weights[0] : (k == at + 1 ? inner.weights[1] : 0.0F));
    }
    return taps;
}

/* One word sizes both axes, so an image keeps its proportions. Unless it may lie `flush`, it leaves
 * the canvas's last row and column black. */
RAP_KERNEL rap_framing rap_frame(rap_random random, int axis, int least, int sizes, int canvas,
                                 bool flush)
{
    const int size = least + rap_below(random.word[0], sizes);
    const rap_framing framing = {
        size, rap_below(axis ? random.word[2] : random.word[1], canvas - size + flush), canvas};
    return framing;
}

/* A cyclic shift, or with `flipped` a mirror image. */
RAP_KERNEL int rap_moved_index(int index, int length, int shift, bool flipped)
{
    return flipped ? length - 1 - index : (index < shift ? index - shift + length : index - shift);
}
