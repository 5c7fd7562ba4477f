/* Philox4x32-10 (Salmon et al., SC 2011). A draw is a function of its key and counter alone, so
 * batch size, threads and restarts cannot change it. docs/methods.md lists what each stream draws.
 */
#pragma once

#include "host/base/tensor.h"

typedef enum {
    RAP_STREAM_KEY,
    RAP_STREAM_PARTNER,
    RAP_STREAM_JITTER,
    RAP_STREAM_COIN,
    RAP_STREAM_PLACEMENT,
    RAP_STREAM_TARGET,
    RAP_STREAM_POOL,
    RAP_STREAM_DEFENCE,
    RAP_STREAM_SYNTHETIC /* random weights and test images */
} rap_stream;

typedef struct {
    uint32_t word[4];
} rap_random;

RAP_INLINE rap_random rap_draw(const uint32_t key[2], rap_stream stream, uint32_t iteration,
                               uint32_t copy, uint32_t index)
{
    uint32_t a = index, b = copy, c = iteration, d = (uint32_t)stream;
    uint32_t key0 = key[0], key1 = key[1];
    for (int round = 0; round < 10; round++) {
        const uint64_t first = (uint64_t)0xD2511F53U * a, second = (uint64_t)0xCD9E8D57U * c;
        a = (uint32_t)(second >> 32) ^ b ^ key0;
        b = (uint32_t)second;
        c = (uint32_t)(first >> 32) ^ d ^ key1;
        d = (uint32_t)first;
        key0 += 0x9E3779B9U;
        key1 += 0xBB67AE85U;
    }
    const rap_random random = {{a, b, c, d}};
    return random;
}

/* The key of everything drawn for `id` under `seed`. Draws that belong to no image use id 0. */
RAP_INLINE void rap_random_key(uint64_t seed, uint64_t id, uint32_t key[2])
{
    const uint32_t root[2] = {(uint32_t)seed, (uint32_t)(seed >> 32)};
    const rap_random random = rap_draw(root, RAP_STREAM_KEY, 0, (uint32_t)(id >> 32), (uint32_t)id);
    key[0] = random.word[0];
    key[1] = random.word[1];
}

/* Uniform on 0 .. count - 1. */
RAP_INLINE int rap_below(uint32_t word, int count)
{
    return (int)(((uint64_t)word * (uint32_t)count) >> 32);
}

/* Uniform on [0, 1). */
RAP_INLINE float rap_uniform(uint32_t word)
{
    return (float)(word >> 8) * (1.0F / 16777216.0F);
}
