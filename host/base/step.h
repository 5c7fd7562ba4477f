/* A step is one launch: a convolution, a matrix product, or one of the kernels in kernels/. */
#pragma once

#include "host/base/filter.h"

/* X(NAME, name, who runs one item: a THREAD, WARP or TEAM). kernels/all.h has their bodies.
 * Networks are made of those before PRESENT. */
#define RAP_KERNELS(X)                                                                             \
    X(POINTWISE, pointwise, THREAD)                                                                \
    X(MASK, mask, THREAD)                                                                          \
    X(UNMASK, unmask, THREAD)                                                                      \
    X(PROJECT, project, THREAD)                                                                    \
    X(ACTIVATION, activation, THREAD)                                                              \
    X(PRODUCT, product, THREAD)                                                                    \
    X(SPARSE, sparse, THREAD)                                                                      \
    X(LAYER_NORM, layer_norm, WARP)                                                                \
    X(LAYER_NORM_BACKWARD, layer_norm_backward, WARP)                                              \
    X(SOFTMAX, softmax, WARP)                                                                      \
    X(SOFTMAX_BACKWARD, softmax_backward, WARP)                                                    \
    X(FP8, fp8, WARP)                                                                              \
    X(MAX_POOL, max_pool, THREAD)                                                                  \
    X(MAX_POOL_BACKWARD, max_pool_backward, THREAD)                                                \
    X(MEAN_POOL, mean_pool, WARP)                                                                  \
    X(PRESENT, present, THREAD)                                                                    \
    X(PRESENT_BACKWARD, present_backward, THREAD)                                                  \
    X(DRAW_PLACEMENT, draw_placement, THREAD)                                                      \
    X(DRAW_PARTNER, draw_partner, THREAD)                                                          \
    X(JITTER, jitter, THREAD)                                                                      \
    X(LOSS, loss, WARP)                                                                            \
    X(ACCUMULATE, accumulate, THREAD)                                                              \
    X(BLUR, blur, TEAM)                                                                            \
    X(WEIGH, weigh, THREAD)                                                                        \
    X(SUM, sum, THREAD)                                                                            \
    X(BLEND, blend, THREAD)                                                                        \
    X(NOISE, noise, THREAD)                                                                        \
    X(TRANSPOSE, transpose, THREAD)                                                                \
    X(DRAW_WARP, draw_warp, THREAD)                                                                \
    X(WARP, warp, THREAD)                                                                          \
    X(SCATTER, scatter, THREAD)                                                                    \
    X(SETTLE, settle, THREAD)                                                                      \
    X(BEND_SLOPE, bend_slope, THREAD)                                                              \
    X(LOW_PASS_TABLE, low_pass_table, THREAD)                                                      \
    X(LOW_PASS, low_pass, THREAD)                                                                  \
    X(PAINT, paint, THREAD)                                                                        \
    X(DRAW_CELL, draw_cell, THREAD)                                                                \
    X(DRAW_MIXUP, draw_mixup, WARP)                                                                \
    X(MIXUP, mixup, THREAD)                                                                        \
    X(DEPOSIT, deposit, THREAD)                                                                    \
    X(SOFT_POOL_SHARES, soft_pool_shares, THREAD)                                                  \
    X(SOFT_POOL_BACKWARD, soft_pool_backward, THREAD)                                              \
    X(QUANTISE, quantise, THREAD)                                                                  \
    X(SIGN_STEP, sign_step, THREAD)

#define RAP_STEP_KIND(NAME, name, runner) RAP_STEP_##NAME,
typedef enum {
    RAP_KERNELS(RAP_STEP_KIND)
    /* Both end with the pointwise parts that `params.parts` names, after the filter's bias. */
    RAP_STEP_CONV,
    RAP_STEP_CONV_BACKWARD, /* the input gradient of a strided convolution */
    RAP_STEP_MATMUL, /* for each n and h, the w x c matrices in[RAP_IN_X] and in[RAP_IN_MATRIX] */
    /* host/graph/ops/attention.c describes these. */
    RAP_STEP_ATTEND,
    RAP_STEP_ATTEND_QUERIES,
    RAP_STEP_ATTEND_KEYS,
    RAP_STEP_VIEW /* only in a graph; no back end sees it */
} rap_step_kind;

