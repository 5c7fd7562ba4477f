/* The source of cuda/tile.cu, compiled for the CPU over a model of what kernels/hopper.h wraps. A
 * product is computed only when a thread waits for it, so a stage that is freed too early shows. */
#define RAP_GPU

#include "tests/cuda/standin/qualifiers.h"

#include <vector>

#include "cuda/tile.h"

namespace {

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
    unsigned a, b, batch;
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

uint4 rap_shared_load(unsigned address)
{
    uint4 value;
    memcpy(&value, shared_at(address, sizeof value), sizeof value);
    return value;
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
            memcpy(swizzled_piece(to + 128 * row + 16 * piece), inside ? from : (const char *)&zeros,
                   16);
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

uint64_t rap_matrix(unsigned address)
{
    return address / 16;
}

template <int SUMS> void rap_multiply(float (&sums)[SUMS], uint64_t a, uint64_t b)
{
    thread_state &self = threads[threadIdx.x];
    self.pending.push_back({sums, SUMS, (unsigned)a * 16, (unsigned)b * 16, self.batches});
}

void rap_products_end()
{
    threads[threadIdx.x].batches++;
}

__attribute__((no_sanitize("address", "undefined"), optimize(3))) float
dot(const uint8_t *memory, unsigned a, unsigned b)
{
    float sum = 0.0F;
    for (unsigned piece = 0; piece < 32; piece += 16) {
        const auto *x = (const uint16_t *)(memory + ((a + piece) ^ (a >> 7 & 7) << 4));
        const auto *y = (const uint16_t *)(memory + ((b + piece) ^ (b >> 7 & 7) << 4));
#pragma omp simd reduction(+ : sum)
        for (int k = 0; k < 8; k++)
            sum += __builtin_bit_cast(float, (uint32_t)x[k] << 16) *
                   __builtin_bit_cast(float, (uint32_t)y[k] << 16);
    }
    return sum;
}

template <int UNFINISHED> void rap_products_wait()
{
    thread_state &self = threads[threadIdx.x];
    const unsigned lane = threadIdx.x % 32, warp = threadIdx.x / 32 % 4;
    auto p = self.pending.begin();
    for (; p != self.pending.end() && p->batch + UNFINISHED < self.batches; ++p) {
        REQUIRE(p->a % 1024 < 128 && p->b % 1024 < 128);
        const uint8_t *memory = shared_at(p->a, 63 * 128) - p->a;
        shared_at(p->b, (2 * p->count - 1) * 128);
        for (int i = 0; i < p->count; i++)
            p->sums[i] += dot(memory, p->a + 128 * (16 * warp + 8 * (i / 2 % 2) + lane / 4),
                              p->b + 128 * (8 * (i / 4) + 2 * (lane % 4) + i % 2));
    }
    self.pending.erase(self.pending.begin(), p);
}

void rap_fence_copies()
{
}

void rap_products_begin()
{
}

void rap_pin(const float & /* sum */)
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

struct tile_call {
    const void *kernel;
    unsigned blocks, threads;
    size_t shared_bytes;
    char args[sizeof(rap_tile_args)];
};

void run_thread(const void *data)
{
    const auto *call = (const tile_call *)data;
    rap_tile_args args;
    memcpy(&args, call->args, sizeof args);
    ((void (*)(rap_tile_args))call->kernel)(args);
}

void run_tile(const void *data)
{
    const auto *call = (const tile_call *)data;
    shared.assign(BASE + call->shared_bytes, 0xff);
    barriers.assign(shared.size() / 8, {});
    threads.assign(call->threads, {});
    standin_run_grid(run_thread, call, call->blocks, call->threads);
}

} // namespace

void standin_launch_tile(const void *kernel, unsigned blocks, unsigned thread_count,
                         const void *args, size_t shared_bytes, cudaStream_t stream)
{
    REQUIRE(shared_bytes <= 227 << 10);
    tile_call call = {kernel, blocks, thread_count, shared_bytes, {}};
    memcpy(call.args, args, sizeof call.args);
    standin_enqueue(stream, run_tile, &call, sizeof call, standin_cost("tiled"));
}

cudaError_t cudaFuncSetAttribute(const void * /* func */, cudaFuncAttribute /* attr */,
                                 int /* value */)
{
    return cudaSuccess;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char *symbol, void **funcPtr,
                                             unsigned /* cudaVersion */,
                                             unsigned long long /* flags */,
                                             cudaDriverEntryPointQueryResult * /* driverStatus */)
{
    REQUIRE(strcmp(symbol, "cuTensorMapEncodeIm2col") == 0);
    *funcPtr = (void *)encode;
    return cudaSuccess;
}

#include "cuda/tile.cu"
