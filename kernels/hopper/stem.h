/* The stem of ResNets and DenseNets with its max pool, in both directions, so that the network's
 * largest tensor never reaches memory. The batch's images stand side by side. A block is one warp
 * group that goes down a band of a strip of them, a row at a time, with a pixel for each column of
 * the product. */
#pragma once

#include "kernels/hopper/ring.h"
#include "kernels/span.h"

enum {
    RAP_STRIP = 128,                        /* pixels in shared memory */
    RAP_STRIP_PACE = 124,                   /* those whose taps and windows are all there */
    RAP_STRIP_PLANE = (RAP_STRIP + 9) * 16, /* room for the taps, and off the last plane's banks */
    RAP_STEM_TAPS = 4,
    RAP_STEM_CELL = 16,
    RAP_STEM_CHANNELS = 64
};

/* The columns that one image takes in a strip, in both directions. */
RAP_INLINE int rap_stem_width(const rap_stem_args &a)
{
    return 2 * a.pooled.w + 6;
}

/* Rows g and g + 8 of a warp's product stand for neighbouring channels. */
RAP_KERNEL int rap_stem_channel(int row)
{
    return row / 16 * 16 + row % 8 * 2 + row % 16 / 8;
}

/* A window's elements are compared as keys: their bits after the ReLU, then 15 less their position.
 * Column 0 of an image is the pool's padding. */
struct rap_stem_forward {
    static constexpr int ROWS = 5, ROW_BYTES = 2 * RAP_STRIP_PLANE; /* one more than the taps */
    static constexpr int KEY_PITCH = 4 * RAP_STEM_CHANNELS + 32, KEYS_AT = ROWS * ROW_BYTES;
    static constexpr int BYTES = KEYS_AT + RAP_STRIP / 2 * KEY_PITCH;
    static constexpr int BLOCKS = 2, PAIRS = RAP_STRIP / 8; /* on a multiprocessor; in a thread */

    const rap_stem_args &a;
    int start, channel, t;
    unsigned base;
    int best[PAIRS][2];

    static RAP_METHOD int larger(int x, int y)
    {
        return x > y ? x : y;
    }

    /* Each window's best key in one row, as if that were its first row. */
    RAP_METHOD void pool_across(const float *sums, int (*keys)[2]) const
    {
        RAP_TIMES (h, 2) {
            int next = 0;
            RAP_TIMES (i, PAIRS) {
                const int j = PAIRS - 1 - i;
                const __nv_bfloat162 pair =
                    __hmax2_nan(__floats2bfloat162_rn(sums[4 * j + 2 * h], sums[4 * j + 2 * h + 1]),
                                __floats2bfloat162_rn(0.0F, 0.0F));
                unsigned bits;
                memcpy(&bits, (const void *)&pair, sizeof bits);
                const int left = (int)(bits << 16 | 15), middle = (int)((bits & ~0xffffU) | 14);
                const int right =
                    (int)__shfl_sync(0xffffffffU, t == 0 ? next : left, (t + 1) % 4, 4);
                keys[j][h] = larger(larger(left, middle), right - 2);
                next = left;
            }
        }
    }

    RAP_METHOD void write_row(int y) const
    {
        RAP_TIMES (j, PAIRS)
            *(int2 *)rap_shared(base + KEYS_AT + (4 * j + t) * KEY_PITCH + 4 * channel) =
                int2{best[j][0], best[j][1]};
        __syncthreads();
        const int span = (int)(threadIdx.x % 8), width = rap_stem_width(a) / 2;
        RAP_TIMES (i, RAP_STRIP / 32) {
            const int q = 16 * i + (int)(threadIdx.x / 8);
            const int n = (start / 2 + q) / width, x = (start / 2 + q) % width;
            rap_staged staged;
            rap_span_move(&staged, rap_shared(base + KEYS_AT + q * KEY_PITCH + 32 * span), RAP_F32);
            int keys[RAP_SPAN];
            memcpy(keys, &staged, sizeof keys);
            RAP_EACH (k)
                staged.bf16[k] = (uint16_t)(keys[k] >> 16);
            if (q >= RAP_STRIP_PACE / 2 || n >= a.pooled.n || x >= a.pooled.w)
                continue;
            ((uint4 *)((uint16_t *)a.pooled.data + rap_pixel(&a.pooled, n, y, x)))[span] =
                staged.wide[0];
            RAP_EACH (k)
                staged.u8[k] = keys[k] >> 16 ? (uint8_t)(~keys[k] & 15) : UINT8_MAX;
            ((uint2 *)((uint8_t *)a.positions.data + rap_pixel(&a.positions, n, y, x)))[span] =
                staged.narrow;
        }
    }