/* The parts of a pointwise step, in the order they apply, and their input slots. */
enum {
    RAP_PART_AFFINE = 1, /* x * factor * scale[c] + shift[c] */
    RAP_PART_ADD = 2,
    RAP_PART_RELU = 4,
    RAP_PART_GATE = 8, /* zero where the gate is not positive */
    RAP_PART_JOIN = 16 /* tiled convolutions only: RAP_PART_ADD this late, of any channel slice */
};
enum { RAP_IN_X, RAP_IN_ADD, RAP_IN_GATE, RAP_IN_SCALE, RAP_IN_SHIFT };
enum { RAP_IN_MATRIX = RAP_IN_SCALE };
enum { RAP_IN_QUERIES, RAP_IN_KEYS, RAP_IN_VALUES, RAP_IN_GRADIENT, RAP_IN_TOTALS, RAP_IN_OUTCOME };
enum { RAP_INPUTS = 6, RAP_OUTPUTS = 2, RAP_HEAD_SIZE = 64 };

typedef enum {
    RAP_GELU,
    RAP_ERF,
    RAP_SIGMOID,
    RAP_SILU,
    RAP_HARD_SWISH,
    RAP_POWER,     /* x^a */
    RAP_CLIP,      /* to [a, b] */
    RAP_LEAKY_RELU /* with the slope a below 0 */
} rap_function;

/* The same for a step that presents an image to a network. */
enum {
    RAP_PART_MIX = 1,       /* x + mix * partner, perhaps clipped */
    RAP_PART_HALVE = 2,     /* x / 2^cursor.scale */
    RAP_PART_PLACE = 4,     /* resized onto a black canvas */
    RAP_PART_NORMALISE = 8, /* (x - mean) * gain */
    RAP_PART_CELLS = 16     /* padded, with the pixels of each cell as channels */
};
enum { RAP_IN_POOL = 1, RAP_IN_PARTNER, RAP_IN_PLACEMENT };

typedef struct {
    int height, width, stride;
    int top, left, bottom, right; /* padding */
} rap_window;

enum { RAP_MAX_TAPS = 31 };

/* What an attack maximises; kernels/loss.h. */
typedef enum { RAP_LOGIT, RAP_CROSS_ENTROPY, RAP_PROBABILITY } rap_objective;

typedef enum { RAP_SUM_PLAIN, RAP_SUM_ABSOLUTE, RAP_SUM_SQUARES } rap_sum_kind;

/* How kernels/blend.h reads the numbers that scale its second operand. */
typedef enum { RAP_AS_THEY_ARE, RAP_AS_SQUARES, RAP_AS_LOGARITHM } rap_reading;

typedef struct {
    float constant, keep, factor, slope, tiny, radius;
    rap_reading reading;
} rap_blend_params;

/* Uniform on [a, b); normal with the deviation a; b with the probability a, and else 0. */
typedef enum { RAP_UNIFORM, RAP_NORMAL, RAP_BERNOULLI } rap_distribution;

typedef struct {
    rap_distribution distribution;
    float a, b;
    uint32_t stream;
    int multiplies;      /* the operand, rather than adding to it */
    int each_pass;       /* it is drawn for every network pass, and not for every copy */
    int pool, per_level; /* kernels/noise.h */
} rap_noise_params;

/* X(NAME, name) for each file in kernels/warps/. */
#define RAP_WARPS(X)                                                                               \
    X(RESIZE, resize) X(STRIPS, strips) X(BEND, bend) X(BLOCKS, blocks) X(LINK, link)
#define RAP_WARP_KIND(NAME, name) RAP_WARP_##NAME,
typedef enum { RAP_WARPS(RAP_WARP_KIND) } rap_warp_kind;

typedef struct {
    rap_warp_kind kind;
    int height, width;
    union {
        struct {
            int least[2], sizes[2], canvas[2]; /* of the rows and of the columns */
            int bilinear, flush, shared;
            float chance;
        } resize;
        struct {
            int count;
            float angle;
        } strips;
        float range;    /* of a bend */
        int operations; /* that a block chooses from */
        int link;       /* its place in the chain */
    };
} rap_warp_params;

