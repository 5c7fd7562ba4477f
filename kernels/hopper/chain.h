/* Three convolutions of a bottleneck network, in either direction: a narrow one, the 1x1 that
 * widens it and adds the residual, and the next block's 1x1 that narrows it again. Each hands its
 * result on in registers, the wide one in chunks of 64 channels. So the first result never reaches
 * memory, and the wide one is not read back. */
#pragma once

#include "kernels/hopper/conv.h"

template <int FIRST, int LAST> struct rap_chain {
    static constexpr int CHUNK = RAP_TILE_DEPTH, SQUARE_BYTES = CHUNK * RAP_ROW_BYTES;
    /* A chunk's stage holds its addend, the wide layer's weights, the last one's, and a bias. */
    using form = rap_form<64, FIRST, true, LAST * RAP_ROW_BYTES + RAP_SWIZZLE_BYTES>;
    static constexpr int LAST_AT = form::PIXEL_BYTES + form::WEIGHT_BYTES;
    static constexpr int BIAS_AT = LAST_AT + LAST * RAP_ROW_BYTES, BIAS_BYTES = CHUNK * 4;

    static RAP_METHOD void fill(const rap_chain_args &a, rap_ring<form> &r, rap_tile at)
    {
        rap_fill_tile(a.first, r, at);
        const rap_stop s = rap_find_stop(a.first.tiling, at.row);
        for (int column = 0; column < a.wide.c; column += CHUNK, r.count++) {
            r.claim(BIAS_AT + BIAS_BYTES);
            rap_copy_addend(a.first, r, s, {0, 0}, column);
            RAP_TIMES (step, FIRST / RAP_TILE_DEPTH)
                rap_copy_bytes(r.stage() + form::PIXEL_BYTES + step * SQUARE_BYTES,
                               a.wide.weights + (step * a.wide_columns + column) * RAP_TILE_DEPTH,
                               SQUARE_BYTES, r.full());
            rap_copy_bytes(r.stage() + LAST_AT, a.last.weights + column * LAST,
                           LAST * RAP_ROW_BYTES, r.full());
            rap_copy_bytes(r.stage() + BIAS_AT, a.wide.bias + column, BIAS_BYTES, r.full());
        }
    }

    static RAP_METHOD void empty(const rap_chain_args &a, rap_ring<form> &r, rap_tile at,
                                 unsigned group)
    {
        const rap_tiling &t = a.first.tiling;
        rap_share<1, FIRST> first;
        rap_share<1, CHUNK> wide;
        rap_share<1, LAST> last;
        first.locate(t, at, 64 * group, FIRST);
        wide.locate(t, at, 64 * group, a.wide.c);
        last.locate(t, at, 64 * group, LAST);
        first.fetch_gates(a.first.ending, 0);
        wide.fetch_gates(a.wide, 0);
        last.fetch_gates(a.last, 0);
        first.start(a.first.ending.bias);
        first.multiply(r, t.phases[0].steps, 64 * group, [] {});
        first.gate(a.first.ending);
        first.finish(a.first.ending, 0);
        last.start(a.last.bias);
        last.pin();
        int column = 0;
        RAP_ROLLED
        do {
            r.await_full();
            wide.start((const float *)rap_shared(r.stage() + BIAS_AT));
            wide.add(r.stage(), 0);
            wide.pin();
            const uint64_t weights = rap_swizzled_matrix(r.stage() + form::PIXEL_BYTES);
            rap_products_begin();
            RAP_TIMES (k, FIRST / 16)
                rap_multiply(wide.sums[0], first.operand(k),
                             weights + (k / 4 * SQUARE_BYTES / 16 + k % 4 * 2));
            rap_products_end();
            rap_products_wait<0>();
            wide.pin();
            wide.gate(a.wide);
            wide.fetch_gates(a.wide, column + CHUNK);
            wide.finish(a.wide, column);
            rap_products_begin();
            RAP_TIMES (k, CHUNK / 16)
                rap_multiply(last.sums[0], wide.operand(k),
                             weights + (form::WEIGHT_BYTES / 16 + 2 * k));
            rap_products_end();
            wide.store(a.wide, column);
            /* The stage's plain reads fed these products, so they are over too. */
            rap_products_wait<0>();
            rap_arrive_as_warp(r.free());
            r.count++;
        } while ((column += CHUNK) < a.wide.c);
        last.pin();
        last.gate(a.last);
        last.finish(a.last, 0);
        last.store(a.last, 0);
    }

    static RAP_METHOD void run(const rap_chain_args &a)
    {
        rap_run_ring<form>(
            a.first, [&](rap_ring<form> &r, rap_tile at) { fill(a, r, at); },
            [&](rap_ring<form> &r, rap_tile at, unsigned, unsigned group) {
                empty(a, r, at, group);
            });
    }
};