    RAP_METHOD void go_down(int top, int bottom)
    {
        uint4 weights[RAP_STEM_TAPS * RAP_STEM_TAPS], cell[2];
        RAP_TIMES (tap, RAP_STEM_TAPS * RAP_STEM_TAPS) {
            const auto word = [&](int h, int k) {
                return ((const unsigned *)a.weights)[((channel + h) * 16 + tap) * 8 + k + t];
            };
            weights[tap] = {word(0, 0), word(1, 0), word(0, 4), word(1, 4)};
        }
        const float bias[2] = {a.bias[channel], a.bias[channel + 1]};
        const int width = rap_stem_width(a), own = start + (int)threadIdx.x;
        unsigned inside = 0; /* a bit for each of the thread's columns */
        for (int i = 0; i < 2 * PAIRS; i++)
            inside |= ((start + i / 2 * 8 + 2 * t + i % 2) % width - 1U < a.cells.w - 3U) << i;
        const int n = rap_lesser(own / width, a.cells.n - 1);
        const int x = rap_lesser(rap_greater(own % width - 1, 0), a.cells.w - 1);
        const auto fetch = [&](int y) {
            const size_t pixel = rap_pixel(&a.cells, n, rap_lesser(y, a.cells.h - 1), x);
            RAP_TIMES (p, 2)
                cell[p] = ((const uint4 *)((const uint16_t *)a.cells.data + pixel))[p];
        };
        const auto place = [&](int y) {
            RAP_TIMES (p, 2)
                *(uint4 *)rap_shared(base + y % ROWS * ROW_BYTES + p * RAP_STRIP_PLANE +
                                     16 * threadIdx.x) = cell[p];
            fetch(y + 1);
        };
        const int first = rap_greater(2 * top - 1, 0), end = rap_lesser(2 * bottom, a.cells.h - 3);
        fetch(first);
        RAP_TIMES (r, RAP_STEM_TAPS - 1)
            place(first + r);
        RAP_ROLLED
        for (int y = first; y < end; y++) {
            place(y + RAP_STEM_TAPS - 1);
            rap_fence_engines();
            __syncthreads();
            float sums[RAP_STRIP / 2];
            RAP_TIMES (i, RAP_STRIP / 2)
                sums[i] = inside >> (i / 4 * 2 + i % 2) & 1 ? bias[i / 2 % 2] : -INFINITY;
            rap_pin(sums);
            rap_products_begin();
            RAP_TIMES (r, RAP_STEM_TAPS) {
                const uint64_t row =
                    rap_planar_matrix(base + (y + r) % ROWS * ROW_BYTES, RAP_STRIP_PLANE);
                RAP_TIMES (s, RAP_STEM_TAPS)
                    rap_multiply(sums, weights[RAP_STEM_TAPS * r + s], row + s);
            }
            rap_products_end();
            rap_products_wait<0>();
            rap_pin(sums);
            int keys[PAIRS][2];
            pool_across(sums, keys);
            /* An odd row ends one window and starts the next. */
            RAP_TIMES (i, 2 * PAIRS)
                best[i / 2][i % 2] =
                    larger(best[i / 2][i % 2], keys[i / 2][i % 2] - (y % 2 ? 6 : 3));
            if (y >= 2 * top && (y % 2 || y + 1 == end))
                write_row(y / 2);
            if (y % 2)
                memcpy(best, keys, sizeof best);
        }
    }

    static __host__ __device__ int rows(const rap_stem_args &args)
    {
        return args.pooled.h;
    }

