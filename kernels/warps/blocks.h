/* SIA: each of 3 x 3 blocks undergoes one operation. Those that move pixels are here; the rest are
 * in kernels/low_pass.h and kernels/paint.h. */
#pragma once

#include "kernels/warps/taps.h"

enum {
    RAP_BLOCK_SHIFT_DOWN,
    RAP_BLOCK_SHIFT_RIGHT,
    RAP_BLOCK_FLIP_ROWS,
    RAP_BLOCK_FLIP_COLUMNS,
    RAP_BLOCK_HALF_TURN,
    RAP_BLOCK_DIM,
    RAP_BLOCK_NOISE,
    RAP_BLOCK_RESIZE,
    RAP_BLOCK_LOW_PASS,
    RAP_BLOCK_DROP
};

typedef struct {
    int operation, shift;
    float gains[3];
} rap_block_plan;

typedef struct {
    int edges[2][4]; /* of the rows and of the columns */
    rap_block_plan blocks[9];
} rap_blocks_plan;

RAP_KERNEL void rap_blocks_draw(const rap_args *a, int n, rap_blocks_plan *plan)
{
    rap_dice dice = rap_dice_for(a, n, RAP_STREAM_BLOCKS);
    RAP_TIMES (axis, 2) {
        const int length = axis ? a->params.warp.width : a->params.warp.height;
        const int one = 1 + rap_below(rap_roll(&dice), length - 1);
        const int other = 1 + rap_below(rap_roll(&dice), rap_greater(length - 2, 0));
        plan->edges[axis][0] = 0;
        plan->edges[axis][1] = rap_lesser(one, other);
        plan->edges[axis][2] = other < one ? one : rap_lesser(other + 1, length);
        plan->edges[axis][3] = length;
    }
    for (int b = 0; b < 9; b++) {
        rap_block_plan *block = &plan->blocks[b];
        block->operation = rap_below(rap_roll(&dice), a->params.warp.operations);
        const int *edges = block->operation == RAP_BLOCK_SHIFT_DOWN ? &plan->edges[0][b / 3]
                                                                    : &plan->edges[1][b % 3];
        const uint32_t word = rap_roll(&dice);
        block->shift = rap_below(word, edges[1] - edges[0]);
        for (int c = 0; c < 3; c++) {
            const float kept = rap_uniform(rap_roll(&dice)) < 0.1F ? 0.0F : 1.0F / 0.9F;
            block->gains[c] = block->operation == RAP_BLOCK_DIM
                                  ? rap_uniform(word)
                                  : (block->operation == RAP_BLOCK_DROP ? kept : 1.0F);
        }
    }
}

RAP_KERNEL int rap_band_of(const rap_blocks_plan *plan, int axis, int index)
{
    return (index >= plan->edges[axis][1]) + (index >= plan->edges[axis][2]);
}

RAP_KERNEL const rap_block_plan *rap_block_at(const rap_blocks_plan *plan, int y, int x)
{
    return &plan->blocks[3 * rap_band_of(plan, 0, y) + rap_band_of(plan, 1, x)];
}

RAP_KERNEL const rap_blocks_plan *rap_blocks_plan_of(const rap_view *plans, int n)
{
    return (const rap_blocks_plan *)((const int32_t *)plans->data + rap_pixel(plans, n, 0, 0));
}

RAP_KERNEL rap_taps rap_block_taps(const rap_blocks_plan *plan, const rap_block_plan *block,
                                   int axis, int index)
{
    const int *edges = &plan->edges[axis][rap_band_of(plan, axis, index)];
    const int length = edges[1] - edges[0], operation = block->operation;
    const rap_framing smaller = {length * 4 / 5 + 1, 0, length * 4 / 5 + 1};
    const bool flipped =
        operation == RAP_BLOCK_FLIP_ROWS + axis || operation == RAP_BLOCK_HALF_TURN;
    const int shift = operation == RAP_BLOCK_SHIFT_DOWN + axis ? block->shift : 0;
    rap_taps taps =
        operation == RAP_BLOCK_RESIZE
            ? rap_framing_taps(smaller, index - edges[0], length, true)
            : rap_one_tap(rap_moved_index(index - edges[0], length, shift, flipped), length, 1.0F);
    taps.first += edges[0];
    return taps;
}

RAP_KERNEL void rap_blocks_taps(const rap_args *a, const rap_blocks_plan *plan, int y, int x,
                                rap_taps *rows, rap_taps *columns)
{
    (void)a;
    const rap_block_plan *block = rap_block_at(plan, y, x);
    *rows = rap_block_taps(plan, block, 0, y);
    *columns = rap_block_taps(plan, block, 1, x);
}
