/* Philox4x32-10 (Salmon et al., SC 2011). A draw is a function of its key and counter alone, so
 * batch size, threads and restarts cannot change it. docs/draws.md lists what each stream draws.
 */
#pragma once

#include "kernels/elementary.h"

typedef enum {
    RAP_STREAM_KEY,
    RAP_STREAM_PARTNER,
    RAP_STREAM_JITTER,
    RAP_STREAM_COIN,
    RAP_STREAM_PLACEMENT,
    RAP_STREAM_TARGET,
    RAP_STREAM_POOL,
    RAP_STREAM_DEFENCE,
    RAP_STREAM_SYNTHETIC, /* random weights and test images */
    RAP_STREAM_SAMPLE,
    RAP_STREAM_PICK,
    RAP_STREAM_SPECTRUM_NOISE,
    RAP_STREAM_SPECTRUM_GAIN,
    RAP_STREAM_STRIPS,
    RAP_STREAM_BEND,
    RAP_STREAM_BLOCKS,
    RAP_STREAM_BLOCK_NOISE,
    RAP_STREAM_CHAIN,
    RAP_STREAM_LINK,
    RAP_STREAM_CELL,
    RAP_STREAM_GHOST,
    RAP_STREAM_MIXUP,
    RAP_STREAM_PROBE,
    RAP_STREAM_PATCHES
} rap_stream;

/* One of many places that draw from a stream, such as a network's layers. */
RAP_INLINE uint32_t rap_substream(rap_stream stream, int place)
{
    return (uint32_t)stream | (uint32_t)place << 8;
}

typedef struct {
    uint32_t word[4];
} rap_random;

/* With single words for arguments, so that a loop over indices vectorises. */
RAP_INLINE void rap_draw_words(uint32_t key0, uint32_t key1, uint32_t stream, uint32_t iteration,
                               uint32_t copy, uint32_t index, uint32_t *word0, uint32_t *word1,
                               uint32_t *word2, uint32_t *word3)
{
    uint32_t a = index, b = copy, c = iteration, d = stream;
    for (int round = 0; round < 10; round++) {
        const uint64_t first = (uint64_t)0xD2511F53U * a, second = (uint64_t)0xCD9E8D57U * c;
        a = (uint32_t)(second >> 32) ^ b ^ key0;
        b = (uint32_t)second;
        c = (uint32_t)(first >> 32) ^ d ^ key1;
        d = (uint32_t)first;
        key0 += 0x9E3779B9U;
        key1 += 0xBB67AE85U;
    }
    *word0 = a;
    *word1 = b;
    *word2 = c;
    *word3 = d;
}

RAP_INLINE rap_random rap_draw(const uint32_t key[2], uint32_t stream, uint32_t iteration,
                               uint32_t copy, uint32_t index)
{
    rap_random r;
    rap_draw_words(key[0], key[1], stream, iteration, copy, index, &r.word[0], &r.word[1],
                   &r.word[2], &r.word[3]);
    return r;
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

/* Where a permutation of 0 .. count - 1, which `random` chooses, takes `index`. It is a Feistel
 * network on a square of `side` rows that holds them all, repeated until it lands among them. */
RAP_INLINE int rap_permute(rap_random random, int side, int count, int index)
{
    int left = index / side, right = index % side;
    do {
        for (uint32_t round = 0; round < 8; round++) {
            uint32_t mixed = (random.word[round % 4] + round * 0x9E3779B9U) ^ (uint32_t)right;
            mixed *= 0x85EBCA6BU;
            mixed = (mixed ^ mixed >> 15) * 0xC2B2AE35U;
            const int next = left + rap_below(mixed, side);
            left = right;
            right = next < side ? next : next - side;
        }
    } while (left * side + right >= count);
    return left * side + right;
}

RAP_INLINE int rap_square_side(int count)
{
    const int side = (int)sqrtf((float)count);
    return side * side < count ? side + 1 : side;
}

/* Two normal numbers from two uniform ones, by Box and Muller's method. */
RAP_INLINE void rap_normal_pair(float u, float v, float deviation, float *first, float *second)
{
    const float radius = deviation * sqrtf(-2.0F * rap_log(1.0F - u));
    rap_turn(v, second, first);
    *first *= radius;
    *second *= radius;
}

/* Deals one word after another: the first of the draws with the indices 0, 1, 2, ... */
typedef struct {
    const uint32_t *key;
    uint32_t stream, iteration, copy, next;
} rap_dice;

/* For the cursor's copy of one of the subjects in[0]. */
RAP_INLINE rap_dice rap_dice_for(const rap_args *a, int n, uint32_t stream)
{
    const rap_dice dice = {rap_subject_of(&a->in[0], n)->key, stream,
                           (uint32_t)a->cursor->iteration, (uint32_t)a->cursor->copy, 0};
    return dice;
}

RAP_INLINE uint32_t rap_roll(rap_dice *dice)
{
    return rap_draw(dice->key, dice->stream, dice->iteration, dice->copy, dice->next++).word[0];
}

RAP_INLINE float rap_roll_between(rap_dice *dice, float low, float high)
{
    return low + (high - low) * rap_uniform(rap_roll(dice));
}
