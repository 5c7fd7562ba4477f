/* softmax(Q K') V and its gradients on a GPU, with no matrix of shares in memory (Dao et al.,
 * NeurIPS 2022). Each warp owns 16 tokens of one head, and all tokens of the other side pass by in
 * shared memory. The queries' gradient and the keys' and values' are separate passes, so nothing is
 * summed across blocks. host/graph/ops/attention.c lists the operands. */
#pragma once

#include "kernels/span.h"
#include "kernels/team.h"
#ifdef __CUDACC__
#include "kernels/ampere.h"
#endif

enum { RAP_ATTEND_THREADS = 128, RAP_ATTEND_TOKENS = 64, RAP_ATTEND_PIECES = RAP_HEAD_SIZE / 8 };

/* Pieces of 16 bytes, swizzled so that neither way of reading them meets a bank twice. */
struct rap_chunk {
    uint4 pieces[RAP_ATTEND_TOKENS][RAP_ATTEND_PIECES];

    RAP_METHOD uint4 *at(unsigned token, unsigned piece)
    {
        return &pieces[token][piece ^ (token % 2 * 4 + token % 8 / 2)];
    }
};

template <rap_step_kind KIND> struct rap_attender {
    static constexpr bool FORWARD = KIND == RAP_STEP_ATTEND, KEYS = KIND == RAP_STEP_ATTEND_KEYS;
    static constexpr int STRIDE = 32; /* passing tokens at a time */
    static constexpr float LOG2_E = 1.44269504F;

    const rap_args &a;
    int n, head, first, g, t;
    uint4 own[2][2][2]; /* [operand][row g or g + 8][half], in an order that both sides share */
    float sums[2][RAP_ATTEND_PIECES][4];
    float top[2], total[2]; /* of each row; backward, its log total and its mean gradient */

    RAP_METHOD uint4 *piece(const rap_view &v, int token, int index) const
    {
        const unsigned row = n * v.w + rap_lesser(token, v.w - 1);
        return (uint4 *)v.data +
               (row * ((unsigned)v.c / RAP_SPAN) + head * RAP_ATTEND_PIECES + index);
    }
    RAP_METHOD float &statistic(const rap_view &v, int token) const
    {
        return rap_floats(&v)[(unsigned)((n * v.h + head) * v.w + rap_lesser(token, v.w - 1))];
    }
    static RAP_METHOD float across_row(float value, bool maximum)
    {
        RAP_TIMES (step, 2) {
            const float other = __shfl_xor_sync(0xffffffffU, value, 1 << step);
            value = maximum ? fmaxf(value, other) : value + other;
        }
        return value;
    }

    RAP_METHOD void start()
    {
        RAP_TIMES (h, 2) {
            const int token = first + 8 * h + g;
            top[h] = -INFINITY;
            RAP_TIMES (half, 2) {
                own[0][h][half] =
                    *piece(a.in[KEYS ? RAP_IN_KEYS : RAP_IN_QUERIES], token, 4 * half + t);
                if (!FORWARD)
                    own[1][h][half] =
                        *piece(a.in[KEYS ? RAP_IN_VALUES : RAP_IN_GRADIENT], token, 4 * half + t);
            }
        }
    }

    RAP_METHOD void find_means()
    {
        RAP_TIMES (h, 2) {
            const int token = first + 8 * h + g;
            RAP_TIMES (half, 2) {
                rap_staged both;
                both.wide[0] = own[1][h][half];
                both.wide[1] = *piece(a.in[RAP_IN_OUTCOME], token, 4 * half + t);
                uint16_t numbers[2 * RAP_SPAN];
                memcpy(numbers, &both, sizeof numbers);
                RAP_EACH (k)
                    total[h] += rap_from_bf16(numbers[k]) * rap_from_bf16(numbers[RAP_SPAN + k]);
            }
            total[h] = across_row(total[h], false);
            top[h] = statistic(a.in[RAP_IN_TOTALS], token);
            if (t == 0 && token < a.out[1].w)
                statistic(a.out[1], token) = total[h];
        }
    }

    RAP_METHOD void score(float (*scores)[4], int operand, rap_chunk &other, int at)
    {
        RAP_TIMES (half, 2)
            RAP_TIMES (j, STRIDE / 8) {
                const uint4 upper = own[operand][0][half], lower = own[operand][1][half];
                const uint4 b = *other.at(at + 8 * j + g, 4 * half + t);
                rap_multiply_add(scores[j], {upper.x, lower.x, upper.y, lower.y}, b.x, b.y);
                rap_multiply_add(scores[j], {upper.z, lower.z, upper.w, lower.w}, b.z, b.w);
            }
    }

    RAP_METHOD void gather(int sum, float (*weights)[4], rap_chunk &other, int at)
    {
        const int lane = 4 * g + t;
        RAP_TIMES (j, STRIDE / 16) {
            float values[RAP_SPAN];
            RAP_EACH (k)
                values[k] = weights[2 * j + k / 4][k % 4];
            const uint4 narrow = rap_bits_of(rap_narrow(values));
            RAP_TIMES (p, RAP_ATTEND_PIECES / 2) {
                const uint4 b =
                    rap_load_transposed(other.at(at + 16 * j + lane % 16, 2 * p + lane / 16));
                rap_multiply_add(sums[sum][2 * p], narrow, b.x, b.y);
                rap_multiply_add(sums[sum][2 * p + 1], narrow, b.z, b.w);
            }
        }
    }

    /* Sums are kept in units of each row's largest share so far. */
    RAP_METHOD void raise_top(float (*scores)[4])
    {
        RAP_TIMES (h, 2) {
            float largest = -INFINITY;
            RAP_TIMES (j, STRIDE / 8)
                largest = fmaxf(largest, fmaxf(scores[j][2 * h], scores[j][2 * h + 1]));
            largest = fmaxf(top[h], LOG2_E * across_row(largest, true));
            const float kept = rap_power_of_2(top[h] - largest);
            top[h] = largest;
            total[h] *= kept;
            RAP_TIMES (i, 2 * RAP_ATTEND_PIECES)
                sums[0][i / 2][2 * h + i % 2] *= kept;
        }
    }

    /* Takes in STRIDE of the `count` tokens, from token `from`. */
    RAP_METHOD void pass(rap_chunk *chunks, int from, int count)
    {
        const int at = from & (RAP_ATTEND_TOKENS - STRIDE);
        float shares[STRIDE / 8][4] = {}, slopes[STRIDE / 8][4] = {};
        /* Each lane fetches the statistics of one passing query. */
        const float own_top = KEYS ? statistic(a.in[RAP_IN_TOTALS], from + 4 * g + t) : 0.0F;
        const float own_mean = KEYS ? statistic(a.in[RAP_IN_OUTCOME], from + 4 * g + t) : 0.0F;
        score(shares, 0, chunks[0], at);
        if (!FORWARD)
            score(slopes, 1, chunks[1], at);
        if (from + STRIDE > count)
            RAP_TIMES (i, STRIDE / 2)
                if (from + i / 4 * 8 + 2 * t + i % 2 >= count)
                    shares[i / 4][i % 4] = -INFINITY;
        if (FORWARD)
            raise_top(shares);
        float tops[STRIDE / 8][2], means[STRIDE / 8][2];
        RAP_TIMES (i, KEYS ? STRIDE / 4 : 0) {
            tops[i / 2][i % 2] = __shfl_sync(0xffffffffU, own_top, i / 2 * 8 + 2 * t + i % 2);
            means[i / 2][i % 2] = __shfl_sync(0xffffffffU, own_mean, i / 2 * 8 + 2 * t + i % 2);
        }
        RAP_TIMES (i, STRIDE / 2) {
            const int h = i / 2 % 2;
            float &share = shares[i / 4][i % 4], &slope = slopes[i / 4][i % 4];
            share = rap_power_of_2(fmaf(share, LOG2_E, KEYS ? -tops[i / 4][i % 2] : -top[h]));
            slope = share * (slope - (KEYS ? means[i / 4][i % 2] : total[h]));
            if (FORWARD)
                total[h] += share;
        }
        gather(0, FORWARD ? shares : slopes, chunks[FORWARD], at);
        if (KEYS)
            gather(1, shares, chunks[1], at);
    }

    /* Goes through the warp's own rows of a chunk, so that whole lines reach memory. */
    RAP_METHOD void finish(int sum, rap_chunk &room)
    {
        const int base = first % RAP_ATTEND_TOKENS, lane = 4 * g + t;
        RAP_TIMES (h, 2) {
            const float whole = FORWARD ? across_row(total[h], false) : 1.0F, part = 1.0F / whole;
            if (FORWARD && a.out[1].data && t == 0 && first + 8 * h + g < a.out[1].w)
                statistic(a.out[1], first + 8 * h + g) = top[h] + log2f(whole);
            RAP_TIMES (p, RAP_ATTEND_PIECES) {
                const __nv_bfloat162 pair = __floats2bfloat162_rn(part * sums[sum][p][2 * h],
                                                                  part * sums[sum][p][2 * h + 1]);
                memcpy((unsigned *)room.at(base + 8 * h + g, p) + t, (const void *)&pair,
                       sizeof pair);
            }
        }
        __syncwarp();
        RAP_TIMES (i, 4) {
            const int row = 4 * i + lane / 8;
            if (first + row < a.out[sum].w)
                *piece(a.out[sum], first + row, lane % 8) = *room.at(base + row, lane % 8);
        }
    }

    RAP_METHOD void fetch(rap_chunk *chunks, int from) const
    {
        RAP_TIMES (i, RAP_ATTEND_TOKENS * RAP_ATTEND_PIECES / RAP_ATTEND_THREADS) {
            const int token =
                i * RAP_ATTEND_THREADS / RAP_ATTEND_PIECES + (int)(threadIdx.x / RAP_ATTEND_PIECES);
            const int p = (int)(threadIdx.x % RAP_ATTEND_PIECES);
            rap_fetch(chunks[0].at(token, p),
                      piece(a.in[KEYS ? RAP_IN_QUERIES : RAP_IN_KEYS], from + token, p));
            rap_fetch(chunks[1].at(token, p),
                      piece(a.in[KEYS ? RAP_IN_GRADIENT : RAP_IN_VALUES], from + token, p));
        }
    }
};

