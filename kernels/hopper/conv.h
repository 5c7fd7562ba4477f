/* One convolution. When the warp groups take turns, one writes its tile while the other multiplies.
 */
#pragma once

#include "kernels/hopper/share.h"

/* Copies 64 channels of the addend under the tile, into a stage that has been claimed. */
template <class F>
RAP_KERNEL void rap_copy_addend(const rap_tile_args &a, const rap_ring<F> &r, rap_stop s,
                                rap_offset phase, int channel)
{
    rap_copy_pixels(r.stage(), &a.addend, s.n, s.y * a.tiling.output_pace.y,
                    s.x * a.tiling.output_pace.x, channel, phase.y, phase.x, r.full());
}

template <class F>
RAP_KERNEL void rap_fill_tile(const rap_tile_args &a, rap_ring<F> &r, rap_tile at)
{
    const rap_tiling &t = a.tiling;
    const rap_tile_phase &phase = t.phases[at.phase];
    const rap_stop s = rap_find_stop(t, at.row);
    const uint16_t *weights =
        a.ending.weights +
        ((size_t)phase.first_step * t.padded_columns + at.column) * RAP_TILE_DEPTH;
    const auto start_step = [&] {
        r.claim(F::PIXEL_BYTES + F::WEIGHT_BYTES);
        rap_copy_bytes(r.stage() + F::PIXEL_BYTES, weights, F::WEIGHT_BYTES, r.full());
        weights += (size_t)t.padded_columns * RAP_TILE_DEPTH;
    };
    const auto fill_addend = [&] {
        for (int c = 0; c < F::COLUMNS; c += RAP_TILE_DEPTH, r.count++) {
            r.claim(F::PIXEL_BYTES);
            rap_copy_addend(a, r, s, phase.at, at.column + c);
        }
    };
    if (a.add)
        fill_addend();
    for (int i = 0; i < t.projection_steps; i++, r.count++) {
        start_step();
        rap_copy_addend(a, r, s, phase.at, i * RAP_TILE_DEPTH);
    }
    for (int tap = phase.first_tap; tap < phase.first_tap + phase.taps; tap++)
        for (int i = 0; i < t.tap_steps; i++, r.count++) {
            start_step();
            rap_copy_pixels(r.stage(), &a.input, s.n, t.first.y + s.y * t.pace.y,
                            t.first.x + s.x * t.pace.x, i * RAP_TILE_DEPTH, t.taps[tap].y,
                            t.taps[tap].x, r.full());
        }
    if (a.join)
        fill_addend();
}

template <class F>
RAP_KERNEL void rap_empty_tile(const rap_tile_args &a, rap_ring<F> &r, rap_tile at, unsigned round,
                               unsigned group)
{
    using share = rap_share<F::BANDS, F::COLUMNS>;
    const int steps = a.tiling.phases[at.phase].steps;
    if (!F::SHARED && round % 2 != group) {
        r.count += steps + (a.add || a.join ? share::PLANES : 0);
        return;
    }
    share mine;
    const auto add = [&] {
        RAP_TIMES (plane, share::PLANES) {
            r.await_full();
            mine.add(r.stage(), plane);
            rap_fence_engines();
            rap_arrive_as_warp(r.free());
            r.count++;
        }
    };
    const auto end_turn = [&](bool now) {
        if (!F::SHARED && now)
            rap_arrive_as_warp(r.turn(group ^ 1));
    };
    const unsigned skipped = F::SHARED ? group * F::ROWS / 2 : 0;
    mine.locate(a.tiling, at, skipped, a.ending.c);
    mine.fetch_gates(a.ending, at.column);
    mine.start(a.ending.bias + at.column);
    /* Without turns, a group could mistake an earlier lap of the ring for its own. */
    if (!F::SHARED && round > 0)
        rap_barrier_wait(r.turn(group), (round - 1) / 2 % 2);
    if (a.add)
        add();
    if (steps > 0)
        mine.multiply(r, steps, skipped, [&] { end_turn(!a.join); });
    mine.gate(a.ending);
    if (a.join)
        add();
    end_turn(steps == 0 || a.join);
    mine.finish(a.ending, at.column);
    mine.store(a.ending, at.column);
}

template <class F> RAP_KERNEL void rap_tiled_conv(const rap_tile_args &a)
{
    rap_run_ring<F>(
        a, [&](rap_ring<F> &r, rap_tile at) { rap_fill_tile(a, r, at); },
        [&](rap_ring<F> &r, rap_tile at, unsigned round, unsigned group) {
            rap_empty_tile(a, r, at, round, group);
        });
}