    static RAP_METHOD void run(const rap_stem_args &args, int strip, int top, int bottom)
    {
        const int lane = (int)(threadIdx.x % RAP_WARP), warp = (int)(threadIdx.x / RAP_WARP);
        rap_stem_forward self = {
            args,     strip * RAP_STRIP_PACE, rap_stem_channel(16 * warp + lane / 4),
            lane % 4, rap_shared_base(),      {}};
        self.go_down(top, bottom);
    }
};

/* A row of the unpooled gradient adds to four rows of cells, one in each warp. The filter's rows
 * rotate through the warps, so each warp finishes a row of cells in every fourth step. Column 3 of
 * an image is the gradient's first. */
struct rap_stem_backward {
    static constexpr int SPANS = RAP_STEM_CHANNELS / RAP_SPAN, ROW_BYTES = SPANS * RAP_STRIP_PLANE;
    static constexpr int WEIGHT_ROWS = (2 * RAP_STEM_TAPS - 1) * RAP_STEM_CELL;
    static constexpr int WEIGHT_PLANE = (WEIGHT_ROWS + 1) * 16, WEIGHTS_AT = 2 * ROW_BYTES;
    static constexpr int BYTES = WEIGHTS_AT + RAP_STEM_TAPS * SPANS * WEIGHT_PLANE, BLOCKS = 2;

    static RAP_METHOD void place_weights(const rap_stem_args &a, unsigned base)
    {
        constexpr int PIECES = RAP_STEM_TAPS * SPANS;
        RAP_OVERLAP
        for (int i = (int)threadIdx.x; i < WEIGHT_ROWS * PIECES; i += RAP_GROUP_THREADS) {
            const int row = i / PIECES, r = (7 - row / RAP_STEM_CELL) % RAP_STEM_TAPS;
            const int from = rap_stem_channel(row % RAP_STEM_CELL) * RAP_STEM_TAPS + r;
            *(uint4 *)rap_shared(base + WEIGHTS_AT + i % PIECES * WEIGHT_PLANE + 16 * row) =
                __ldg((const uint4 *)a.weights + from * PIECES + i % PIECES);
        }
    }

    struct window {
        rap_pairs gradient;
        uint2 positions;
    };

    static RAP_METHOD window fetch(const rap_stem_args &a, int n, int y, int x, int span)
    {
        const bool there = n < a.pooled.n && y >= 0 && y < a.pooled.h && x >= 0 && x < a.pooled.w;
        const size_t pixel = there ? rap_pixel(&a.positions, n, y, x) / RAP_STEM_CHANNELS : 0;
        const uint4 *gradient =
            (const uint4 *)((const uint16_t *)a.pooled.data + pixel * a.pooled.pitch);
        const uint2 positions = __ldg((const uint2 *)a.positions.data + pixel * SPANS + span);
        return {rap_pairs_of(__ldg(gradient + span)),
                {there ? positions.x : ~0U, there ? positions.y : ~0U}};
    }

    /* As rap_unpool(), but on pairs of channels. Positions are compared as the bf16 0x3f00 + p. */
    static RAP_METHOD void gather(rap_pairs &sum, const window &w, unsigned tap)
    {
        const unsigned wanted = 0x3f003f00 + 0x10001 * tap;
        const auto widen = [](unsigned bytes, unsigned order) {
            return __byte_perm(bytes, 0x3f, order);
        };
        const rap_pairs own = rap_pairs_of({wanted, wanted, wanted, wanted}),
                        chosen = rap_pairs_of(
                            {widen(w.positions.x, 0x4140), widen(w.positions.x, 0x4342),
                             widen(w.positions.y, 0x4140), widen(w.positions.y, 0x4342)});
        RAP_TIMES (k, RAP_SPAN / 2)
            sum.pairs[k] =
                __hfma2(__heq2(chosen.pairs[k], own.pairs[k]), w.gradient.pairs[k], sum.pairs[k]);
    }

