/* Random numbers for every element of a dense tensor. Element e takes word e % 4 of the draw with
 * the index e / 4. */
#pragma once

#include "kernels/random.h"
#include "kernels/span.h"

RAP_INLINE rap_extent rap_noise_extent(const rap_args *a)
{
    return rap_flat_extent(a->out[0].n, rap_elements(&a->out[0]));
}

/* `distribution` is a constant at each call. */
RAP_KERNEL void rap_noise_span(rap_distribution distribution, const rap_noise_params *p,
                               rap_dice dice, float *values)
{
    const uint32_t key[2] = {dice.key[0], dice.key[1]};
    uint32_t words[4][RAP_SPAN / 4];
    float numbers[4][RAP_SPAN / 4];
    RAP_VECTOR
    for (int j = 0; j < RAP_SPAN / 4; j++)
        rap_draw_words(key[0], key[1], dice.stream, dice.iteration, dice.copy, dice.next + j,
                       &words[0][j], &words[1][j], &words[2][j], &words[3][j]);
    RAP_TIMES (pair, 2) {
        RAP_VECTOR
        for (int j = 0; j < RAP_SPAN / 4; j++) {
            const float u = rap_uniform(words[2 * pair][j]),
                        v = rap_uniform(words[2 * pair + 1][j]);
            float *first = &numbers[2 * pair][j], *second = &numbers[2 * pair + 1][j];
            if (distribution == RAP_NORMAL) {
                rap_normal_pair(u, v, p->a, first, second);
            } else if (distribution == RAP_UNIFORM) {
                *first = p->a + (p->b - p->a) * u;
                *second = p->a + (p->b - p->a) * v;
            } else {
                *first = u < p->a ? p->b : 0.0F;
                *second = v < p->a ? p->b : 0.0F;
            }
        }
    }
    RAP_VECTOR
    for (int j = 0; j < RAP_SPAN / 4; j++)
        RAP_TIMES (k, 4)
            values[4 * j + k] = numbers[k][j];
}

/* For the subjects in[0], noise, which is added to or multiplies in[1] if that is present.
 *
 * With a `pool`, there are that many noises for the whole run, of which each iteration's samples
 * from 1 on pick different ones. Each `per_level` of them are larger than those before by the first
 * size.
 */
RAP_KERNEL void rap_noise(const rap_args *a, int n, int y, int x, int i)
{
    (void)x, (void)i;
    const int elements = rap_elements(&a->out[0]);
    rap_noise_params p = a->params.noise;
    rap_dice dice = rap_dice_for(a, n, p.stream);
    dice.copy = p.each_pass ? a->cursor->pass : a->cursor->copy;
    if (p.pool) {
        const int pick =
            rap_permute(rap_draw(dice.key, RAP_STREAM_PICK, dice.iteration, 0, 0),
                        rap_square_side(p.pool), p.pool, (a->cursor->sample - 1) % p.pool);
        const int level = 1 + pick / p.per_level;
        p.a *= (float)level;
        p.b *= (float)level;
        dice.iteration = 0;
        dice.copy = pick;
    }
    RAP_EACH_SPAN (span, y, elements) {
        float values[RAP_SPAN], other[RAP_SPAN];
        dice.next = span * (RAP_SPAN / 4);
        if (p.distribution == RAP_NORMAL)
            rap_noise_span(RAP_NORMAL, &p, dice, values);
        else if (p.distribution == RAP_UNIFORM)
            rap_noise_span(RAP_UNIFORM, &p, dice, values);
        else
            rap_noise_span(RAP_BERNOULLI, &p, dice, values);
        if (a->in[1].data) {
            const rap_view input = rap_flat(&a->in[1], n, 0, elements);
            rap_load(other, &input, 0, span);
            RAP_EACH (k)
                values[k] = p.multiplies ? values[k] * other[k] : values[k] + other[k];
        }
        const rap_view output = rap_flat(&a->out[0], n, 0, elements);
        rap_store(values, &output, 0, span);
    }
}
