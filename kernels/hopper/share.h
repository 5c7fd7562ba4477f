/* One thread's share of a tile: a span of every 32 columns, in two lines of every band of 64 rows.
 * rap_tiling_pack() orders the weights so that its sums are whole spans. */
#pragma once

#include "kernels/hopper/ring.h"
#include "kernels/mask.h"

struct rap_stop {
    int n, y, x;
};

RAP_KERNEL rap_stop rap_find_stop(const rap_tiling &t, unsigned row)
{
    const unsigned line = row / t.stops.x, n = line / t.stops.y;
    return {(int)n, (int)(line - n * t.stops.y), (int)(row - line * t.stops.x)};
}

template <int BANDS, int COLUMNS> struct rap_share {
    static constexpr int LINES = 2 * BANDS, SPANS = COLUMNS / 32, PLANES = COLUMNS / RAP_MASK_PLANE;
    float sums[BANDS][COLUMNS / 2];
    uint4 spans[LINES][SPANS];      /* the finished sums */
    int first_row, first_column;    /* in the tile */
    int pixels[LINES], ends[LINES]; /* of the output, and the columns that exist there */
    unsigned mask_pixels, gates[LINES][PLANES];

    RAP_METHOD float &sum(int line, int span, int k)
    {
        return sums[line / 2][16 * span + 4 * (k / 2) + 2 * (line % 2) + k % 2];
    }
    RAP_METHOD int row(int line) const
    {
        return first_row + 64 * (line / 2) + 8 * (line % 2);
    }
    RAP_METHOD unsigned mask_byte(int line, unsigned column, int plane) const
    {
        return rap_mask_byte(mask_pixels, pixels[line], column / RAP_MASK_PLANE + plane,
                             threadIdx.x % 4);
    }
    /* Columns 16 k and on, as rap_multiply() takes them from registers. */
    RAP_METHOD uint4 operand(int k) const
    {
        const uint4 upper = spans[0][k / 2], lower = spans[1][k / 2];
        return k % 2 ? uint4{upper.z, lower.z, upper.w, lower.w}
                     : uint4{upper.x, lower.x, upper.y, lower.y};
    }

    /* The warp group's rows follow the tile's first `skipped`. The output has `c` channels. */
    RAP_METHOD void locate(const rap_tiling &t, rap_tile at, unsigned skipped, int c)
    {
        const unsigned lane = threadIdx.x % RAP_WARP,
                       warp = threadIdx.x / RAP_WARP % RAP_GROUP_WARPS;
        first_row = (int)(skipped + 16 * warp + lane / 4);
        first_column = (int)(lane % 4 * RAP_SPAN);
        mask_pixels = t.mask_pixels;
        RAP_TIMES (line, LINES) {
            pixels[line] = at.row + row(line);
            ends[line] = pixels[line] < t.n * t.h * t.w ? c : 0;
            if (t.output_pace.x > 1) {
                const rap_stop s = rap_find_stop(t, pixels[line]);
                const int y = s.y * t.output_pace.y + t.phases[at.phase].at.y;
                const int x = s.x * t.output_pace.x + t.phases[at.phase].at.x;
                pixels[line] = (s.n * t.h + y) * t.w + x;
                ends[line] = s.n < t.n && y < t.h ? rap_lesser(t.columns, (t.w - x) * c) : 0;
            }
        }
    }

    RAP_METHOD void fetch_gates(const rap_tile_ending &e, int column)
    {
        RAP_TIMES (line, LINES)
            RAP_TIMES (plane, PLANES)
                gates[line][plane] =
                    e.gate && column + plane * RAP_MASK_PLANE < ends[line]
                        ? *(const uint16_t *)(e.gate + mask_byte(line, column, plane))
                        : 0;
    }

    RAP_METHOD void start(const float *bias)
    {
        RAP_TIMES (span, SPANS) {
            rap_staged staged;
            rap_span_move(&staged, bias + 32 * span + first_column, RAP_F32);
            RAP_TIMES (line, LINES)
                RAP_EACH (k)
                    sum(line, span, k) = staged.f32[k];
        }
    }

    /* One of the thread's two spans of a stage's pixels. */
    RAP_METHOD rap_staged read(unsigned stage, int line, int half) const
    {
        const unsigned piece = (4 * half + first_column / RAP_SPAN) ^ (first_row % 8);
        rap_staged staged;
        staged.wide[0] = *(const uint4 *)rap_shared(stage + row(line) * RAP_ROW_BYTES + 16 * piece);
        return staged;
    }

    RAP_METHOD void add(unsigned stage, int plane)
    {
        RAP_TIMES (line, LINES)
            RAP_TIMES (half, 2) {
                const rap_staged addend = read(stage, line, half);
                RAP_EACH (k)
                    sum(line, 2 * plane + half, k) += rap_from_bf16(addend.bf16[k]);
            }
    }

    RAP_METHOD void pin()
    {
        RAP_TIMES (band, BANDS)
            rap_pin(sums[band]);
    }

    /* Takes at least one step from the ring, and calls `then` as soon as the last is in hand. */
    template <class F, class Then>
    RAP_METHOD void multiply(rap_ring<F> &r, int steps, unsigned skipped, Then then)
    {
        pin();
        int step = 0;
        RAP_ROLLED
        do { /* if the loop could be skipped, ptxas would wait after every product */
            r.await_full();
            const uint64_t rows = rap_swizzled_matrix(r.stage() + skipped * RAP_ROW_BYTES),
                           columns = rap_swizzled_matrix(r.stage() + F::PIXEL_BYTES);
            rap_products_begin();
            RAP_TIMES (k, RAP_TILE_DEPTH / 16)
                RAP_TIMES (band, BANDS)
                    rap_multiply(sums[band], rows + (band * 64 * RAP_ROW_BYTES / 16 + 2 * k),
                                 columns + 2 * k);
            rap_products_end();
            rap_products_wait<1>();
            if (step > 0)
                rap_arrive_as_warp(r.free(1));
            r.count++;
        } while (++step < steps);
        then();
        rap_products_wait<0>();
        pin();
        rap_arrive_as_warp(r.free(1));
    }

    RAP_METHOD void gate(const rap_tile_ending &e)
    {
        if (e.gate)
            RAP_TIMES (line, LINES)
                RAP_TIMES (span, SPANS)
                    RAP_EACH (k)
                        if (!rap_mask_keeps(gates[line][span / 2] >> 8 * (span % 2), k))
                            sum(line, span, k) = 0.0F;
    }

    /* Rounds to `spans`, applies the ReLU, and writes the mask. */
    RAP_METHOD void finish(const rap_tile_ending &e, int column)
    {
        const float least = e.relu ? 0.0F : -INFINITY;
        const __nv_bfloat162 floor = __floats2bfloat162_rn(least, least);
        RAP_TIMES (line, LINES)
            RAP_TIMES (span, SPANS) {
                float values[RAP_SPAN];
                RAP_EACH (k)
                    values[k] = sum(line, span, k);
                rap_pairs narrow = rap_narrow(values);
                RAP_TIMES (k, RAP_SPAN / 2)
                    narrow.pairs[k] = __hmax2_nan(narrow.pairs[k], floor);
                spans[line][span] = rap_bits_of(narrow);
            }
        if (e.mask)
            RAP_TIMES (line, LINES)
                RAP_TIMES (plane, PLANES) {
                    const unsigned bits = rap_mask_bits(spans[line][2 * plane]) |
                                          rap_mask_bits(spans[line][2 * plane + 1]) << 8;
                    if (column + plane * RAP_MASK_PLANE < ends[line])
                        *(uint16_t *)(e.mask + mask_byte(line, column, plane)) = (uint16_t)bits;
                }
    }

    /* Threads in neighbouring rows swap a span, since a store of whole 128-byte lines is faster. */
    RAP_METHOD void store(const rap_tile_ending &e, int column) const
    {
        const bool odd = threadIdx.x & 4;
        const auto swap = [](unsigned word) { return __shfl_xor_sync(0xffffffffU, word, 4); };
        const auto pick = [](bool first, uint4 x, uint4 y) {
            return uint4{first ? x.x : y.x, first ? x.y : y.y, first ? x.z : y.z,
                         first ? x.w : y.w};
        };
        column += first_column + (odd ? 32 : 0);
        RAP_TIMES (line, LINES) {
            uint16_t *to[2]; /* in the even and the odd row */
            int left[2];
            RAP_TIMES (i, 2) {
                const unsigned lane = (threadIdx.x & 27) + 4 * i;
                to[i] =
                    e.output + (size_t)__shfl_sync(0xffffffffU, pixels[line], lane) * e.c + column;
                left[i] = __shfl_sync(0xffffffffU, ends[line], lane) - column;
            }
            RAP_TIMES (plane, PLANES) {
                const uint4 low = spans[line][2 * plane], high = spans[line][2 * plane + 1];
                const uint4 given = pick(odd, low, high);
                const uint4 taken = {swap(given.x), swap(given.y), swap(given.z), swap(given.w)};
                const uint4 values[2] = {pick(odd, taken, low), pick(odd, high, taken)};
                RAP_TIMES (i, 2)
                    if (plane * RAP_MASK_PLANE < left[i])
                        __stwb((uint4 *)(to[i] + plane * RAP_MASK_PLANE), values[i]);
            }
        }
    }
};
