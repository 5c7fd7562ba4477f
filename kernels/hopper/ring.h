/* One block stays on each multiprocessor. One of its threads has the copy engine fill a ring of
 * stages in shared memory, and two warp groups empty them. */
#pragma once

#include "kernels/hopper/args.h"
#include "kernels/hopper/matrix.h"
#include "kernels/team.h"
#ifdef __CUDACC__
#include "kernels/hopper/ptx.h"
#endif

enum {
    RAP_GROUP_THREADS = 128,
    RAP_GROUP_WARPS = 4,
    RAP_RING_THREADS = 3 * RAP_GROUP_THREADS,
    RAP_ROW_BYTES = 2 * RAP_TILE_DEPTH,
    RAP_SWIZZLE_BYTES = 1024
};

/* A stage holds a step's pixels, its weights and `MORE` bytes. */
template <int GROUP_ROWS, int TILE_COLUMNS, bool TOGETHER, int MORE = 0> struct rap_form {
    static constexpr bool SHARED = TOGETHER;
    static constexpr int BANDS = GROUP_ROWS / 64, ROWS = GROUP_ROWS * (SHARED ? 2 : 1);
    static constexpr int COLUMNS = TILE_COLUMNS;
    static constexpr int PIXEL_BYTES = ROWS * RAP_ROW_BYTES, WEIGHT_BYTES = COLUMNS * RAP_ROW_BYTES;
    static constexpr int STAGE_BYTES = PIXEL_BYTES + WEIGHT_BYTES + MORE;
    static constexpr int STAGES = (225 << 10) / STAGE_BYTES;
    static constexpr int BYTES = RAP_SWIZZLE_BYTES + STAGES * STAGE_BYTES + (2 * STAGES + 2) * 8;
};

/* A place in the ring. Each stage has a barrier for being full and one for being free, and each
 * warp group one for its turn. */
template <class F> struct rap_ring {
    unsigned base, count;

    RAP_METHOD unsigned stage() const
    {
        return base + count % F::STAGES * F::STAGE_BYTES;
    }
    RAP_METHOD unsigned barrier(unsigned index) const
    {
        return base + F::STAGES * F::STAGE_BYTES + 8 * index;
    }
    RAP_METHOD unsigned full() const
    {
        return barrier(count % F::STAGES);
    }
    RAP_METHOD unsigned free(unsigned behind = 0) const
    {
        return barrier(F::STAGES + (count - behind) % F::STAGES);
    }
    RAP_METHOD unsigned turn(unsigned group) const
    {
        return barrier(2 * F::STAGES + group);
    }
    RAP_METHOD void await_full() const
    {
        rap_barrier_wait(full(), count / F::STAGES % 2);
    }
    /* Waits until the stage is free, and announces the bytes that will fill it. */
    RAP_METHOD void claim(unsigned bytes) const
    {
        rap_barrier_wait(free(), (count / F::STAGES + 1) % 2);
        rap_barrier_expect(full(), bytes);
    }
};

RAP_KERNEL void rap_arrive_as_warp(unsigned barrier)
{
    __syncwarp();
    if (threadIdx.x % RAP_WARP == 0)
        rap_barrier_arrive(barrier);
}

struct rap_tile {
    int row, column, phase;
};

template <class F> RAP_INLINE int rap_count_tiles(const rap_tiling &t)
{
    return rap_ceil_div(t.n * t.stops.y * t.stops.x, F::ROWS) *
           rap_ceil_div(t.columns, F::COLUMNS) * t.phase_count;
}

/* Calls `visit` with each of the block's tiles and its round. Phases differ in cost, so they rotate
 * from one round to the next. */
template <class F, class Visit> RAP_KERNEL void rap_each_tile(const rap_tile_args &a, Visit visit)
{
    const unsigned tiles = rap_count_tiles<F>(a.tiling), phases = a.tiling.phase_count;
    const unsigned across = rap_ceil_div(a.tiling.columns, F::COLUMNS);
    for (unsigned index = blockIdx.x, round = 0; index < tiles; index += gridDim.x, round++) {
        const unsigned place = (a.backwards ? tiles - 1 - index : index) / phases;
        visit(rap_tile{(int)(place / across * F::ROWS), (int)(place % across * F::COLUMNS),
                       (int)((index + round) % phases)},
              round);
    }
}

/* Runs fill(ring, tile) on the one thread and empty(ring, tile, round, group) on the warp groups.
 */
template <class F, class Fill, class Empty>
RAP_KERNEL void rap_run_ring(const rap_tile_args &a, Fill fill, Empty empty)
{
    rap_ring<F> r = {(rap_shared_base() + RAP_SWIZZLE_BYTES - 1) & ~(RAP_SWIZZLE_BYTES - 1U), 0};
    if (threadIdx.x == 0) {
        for (unsigned i = 0; i < F::STAGES; i++) {
            rap_barrier_init(r.barrier(i), 1);
            rap_barrier_init(r.barrier(F::STAGES + i), (F::SHARED ? 2 : 1) * RAP_GROUP_WARPS);
        }
        rap_barrier_init(r.turn(0), RAP_GROUP_WARPS);
        rap_barrier_init(r.turn(1), RAP_GROUP_WARPS);
        rap_fence_engines();
    }
    __syncthreads();
    /* The shuffle tells the compiler that a warp agrees. */
    const unsigned group = __shfl_sync(0xffffffffU, threadIdx.x / RAP_GROUP_THREADS, 0);
    if (group == 2) {
        rap_shrink_registers<40>();
        if (threadIdx.x % RAP_GROUP_THREADS == 0)
            rap_each_tile<F>(a, [&](rap_tile at, unsigned) { fill(r, at); });
    } else {
        rap_grow_registers<232>();
        rap_each_tile<F>(a, [&](rap_tile at, unsigned round) { empty(r, at, round, group); });
    }
}