    /* Rows 2y - 1 and 2y. Pixels in the pool's padding were never chosen, so they get zeros. */
    static RAP_METHOD void unpool(const rap_stem_args &a, unsigned base, int start, int y)
    {
        constexpr int SQUARES =
            RAP_STRIP / 2 * SPANS / RAP_GROUP_THREADS; /* in a row, for each thread */
        const int span = (int)(threadIdx.x % SPANS), first = (int)(threadIdx.x / SPANS) * SQUARES;
        const unsigned width = rap_stem_width(a) / 2;
        window windows[SQUARES + 1][2];
        RAP_TIMES (i, SQUARES + 1) {
            const unsigned column = start / 2 + first + i - 1;
            RAP_TIMES (up, 2)
                windows[i][up] =
                    fetch(a, (int)(column / width), y - up, (int)(column % width) - 1, span);
        }
        __syncthreads(); /* the last rows have been multiplied */
        RAP_TIMES (i, 4 * SQUARES) {
            const int r = i / 2 % 2, s = i % 2;
            rap_pairs sum = rap_pairs_of({});
            RAP_TIMES (up, 2 - r)
                RAP_TIMES (back, 2 - s)
                    gather(sum, windows[i / 4 + 1 - back][up], 3 * (r + 2 * up) + s + 2 * back);
            *(uint4 *)rap_shared(base + r * ROW_BYTES + span * RAP_STRIP_PLANE +
                                 16 * (2 * (first + i / 4) + s)) = rap_bits_of(sum);
        }
    }

    static RAP_METHOD void write_row(const rap_stem_args &a, const float *sums, int start, int y)
    {
        const int width = rap_stem_width(a), t = (int)(threadIdx.x % 4);
        int x = (start + 2 * t) % width;
        const int image = a.cells.h * a.cells.w, end = a.cells.n * image;
        int row = (start + 2 * t) / width * image + y * a.cells.w;
        __nv_bfloat162 *pairs = (__nv_bfloat162 *)a.cells.data + threadIdx.x % RAP_WARP / 4;
        RAP_TIMES (j, RAP_STRIP / 8) {
            RAP_TIMES (e, 2)
                if (8 * j + 2 * t < RAP_STRIP_PACE && row < end && x + e < a.cells.w)
                    pairs[(size_t)(unsigned)(row + x) * (RAP_STEM_CELL / 2) +
                          e * RAP_STEM_CELL / 2] =
                        __floats2bfloat162_rn(sums[4 * j + e], sums[4 * j + 2 + e]);
            x += 8;
            row += x >= width ? image : 0;
            x -= x >= width ? width : 0;
        }
    }

    /* In pairs of rows. */
    static __host__ __device__ int rows(const rap_stem_args &args)
    {
        return rap_ceil_div(args.cells.h, 2);
    }

    static RAP_METHOD void run(const rap_stem_args &a, int strip, int top, int bottom)
    {
        const unsigned base = rap_shared_base();
        const int start = strip * RAP_STRIP_PACE, end = rap_lesser(2 * bottom, a.cells.h);
        float sums[RAP_STRIP / 2] = {};
        place_weights(a, base);
        RAP_ROLLED
        for (int y = 2 * top - 3; y < end; y++) {
            if (y & 1) {
                unpool(a, base, start, (y + 1) / 2);
                rap_fence_engines();
                __syncthreads();
            }
            const uint64_t weights =
                rap_planar_matrix(base + WEIGHTS_AT + (-y & 3) * RAP_STEM_CELL * 16, WEIGHT_PLANE);
            const uint64_t row = rap_planar_matrix(base + (~y & 1) * ROW_BYTES, RAP_STRIP_PLANE);
            rap_pin(sums);
            rap_products_begin();
            RAP_TIMES (s, RAP_STEM_TAPS)
                RAP_TIMES (k, SPANS / 2)
                    rap_multiply(sums, weights + (s * SPANS + 2 * k) * WEIGHT_PLANE / 16,
                                 row + (2 * k * RAP_STRIP_PLANE / 16 + s));
            rap_products_end();
            rap_products_wait<0>();
            rap_pin(sums);
            if ((int)(threadIdx.x / RAP_WARP) != (y & 3))
                continue;
            if (y >= 2 * top)
                write_row(a, sums, start, y);
            RAP_TIMES (i, RAP_STRIP / 2)
                sums[i] = 0.0F;
        }
    }
};
