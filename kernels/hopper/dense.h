/* A dense block's batch norm, ReLU and 1x1 convolution. The pixels pass through registers on their
 * way to the tensor cores, so the normalised copy of the block never reaches memory. */
#pragma once

#include "kernels/hopper/conv.h"

struct rap_dense_layer {
    using form = rap_form<64, RAP_DENSE_OUTPUTS, true>;

    /* As rap_pointwise() computes it. A span past the last channel meets weights of zero. */
    static RAP_METHOD void normalise(const rap_dense_args &a, rap_share<1, RAP_TILE_DEPTH> &input,
                                     unsigned stage, int column)
    {
        RAP_TIMES (span, 2) {
            const int at =
                rap_lesser(column + 32 * span + input.first_column, a.input.c - RAP_SPAN);
            rap_staged scale, shift;
            rap_span_move(&scale, a.scale + at, RAP_F32);
            rap_span_move(&shift, a.shift + at, RAP_F32);
            RAP_TIMES (line, 2) {
                const rap_staged values = input.read(stage, line, span);
                RAP_EACH (k)
                    input.sum(line, span, k) =
                        rap_from_bf16(values.bf16[k]) * scale.f32[k] + shift.f32[k];
            }
        }
        input.finish(a.input, column);
    }

    static RAP_METHOD void empty(const rap_dense_args &a, rap_ring<form> &r, rap_tile at,
                                 unsigned group)
    {
        const rap_tile_ending &ending = a.conv.ending;
        rap_share<1, RAP_TILE_DEPTH> input;
        rap_share<1, RAP_DENSE_OUTPUTS> output;
        input.locate(a.conv.tiling, at, 64 * group, a.input.c);
        output.locate(a.conv.tiling, at, 64 * group, ending.c);
        output.start(ending.bias);
        output.pin();
        int column = 0;
        RAP_ROLLED
        do {
            r.await_full();
            normalise(a, input, r.stage(), column);
            const uint64_t weights = rap_swizzled_matrix(r.stage() + form::PIXEL_BYTES);
            rap_products_begin();
            RAP_TIMES (k, RAP_TILE_DEPTH / 16)
                rap_multiply(output.sums[0], input.operand(k), weights + 2 * k);
            rap_products_end();
            rap_products_wait<0>();
            rap_arrive_as_warp(r.free());
            r.count++;
        } while ((column += RAP_TILE_DEPTH) < a.input.c);
        output.pin();
        output.finish(ending, 0);
        output.store(ending, 0);
    }

    static RAP_METHOD void run(const rap_dense_args &a)
    {
        rap_run_ring<form>(
            a.conv, [&](rap_ring<form> &r, rap_tile at) { rap_fill_tile(a.conv, r, at); },
            [&](rap_ring<form> &r, rap_tile at, unsigned, unsigned group) {
                empty(a, r, at, group);
            });
    }
};
