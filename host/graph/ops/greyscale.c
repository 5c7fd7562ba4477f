/* Grey levels as Pillow computes them: (19595 R + 38470 G + 7471 B + 32768) >> 16. That is G plus a
 * rounded sum whose weights add up to 0, and for whole levels each step of it is exact in fp32. */
#include "host/graph/ops.h"

/* `x` has one value in each pixel. Of each three, the sum with these weights is repeated thrice. */
static rap_tensor *mix_channels(rap_graph *graph, rap_tensor *x, const float weights[3])
{
    const int values = x->h * x->w;
    rap_term *terms = rap_graph_alloc(graph, 3 * (size_t)values, sizeof *terms);
    size_t count = 0;
    for (int to = 0; terms && to < values; to++)
        for (int c = 0; c < 3; c++)
            if (weights[c] != 0.0F)
                terms[count++] =
                    (rap_term){.to = to, .from = to - to % 3 + c, .weight = weights[c]};
    return rap_combine(graph, x, x->h, x->w, terms, count);
}

rap_tensor *rap_greyscale(rap_graph *graph, rap_tensor *x)
{
    static const float green[] = {0.0F, 1.0F, 0.0F}, ones[] = {1.0F, 1.0F, 1.0F};
    static const float rest[] = {19595.0F / 65536, -27066.0F / 65536, 7471.0F / 65536};
    /* The first sends halves upwards. Beside the second, fp32 has no digits for a fraction. */
    static const float shifts[][3] = {{0x1p-17F, 0x1p-17F, 0x1p-17F},
                                      {0x1.8p23F, 0x1.8p23F, 0x1.8p23F},
                                      {-0x1.8p23F, -0x1.8p23F, -0x1.8p23F}};
    rap_tensor *values = rap_reshape(graph, x, x->h, 3 * x->w, 1);
    rap_tensor *rounded = rap_reshape(graph, mix_channels(graph, values, rest), x->h, x->w, 3);
    for (size_t i = 0; i < RAP_COUNT(shifts); i++)
        rounded = rap_affine(graph, rounded, ones, shifts[i]);
    return rap_add(graph, rounded,
                   rap_reshape(graph, mix_channels(graph, values, green), x->h, x->w, 3));
}
