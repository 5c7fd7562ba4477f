/* One block stays on each multiprocessor. One thread has the copy engine fill a ring of stages, and
 * two warp groups multiply them. When they take turns, one writes its tile while the other
 * multiplies. The weights' rows are ordered so that each thread ends up with whole spans. */
#define RAP_GPU

#include "cuda/tile.h"

#include "kernels/mask.h"
#include "kernels/team.h"
#ifdef __CUDACC__
#include "kernels/hopper.h"
#endif

namespace
{

constexpr int GROUP = 128, THREADS = 3 * GROUP, WARPS = GROUP / RAP_WARP;
constexpr int ROW_BYTES = 2 * RAP_TILE_DEPTH, SWIZZLE_BYTES = 1024, RING_BYTES = 224 << 10;

template <int GROUP_ROWS, int TILE_COLUMNS, bool TOGETHER> struct form {
    static constexpr bool SHARED = TOGETHER;
    static constexpr int BANDS = GROUP_ROWS / 64, ROWS = GROUP_ROWS * (SHARED ? 2 : 1);
    static constexpr int COLUMNS = TILE_COLUMNS, PLANES = COLUMNS / RAP_MASK_PLANE;
    static constexpr int PIXEL_BYTES = ROWS * ROW_BYTES, WEIGHT_BYTES = COLUMNS * ROW_BYTES;
    static constexpr int STAGE_BYTES = PIXEL_BYTES + WEIGHT_BYTES;
    static constexpr int STAGES = RING_BYTES / STAGE_BYTES;
    static constexpr int BYTES = SWIZZLE_BYTES + STAGES * STAGE_BYTES + (2 * STAGES + 2) * 8;
};

/* A place in the ring. Each stage has a barrier for being full and one for being free. */
template <class F> struct ring {
    unsigned base, count;

    __device__ unsigned stage() const
    {
        return base + count % F::STAGES * F::STAGE_BYTES;
    }
    __device__ unsigned barrier(unsigned index) const
    {
        return base + F::STAGES * F::STAGE_BYTES + 8 * index;
    }
    __device__ unsigned full() const
    {
        return barrier(count % F::STAGES);
    }
    __device__ unsigned free(unsigned behind = 0) const
    {
        return barrier(F::STAGES + (count - behind) % F::STAGES);
    }
    __device__ unsigned turn(unsigned group) const
    {
        return barrier(2 * F::STAGES + group);
    }
    __device__ unsigned lap() const
    {
        return count / F::STAGES % 2;
    }
};

struct tile {
    int row, column, phase;
};

template <class F> RAP_INLINE int count_tiles(const rap_tiling &t)
{
    return rap_ceil_div(t.n * t.stops.y * t.stops.x, F::ROWS) *
           rap_ceil_div(t.columns, F::COLUMNS) * t.phase_count;
}

/* Phases differ in cost, so they rotate from one round to the next. */
template <class F> RAP_KERNEL tile find_tile(const rap_tile_args &a, unsigned index, unsigned round)
{
    const unsigned across = rap_ceil_div(a.tiling.columns, F::COLUMNS);
    const unsigned place =
        (a.backwards ? count_tiles<F>(a.tiling) - 1 - index : index) / a.tiling.phase_count;
    return {(int)(place / across * F::ROWS), (int)(place % across * F::COLUMNS),
            (int)((index + round) % a.tiling.phase_count)};
}

struct stop {
    int n, y, x;
};

RAP_KERNEL stop find_stop(const rap_tiling &t, unsigned row)
{
    const unsigned line = row / t.stops.x, n = line / t.stops.y;
    return {(int)n, (int)(line - n * t.stops.y), (int)(row - line * t.stops.x)};
}

template <class F> RAP_KERNEL void fill_tile(const rap_tile_args &a, tile at, ring<F> &r)
{
    const rap_tiling &t = a.tiling;
    const rap_tile_phase &phase = t.phases[at.phase];
    const stop s = find_stop(t, at.row);
    const uint16_t *weights =
        a.weights + ((size_t)phase.first_step * t.padded_columns + at.column) * RAP_TILE_DEPTH;
    const auto fill = [&](const CUtensorMap *map, int y, int x, int channel, rap_offset offset,
                          bool weighted) {
        rap_barrier_wait(r.free(), r.lap() ^ 1);
        rap_barrier_expect(r.full(), weighted ? F::STAGE_BYTES : F::PIXEL_BYTES);
        rap_copy_pixels(r.stage(), map, s.n, y, x, channel, offset.y, offset.x, r.full());
        if (weighted) {
            rap_copy_bytes(r.stage() + F::PIXEL_BYTES, weights, F::WEIGHT_BYTES, r.full());
            weights += (size_t)t.padded_columns * RAP_TILE_DEPTH;
        }
        r.count++;
    };
    const auto fill_addend = [&](int channel, int steps, bool weighted) {
        for (int i = 0; i < steps; i++)
            fill(&a.addend, s.y * t.output_pace.y, s.x * t.output_pace.x,
                 channel + i * RAP_TILE_DEPTH, phase.at, weighted);
    };
    fill_addend(at.column, a.add ? F::PLANES : 0, false);
    fill_addend(0, t.projection_steps, true);
    for (int tap = phase.first_tap; tap < phase.first_tap + phase.taps; tap++)
        for (int i = 0; i < t.tap_steps; i++)
            fill(&a.input, t.first.y + s.y * t.pace.y, t.first.x + s.x * t.pace.x,
                 i * RAP_TILE_DEPTH, t.taps[tap], true);
    fill_addend(at.column, a.join ? F::PLANES : 0, false);
}

RAP_KERNEL void arrive_as_warp(unsigned barrier)
{
    __syncwarp();
    if (threadIdx.x % RAP_WARP == 0)
        rap_barrier_arrive(barrier);
}

/* One thread's share of a tile: a span of every 32 columns, in two rows of every 64. */
template <class F> struct share {
    static constexpr int LINES = 2 * F::BANDS, SPANS = F::COLUMNS / 32;
    float sums[F::BANDS][F::COLUMNS / 2];
    int first_row, first_column;    /* in the tile */
    int pixels[LINES], ends[LINES]; /* of the output, and the columns that exist there */
    unsigned gates[LINES][F::PLANES];

    __device__ float &sum(int line, int span, int k)
    {
        return sums[line / 2][16 * span + 4 * (k / 2) + 2 * (line % 2) + k % 2];
    }
    __device__ int row(int line) const
    {
        return first_row + 64 * (line / 2) + 8 * (line % 2);
    }
    __device__ unsigned mask_byte(const rap_tiling &t, int line, tile at, int plane) const
    {
        return rap_mask_byte(t.n * t.h * t.w, pixels[line],
                             (unsigned)at.column / RAP_MASK_PLANE + plane, threadIdx.x % 4);
    }

    __device__ __forceinline__ void start(const rap_tile_args &a, tile at)
    {
        const rap_tiling &t = a.tiling;
        RAP_TIMES (line, LINES) {
            pixels[line] = at.row + row(line);
            ends[line] = pixels[line] < t.n * t.h * t.w ? t.c : 0;
            if (t.output_pace.x > 1) {
                const stop s = find_stop(t, pixels[line]);
                const int y = s.y * t.output_pace.y + t.phases[at.phase].at.y;
                const int x = s.x * t.output_pace.x + t.phases[at.phase].at.x;
                pixels[line] = (s.n * t.h + y) * t.w + x;
                ends[line] = s.n < t.n && y < t.h ? rap_lesser(t.columns, (t.w - x) * t.c) : 0;
            }
        }
        RAP_TIMES (line, LINES)
            RAP_TIMES (plane, F::PLANES)
                if (a.gate && at.column + plane * RAP_MASK_PLANE < ends[line])
                    gates[line][plane] =
                        *(const uint16_t *)(a.gate + mask_byte(t, line, at, plane));
        RAP_TIMES (span, SPANS) {
            rap_staged bias;
            rap_span_move(&bias, a.bias + at.column + 32 * span + first_column, RAP_F32);
            RAP_TIMES (line, LINES)
                RAP_EACH (k)
                    sum(line, span, k) = bias.f32[k];
        }
    }

    __device__ __forceinline__ void add(ring<F> &r)
    {
        RAP_TIMES (plane, F::PLANES) {
            rap_barrier_wait(r.full(), r.lap());
            RAP_TIMES (line, LINES)
                RAP_TIMES (half, 2) {
                    const unsigned piece = (4 * half + first_column / RAP_SPAN) ^ (first_row % 8);
                    rap_staged addend;
                    addend.wide[0] =
                        rap_shared_load(r.stage() + row(line) * ROW_BYTES + 16 * piece);
                    RAP_EACH (k)
                        sum(line, 2 * plane + half, k) += rap_from_bf16(addend.bf16[k]);
                }
            rap_fence_copies();
            arrive_as_warp(r.free());
            r.count++;
        }
    }

    __device__ __forceinline__ void pin()
    {
        RAP_TIMES (band, F::BANDS)
            RAP_TIMES (i, F::COLUMNS / 2)
                rap_pin(sums[band][i]);
    }

    /* The other group's turn may come as soon as the last stage is in hand. */
    __device__ __forceinline__ void multiply(ring<F> &r, int steps, unsigned group, bool last)
    {
        const unsigned own_rows = F::SHARED ? group * F::PIXEL_BYTES / 2 : 0;
        pin();
        int step = 0;
        RAP_ROLLED
        do { /* if the loop could be skipped, ptxas would wait after every product */
            rap_barrier_wait(r.full(), r.lap());
            const uint64_t pixels_at = rap_matrix(r.stage() + own_rows),
                           weights_at = rap_matrix(r.stage() + F::PIXEL_BYTES);
            rap_products_begin();
            RAP_TIMES (k, RAP_TILE_DEPTH / 16)
                RAP_TIMES (band, F::BANDS)
                    rap_multiply(sums[band], pixels_at + (band * 64 * ROW_BYTES + 32 * k) / 16,
                                 weights_at + 32 * k / 16);
            rap_products_end();
            rap_products_wait<1>();
            if (step > 0)
                arrive_as_warp(r.free(1));
            r.count++;
        } while (++step < steps);
        if (!F::SHARED && last)
            arrive_as_warp(r.turn(group ^ 1));
        rap_products_wait<0>();
        pin();
        arrive_as_warp(r.free(1));
    }

    __device__ __forceinline__ void gate()
    {
        RAP_TIMES (line, LINES)
            RAP_TIMES (span, SPANS)
                RAP_EACH (k)
                    if (!rap_mask_keeps(gates[line][span / 2] >> 8 * (span % 2), k))
                        sum(line, span, k) = 0.0F;
    }

    template <bool RECTIFIED>
    __device__ __forceinline__ void finish(const rap_tile_args &a, tile at)
    {
        const float least = a.relu ? 0.0F : -INFINITY;
        const __nv_bfloat162 floor = __floats2bfloat162_rn(least, least);
        RAP_TIMES (line, LINES) {
            uint16_t *output =
                a.output + (size_t)pixels[line] * a.tiling.c + at.column + first_column;
            const int columns = ends[line] - at.column;
            RAP_TIMES (plane, F::PLANES) {
                unsigned bits = 0;
                RAP_TIMES (half, 2) {
                    const int span = 2 * plane + half;
                    float values[RAP_SPAN];
                    RAP_EACH (k)
                        values[k] = sum(line, span, k);
                    rap_pairs narrow = rap_narrow(values);
                    RAP_TIMES (k, RECTIFIED ? RAP_SPAN / 2 : 0)
                        narrow.pairs[k] = __hmax2_nan(narrow.pairs[k], floor);
                    bits |= rap_mask_bits(narrow) << 8 * half;
                    if (32 * span + first_column < columns)
                        *(uint4 *)(output + 32 * span) = rap_bits_of(narrow);
                }
                if (RECTIFIED && a.mask && plane * RAP_MASK_PLANE < columns)
                    *(uint16_t *)(a.mask + mask_byte(a.tiling, line, at, plane)) = (uint16_t)bits;
            }
        }
    }
};

template <class F> RAP_KERNEL void consume(const rap_tile_args &a, ring<F> r, unsigned group)
{
    const unsigned lane = threadIdx.x % RAP_WARP, warp = threadIdx.x / RAP_WARP % WARPS;
    share<F> mine = {};
    mine.first_row = (int)((F::SHARED ? group * F::ROWS / 2 : 0) + 16 * warp + lane / 4);
    mine.first_column = (int)(lane % 4 * RAP_SPAN);
    const unsigned tiles = count_tiles<F>(a.tiling);
    for (unsigned index = blockIdx.x, round = 0; index < tiles; index += gridDim.x, round++) {
        const tile at = find_tile<F>(a, index, round);
        const int steps = a.tiling.phases[at.phase].steps;
        if (!F::SHARED && round % 2 != group) {
            r.count += steps + (a.add || a.join ? F::PLANES : 0);
            continue;
        }
        mine.start(a, at);
        /* Without turns, a group could mistake an earlier lap of the ring for its own. */
        if (!F::SHARED && round > 0)
            rap_barrier_wait(r.turn(group), (round - 1) / 2 % 2);
        if (a.add)
            mine.add(r);
        if (steps > 0)
            mine.multiply(r, steps, group, !a.join);
        if (a.gate)
            mine.gate();
        if (a.join)
            mine.add(r);
        if (!F::SHARED && (steps == 0 || a.join))
            arrive_as_warp(r.turn(group ^ 1));
        if (a.relu || a.mask)
            mine.template finish<true>(a, at);
        else
            mine.template finish<false>(a, at);
    }
}

template <class F>
__global__ void __launch_bounds__(THREADS, 1) tile_kernel(const __grid_constant__ rap_tile_args a)
{
    ring<F> r = {(rap_shared_base() + SWIZZLE_BYTES - 1) / SWIZZLE_BYTES * SWIZZLE_BYTES, 0};
    if (threadIdx.x == 0) {
        for (unsigned i = 0; i < F::STAGES; i++) {
            rap_barrier_init(r.barrier(i), 1);
            rap_barrier_init(r.barrier(F::STAGES + i), F::SHARED ? 2 * WARPS : WARPS);
        }
        rap_barrier_init(r.turn(0), WARPS);
        rap_barrier_init(r.turn(1), WARPS);
        rap_fence_copies();
    }
    __syncthreads();
    /* The shuffle tells the compiler that a warp agrees. */
    const unsigned group = (unsigned)__shfl_sync(0xffffffffU, threadIdx.x / GROUP, 0);
    if (group == 2) {
        rap_shrink_registers<40>();
        const unsigned tiles = threadIdx.x % GROUP == 0 ? count_tiles<F>(a.tiling) : 0;
        for (unsigned index = blockIdx.x, round = 0; index < tiles; index += gridDim.x, round++)
            fill_tile(a, find_tile<F>(a, index, round), r);
    } else {
        rap_grow_registers<232>();
        consume(a, r, group);
    }
}

template <class F>
cudaError_t start(const rap_tile_args *args, int multiprocessors, cudaStream_t stream)
{
    const void *kernel = (const void *)tile_kernel<F>;
    const int phases = args->tiling.phase_count; /* a round holds all or none of a place's */
    const int blocks =
        rap_lesser(count_tiles<F>(args->tiling), rap_greater(multiprocessors / phases, 1) * phases);
    void *arguments[] = {(void *)args};
    const cudaError_t status =
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, F::BYTES);
    return status != cudaSuccess
               ? status
               : cudaLaunchKernel(kernel, dim3(blocks), dim3(THREADS), arguments, F::BYTES, stream);
}

} // namespace

cudaError_t rap_tile_launch(int form_index, const rap_tile_args *args, int multiprocessors,
                            cudaStream_t stream)
{
#define STARTER(rows, columns, shared) start<form<rows, columns, shared>>,
    using starter = cudaError_t (*)(const rap_tile_args *, int, cudaStream_t);
    static constexpr starter starters[] = {RAP_TILE_FORMS(STARTER)};
    return starters[form_index](args, multiprocessors, stream);
}
