/* Changes each pixel of the image in[1] where it is, for the subjects in[0]. out[1], if present,
 * gets the slope. */
#pragma once

#include "kernels/warps/blocks.h"

enum { RAP_CELLS = 9 };

/* SIA's gains, noise and clipping, by the plans in[2]. What rounding alone takes past the range
 * keeps its gradient. */
RAP_KERNEL void rap_paint_blocks(const rap_args *a, int n, int y, int x, float *rgb, float *slopes)
{
    const rap_block_plan *block = rap_block_at(rap_blocks_plan_of(&a->in[2], n), y, x);
    if (block->operation == RAP_BLOCK_NOISE) {
        const rap_random random =
            rap_draw(rap_subject_of(&a->in[0], n)->key, RAP_STREAM_BLOCK_NOISE,
                     a->cursor->iteration, a->cursor->copy, y * a->in[1].w + x);
        RAP_TIMES (c, 3)
            rgb[c] += 16.0F * (2.0F * rap_uniform(random.word[c]) - 1.0F);
    }
    const bool clips = block->operation == RAP_BLOCK_NOISE || block->operation == RAP_BLOCK_RESIZE;
    RAP_TIMES (c, 3) {
        const float value = clips ? rap_clamp(rgb[c], 0.0F, 255.0F) : rgb[c];
        slopes[c] = fabsf(value - rgb[c]) < 1e-3F ? block->gains[c] : 0.0F;
        rgb[c] = value * block->gains[c];
    }
}

/* Everywhere: unless in[2] is 0, all but that cell of a 3 x 3 grid takes ImageNet's mean colour. */
RAP_KERNEL void rap_paint_cell(const rap_args *a, int n, int y, int x, float *rgb, float *slopes)
{
    const int cell = ((const int32_t *)a->in[2].data)[n] - 1;
    const int height = a->in[1].h / 3, width = a->in[1].w / 3;
    y -= cell / 3 * height;
    x -= cell % 3 * width;
    if (cell < 0 || (y >= 0 && y < height && x >= 0 && x < width))
        return;
    const float mean[3] = {0.485F, 0.456F, 0.406F};
    RAP_TIMES (c, 3) {
        rgb[c] = 255.0F * mean[c];
        slopes[c] = 0.0F;
    }
}

/* RPA: the samples take turns with `count` sizes of patch, 1, 3, 5, ... A `rate` of the patches of
 * all channels are dimmed at random, pixel by pixel. */
RAP_KERNEL void rap_paint_patches(const rap_args *a, int n, int y, int x, float *rgb)
{
    const int side = 1 + 2 * (a->cursor->sample % a->params.paint.count);
    const int rows = a->in[1].h / side, columns = a->in[1].w / side, count = 3 * rows * columns;
    if (y >= rows * side || x >= columns * side)
        return;
    const rap_dice dice = rap_dice_for(a, n, RAP_STREAM_PROBE);
    const int pixel = y * a->in[1].w + x, patch = y / side * columns + x / side;
    const rap_random gains = rap_draw(dice.key, dice.stream, dice.iteration, dice.copy, pixel);
    const rap_random choice =
        rap_draw(dice.key, RAP_STREAM_PATCHES, dice.iteration, dice.copy, side == 1 ? pixel : 0);
    RAP_TIMES (c, 3) {
        const bool chosen =
            side == 1 ? rap_uniform(choice.word[c]) < a->params.paint.rate
                      : rap_permute(choice, rap_square_side(count), count, 3 * patch + c) <
                            (int)(a->params.paint.rate * (float)count);
        rgb[c] *= chosen ? rap_uniform(gains.word[c]) : 1.0F;
    }
}

/* SAFER: of `count` x `count` blocks, each comes with the probability `rate` from the image of the
 * pool in[2] that in[3] names. */
RAP_KERNEL void rap_paint_graft(const rap_args *a, int n, int y, int x, float *rgb)
{
    const int count = a->params.paint.count;
    rap_dice dice = rap_dice_for(a, n, RAP_STREAM_PROBE);
    dice.next = y * count / a->in[1].h * count + x * count / a->in[1].w;
    if (rap_uniform(rap_roll(&dice)) >= a->params.paint.rate)
        return;
    const size_t pixel = rap_pixel(&a->in[2], ((const int32_t *)a->in[3].data)[n], y, x);
    RAP_TIMES (c, 3)
        rgb[c] = (float)((const uint8_t *)a->in[2].data)[pixel + c];
}

RAP_INLINE rap_extent rap_paint_extent(const rap_args *a)
{
    return rap_pixel_extent(&a->out[0]);
}

RAP_KERNEL void rap_paint(const rap_args *a, int n, int y, int x, int i)
{
    (void)i;
    const size_t pixel = rap_pixel(&a->out[0], n, y, x);
    const float *source = rap_floats(&a->in[1]) + pixel;
    float rgb[3] = {source[0], source[1], source[2]}, slopes[3] = {1.0F, 1.0F, 1.0F};
    if (a->params.paint.kind == RAP_PAINT_BLOCKS)
        rap_paint_blocks(a, n, y, x, rgb, slopes);
    else if (a->params.paint.kind == RAP_PAINT_CELL)
        rap_paint_cell(a, n, y, x, rgb, slopes);
    else if (a->params.paint.kind == RAP_PAINT_PATCHES)
        rap_paint_patches(a, n, y, x, rgb);
    else
        rap_paint_graft(a, n, y, x, rgb);
    RAP_TIMES (c, 3) {
        rap_floats(&a->out[0])[pixel + c] = rgb[c];
        if (a->out[1].data)
            rap_floats(&a->out[1])[pixel + c] = slopes[c];
    }
}

RAP_INLINE rap_extent rap_draw_cell_extent(const rap_args *a)
{
    return rap_image_extent(&a->out[0]);
}

/* Of each `copies` copies, the first is the whole image, and the others get different cells. */
RAP_KERNEL void rap_draw_cell(const rap_args *a, int n, int y, int x, int i)
{
    (void)y, (void)x, (void)i;
    const int copies = a->params.cell.copies,
              turn = a->cursor->turn % (copies ? copies : RAP_CELLS + 1);
    const rap_dice dice = rap_dice_for(a, n, RAP_STREAM_CELL);
    const rap_random order = rap_draw(dice.key, dice.stream, dice.iteration, dice.copy - turn, 0);
    ((int32_t *)a->out[0].data)[n] =
        copies && turn ? 1 + rap_permute(order, 3, RAP_CELLS, turn - 1) : turn;
}