RAP_INLINE rap_extent rap_attend_extent(const rap_args *a)
{
    const rap_view *output = &a->out[0];
    return rap_extent_of(output->n, output->c / RAP_HEAD_SIZE,
                         rap_ceil_div(output->w, RAP_ATTEND_TOKENS), 1);
}

/* A token past the end repeats the last, and gets no share. */
template <rap_step_kind KIND> RAP_KERNEL void rap_attend(const rap_args *a, int n, int head, int x)
{
    using attender = rap_attender<KIND>;
    __shared__ rap_chunk chunks[2][2];
    const int lane = (int)(threadIdx.x % RAP_WARP), warp = (int)(threadIdx.x / RAP_WARP);
    attender self = {*a, n,  head, x * RAP_ATTEND_TOKENS + 16 * warp, lane / 4, lane % 4, {},
                     {}, {}, {}};
    const int count = a->in[attender::KEYS ? RAP_IN_QUERIES : RAP_IN_KEYS].w;
    const bool busy = self.first < a->out[0].w;
    self.fetch(chunks[0], 0);
    self.start();
    if (KIND == RAP_STEP_ATTEND_QUERIES)
        self.find_means();
    int side = 0;
    for (int from = 0; from < count; from += RAP_ATTEND_TOKENS, side ^= 1) {
        rap_await_fetches();
        __syncthreads();
        const int end = rap_lesser(from + RAP_ATTEND_TOKENS, count);
        if (end < count)
            self.fetch(chunks[side ^ 1], end);
        RAP_ROLLED
        for (int at = from; busy && at < end; at += attender::STRIDE)
            self.pass(chunks[side], at, count);
    }
    RAP_TIMES (sum, attender::KEYS ? 2 : 1)
        self.finish(sum, chunks[side][sum]);
}
