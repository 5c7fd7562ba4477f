/* A model of what kernels/hopper/ptx.h wraps. A product is computed only when a thread waits for
 * it, so a stage that is freed too early shows. */
#pragma once

#include <cuda.h>

#include "tests/cuda/standin/ampere.h"

namespace /* NOLINT: each file of kernels has a model of its own */
{

struct barrier_state {
    uint32_t phase;
    int arrivals, pending, bytes;
};

struct tensor_map {
    const uint16_t *data;
    uint64_t dims[4], strides[3];
    int lower[2], upper[2], paces[2];
    unsigned pixels;
};
static_assert(sizeof(tensor_map) <= sizeof(CUtensorMap));

struct product {
    float *sums;
    int count;
    uint64_t a, b; /* `a` is 0 if the thread's two rows of A are in `held` */
    unsigned batch;
    float held[2][16];
};

struct thread_state {
    std::vector<product> pending;
    unsigned batches;
};

constexpr unsigned BASE = 16; /* the kernel must not count on more alignment */
std::vector<uint8_t> shared;
std::vector<barrier_state> barriers; /* by address / 8 */
std::vector<thread_state> threads;

uint8_t *shared_at(unsigned address, unsigned size)
{
    REQUIRE(address >= BASE && address % 16 == 0 && address + size <= shared.size());
    return &shared[address];
}

uint8_t *swizzled_piece(unsigned address)
{
    return shared_at(address ^ (address >> 7 & 7) << 4, 16);
}

void settle(unsigned barrier, int arrivals, int bytes)
{
    barrier_state &b = barriers.at(barrier / 8);
    b.pending -= arrivals;
    b.bytes += bytes;
    REQUIRE(b.arrivals > 0 && b.pending >= 0);
    if (b.pending == 0 && b.bytes == 0) {
        b.phase++;
        b.pending = b.arrivals;
    }
}

unsigned rap_shared_base()
{
    return BASE;
}

void *rap_shared(unsigned address)
{
    REQUIRE(address >= BASE && address < shared.size());
    return &shared[address];
}

void rap_barrier_init(unsigned barrier, unsigned arrivals)
{
    barriers.at(barrier / 8) = {0, (int)arrivals, (int)arrivals, 0};
}

void rap_barrier_arrive(unsigned barrier)
{
    settle(barrier, 1, 0);
}

void rap_barrier_expect(unsigned barrier, unsigned bytes)
{
    settle(barrier, 1, (int)bytes);
}

void rap_barrier_wait(unsigned barrier, unsigned parity)
{
    while (barriers.at(barrier / 8).phase % 2 == parity)
        standin_await(&barriers[barrier / 8].phase);
}

void rap_copy_bytes(unsigned to, const void *from, unsigned bytes, unsigned barrier)
{
    REQUIRE(standin_on_device(from, bytes) && (uintptr_t)from % 16 == 0 && bytes % 16 == 0);
    memcpy(shared_at(to, bytes), from, bytes);
    settle(barrier, 0, -(int)bytes);
}

void rap_copy_pixels(unsigned to, const CUtensorMap *opaque, int n, int y, int x, int channel,
                     uint16_t down, uint16_t across, unsigned barrier)
{
    tensor_map m;
    memcpy(&m, opaque, sizeof m);
    const int last_x = (int)m.dims[1] - 1 + m.upper[0], last_y = (int)m.dims[2] - 1 + m.upper[1];
    REQUIRE(to % 1024 == 0 && x >= m.lower[0] && x <= last_x && y >= m.lower[1] && y <= last_y);
    for (unsigned row = 0; row < m.pixels; row++) {
        for (unsigned piece = 0; piece < 8; piece++) {
            const int at[4] = {channel + 8 * (int)piece, x + across, y + down, n};
            const char *from = (const char *)(m.data + at[0]);
            bool inside = true;
            for (int d = 0; d < 4; d++) {
                inside = inside && at[d] >= 0 && at[d] < (int)m.dims[d];
                from += inside && d ? at[d] * m.strides[d - 1] : 0;
            }
            REQUIRE(!inside || standin_on_device(from, 16));
            const uint4 zeros = {};
            memcpy(swizzled_piece(to + 128 * row + 16 * piece),
                   inside ? from : (const char *)&zeros, 16);
        }
        if ((x += m.paces[0]) <= last_x)
            continue;
        x = m.lower[0];
        if ((y += m.paces[1]) > last_y) {
            y = m.lower[1];
            n++;
        }
    }
    settle(barrier, 0, -128 * (int)m.pixels);
}

template <int SUMS> void rap_multiply(float (&sums)[SUMS], uint64_t a, uint64_t b)
{
    thread_state &self = threads[threadIdx.x];
    self.pending.push_back({sums, SUMS, a, b, self.batches, {}});
}

template <int SUMS> void rap_multiply(float (&sums)[SUMS], uint4 a, uint64_t b)
{
    offering mine = {};
    memcpy(mine.a, &a, sizeof a);
    const auto offer_of = exchange(mine);
    rap_multiply(sums, uint64_t{0}, b);
    for (unsigned i = 0; i < 32; i++)
        threads[threadIdx.x].pending.back().held[i / 16][i % 16] = held_a(offer_of, i / 16, i % 16);
}

void rap_products_end()
{
    threads[threadIdx.x].batches++;
}

/* A descriptor has the start, the bytes from one piece of a row to the next and those from each
 * eight rows to the next, in units of 16, and the swizzle in its top bits. */
__attribute__((no_sanitize("address", "undefined"))) void read_row(uint64_t matrix, unsigned row,
                                                                   float *values)
{
    const bool swizzled = matrix >> 62 == 1;
    const auto field = [=](int at) { return (unsigned)(matrix >> at & 0x3fff) * 16; };
    const unsigned start = field(0) + row / 8 * field(32) + row % 8 * (swizzled ? 128 : 16);
    for (size_t piece = 0; piece < 2; piece++) {
        const auto *from = (const uint16_t *)(swizzled ? swizzled_piece(start + 16 * piece)
                                                       : shared_at(start + piece * field(16), 16));
        for (size_t k = 0; k < 8; k++)
            values[8 * piece + k] = __builtin_bit_cast(float, (uint32_t)from[k] << 16);
    }
}

__attribute__((no_sanitize("address", "undefined"))) void compute(product &p)
{
    const unsigned lane = threadIdx.x % 32, warp = threadIdx.x / 32 % 4;
    for (unsigned h = 0; p.a && h < 2; h++)
        read_row(p.a, 16 * warp + 8 * h + lane / 4, p.held[h]);
    for (int i = 0; i < p.count / 2; i++) {
        float column[16];
        read_row(p.b, 8 * (i / 2) + 2 * (lane % 4) + i % 2, column);
        for (int h = 0; h < 2; h++) {
            float sum = 0.0F;
            for (int k = 0; k < 16; k++)
                sum += p.held[h][k] * column[k];
            p.sums[i / 2 * 4 + 2 * h + i % 2] += sum;
        }
    }
}

template <int UNFINISHED> void rap_products_wait()
{
    thread_state &self = threads[threadIdx.x];
    auto p = self.pending.begin();
    for (; p != self.pending.end() && p->batch + UNFINISHED < self.batches; ++p)
        compute(*p);
    self.pending.erase(self.pending.begin(), p);
}

void rap_fence_engines()
{
}

void rap_products_begin()
{
}

void rap_pin(const float * /* sums */)
{
}

template <int COUNT> void rap_shrink_registers()
{
}

template <int COUNT> void rap_grow_registers()
{
}

CUresult encode(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *data,
                const cuuint64_t *dims, const cuuint64_t *strides, const int *lower,
                const int *upper, cuuint32_t channels, cuuint32_t pixels, const cuuint32_t *paces,
                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                CUtensorMapL2promotion /* promotion */, CUtensorMapFloatOOBfill fill)
{
    REQUIRE((uintptr_t)map % 64 == 0 && (uintptr_t)data % 16 == 0 && rank == 4 && channels == 64);
    REQUIRE(type == CU_TENSOR_MAP_DATA_TYPE_BFLOAT16 && swizzle == CU_TENSOR_MAP_SWIZZLE_128B);
    REQUIRE(!interleave && !fill && pixels <= 1024 && dims[0] % 8 == 0);
    tensor_map m = {(const uint16_t *)data, {}, {}, {}, {}, {}, pixels};
    memcpy(m.dims, dims, sizeof m.dims);
    memcpy(m.strides, strides, sizeof m.strides);
    for (int d = 0; d < 2; d++) {
        REQUIRE(lower[d] >= -128 && lower[d] < 128 && upper[d] >= -128 && upper[d] < 128);
        REQUIRE(paces[d + 1] >= 1 && paces[d + 1] <= 8 && strides[d] % 16 == 0);
        m.lower[d] = lower[d];
        m.upper[d] = upper[d];
        m.paces[d] = (int)paces[d + 1];
    }
    memcpy(map, &m, sizeof m);
    return CUDA_SUCCESS;
}

template <class Args> struct call {
    void (*kernel)(Args);
    int blocks, threads, shared_bytes;
    char args[sizeof(Args)]; /* the queue does not keep their alignment */

    static void run_thread(const void *data)
    {
        ((const call *)data)->kernel(__builtin_bit_cast(Args, ((const call *)data)->args));
    }

    static void run(const void *data)
    {
        const auto *self = (const call *)data;
        shared.assign(BASE + self->shared_bytes, 0xff);
        barriers.assign(shared.size() / 8, {});
        ::threads.assign(self->threads, {});
        standin_run_grid(run_thread, self, self->blocks, self->threads);
    }
};

template <class Args>
cudaError_t rap_start(void (*kernel)(Args), int blocks, int thread_count, int shared_bytes,
                      const Args &args, cudaStream_t stream)
{
    REQUIRE(shared_bytes <= 227 << 10);
    call<Args> queued = {kernel, blocks, thread_count, shared_bytes, {}};
    memcpy(queued.args, &args, sizeof args);
    standin_enqueue(stream, queued.run, &queued, sizeof queued, standin_cost("tiled"));
    return cudaSuccess;
}

} // namespace
