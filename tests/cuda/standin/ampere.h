/* A model of what kernels/ampere.h wraps. A fetch arrives only when it is awaited. */
#pragma once

#include <cmath>
#include <vector>

#include "tests/cuda/standin/qualifiers.h"

namespace /* NOLINT: each file of kernels has a model of its own */
{

struct offering {
    const uint4 *row;
    uint16_t a[4][2], b[2][2];
};

struct lane_state {
    offering offers[2]; /* in turn, since a lane may be one instruction ahead of the others */
    unsigned turn;
    std::vector<std::pair<uint4 *, const void *>> fetches;
} lanes[1024];

/* Waits for the warp, and returns a way to what each of its lanes offered. */
auto exchange(const offering &mine)
{
    const unsigned turn = lanes[threadIdx.x].turn ^= 1, first = threadIdx.x / 32 * 32;
    lanes[threadIdx.x].offers[turn] = mine;
    __syncwarp();
    return [=](unsigned lane) -> const offering & { return lanes[first + lane].offers[turn]; };
}

/* Column k of row g + 8h of the A that the warp has offered. */
template <class Offers> float held_a(const Offers &offer_of, unsigned h, unsigned k)
{
    return rap_from_bf16(offer_of(threadIdx.x % 32 / 4 * 4 + k % 8 / 2).a[k / 8 * 2 + h][k % 2]);
}

inline void rap_fetch(uint4 *to, const void *from)
{
    memset(to, 0xff, sizeof *to);
    lanes[threadIdx.x].fetches.emplace_back(to, from);
}

inline void rap_await_fetches()
{
    for (const auto &[to, from] : lanes[threadIdx.x].fetches)
        *to = *(const uint4 *)from;
    lanes[threadIdx.x].fetches.clear();
}

inline float rap_power_of_2(float x)
{
    return exp2f(x);
}

inline uint4 rap_load_transposed(const uint4 *row)
{
    const auto offer_of = exchange({row, {}, {}});
    const unsigned g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
    uint16_t numbers[8];
    for (unsigned i = 0; i < 8; i++)
        memcpy(&numbers[i], (const uint16_t *)offer_of(i / 2 * 8 + 2 * t + i % 2).row + g, 2);
    return __builtin_bit_cast(uint4, numbers);
}

inline void rap_multiply_add(float *d, uint4 a, unsigned b0, unsigned b1)
{
    offering mine = {};
    memcpy(mine.a, &a, sizeof a);
    memcpy(mine.b[0], &b0, sizeof b0);
    memcpy(mine.b[1], &b1, sizeof b1);
    const auto offer_of = exchange(mine);
    const unsigned t = threadIdx.x % 4;
    for (unsigned i = 0; i < 4; i++)
        for (unsigned k = 0; k < 16; k++)
            d[i] += held_a(offer_of, i / 2, k) *
                    rap_from_bf16(offer_of(4 * (2 * t + i % 2) + k % 8 / 2).b[k / 8][k % 2]);
}

} // namespace