typedef enum {
    RAP_PAINT_BLOCKS,
    RAP_PAINT_CELL,
    RAP_PAINT_PATCHES,
    RAP_PAINT_GRAFT
} rap_paint_kind;

typedef struct {
    unsigned parts;
    union {
        struct {
            rap_window window; /* convolutions and pooling */
            float factor;      /* RAP_PART_AFFINE, or a soft pool's temperature */
        };
        bool transposed[2]; /* a matrix product's operands */
        float epsilon;      /* a layer norm's */
        struct {
            rap_function function;
            float a, b;
        } activation;
        struct {
            float mix;
            int clips;
            int canvas_height, canvas_width;
            float mean[3], gain[3];
            int cell, top, left; /* a cell's side, and the padding before the first pixel */
            float padding[3];
        } present;
        struct {
            int height, width, canvas_height, canvas_width;
        } placement;
        struct {
            float radius, noise, lean;
            int start;
        } jitter;
        struct {
            rap_objective objective;
            int targeted;
        } loss;
        struct {
            float factor;
            int restarts;
        } weigh;
        rap_sum_kind sum;
        rap_blend_params blend;
        rap_noise_params noise;
        rap_warp_params warp;
        int across; /* a low pass works along each row, and not down each column */
        struct {
            rap_paint_kind kind;
            int count;
            float rate;
        } paint;
        struct {
            int copies; /* or 0, to take every cell in turn */
        } cell;
        struct {
            uint32_t stream;
            int variants;
            float chance, most;
        } mixup;
        struct {
            int size;
            float taps[RAP_MAX_TAPS];
        } blur;
        struct {
            float size, radius, decay;
        } step;
    };
} rap_params;

/* Where the loop stands. It is the only thing that changes between two runs of a program. */
typedef struct {
    int iteration;
    int sample, mix; /* `mix` counts through all the iteration's samples */
    int scale, turn; /* `turn` is the copy's number among those of its scale */
    int copy, pass;  /* count through the iteration; inner steps are passes too */
    int first;       /* whether a sum starts afresh */
} rap_cursor;

/* What a kernel knows of each image, stored as four RAP_I32 channels. */
typedef struct {
    uint32_t key[2]; /* of its random draws */
    int32_t label;
    int32_t goal; /* the class in the loss: the target, or else the label */
} rap_subject;

typedef struct {
    rap_view in[RAP_INPUTS], out[RAP_OUTPUTS];
    rap_params params;
    const rap_cursor *cursor; /* on the device; set by the back end */
} rap_args;

typedef struct {
    rap_step_kind kind;
    rap_args args;
    rap_filter filter;     /* convolutions only; its host memory is valid while preparing */
    rap_filter projection; /* if it has weights, a 1x1 filter that the addend goes through */
    bool coarse;           /* a convolution may round its operands to 8 bits */
    bool non_negative;     /* its input comes from a ReLU */
    int member;            /* the model whose own pass it is part of, from 1; or 0 */
    bool linked; /* it and the next step are one launch, which need not write what is between */
} rap_step;

RAP_INLINE bool rap_step_is_conv(rap_step_kind kind)
{
    return kind == RAP_STEP_CONV || kind == RAP_STEP_CONV_BACKWARD;
}

/* On a back end with `tiles`, such a convolution may have a projection, take a mask as its gate,
 * and write its output's mask to out[1]. */
RAP_INLINE bool rap_conv_is_tiled(rap_type type, int groups, int inputs, int outputs)
{
    return type == RAP_BF16 && groups == 1 && inputs % 8 == 0 && outputs % 8 == 0;
}

/* X(the first one's outputs, the last one's) of three such convolutions that can be linked. */
#define RAP_CHAINS(X) X(64, 64) X(64, 128) X(128, 128) X(128, 256)
enum { RAP_DENSE_OUTPUTS = 128 }; /* of one that can be linked to a batch norm before it */

/* Such a step takes dense operands only. */
RAP_INLINE bool rap_step_needs_library(rap_step_kind kind)
{
    return rap_step_is_conv(kind) || kind == RAP_STEP_MATMUL;
}
