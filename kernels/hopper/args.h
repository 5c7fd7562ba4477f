/* Our own bf16 kernels for sm_90. A convolution is a matrix product that is never written out. Its
 * rows are the stops of a walk over the input, its columns are output channels, and each step of
 * the sum is 64 channels of the pixel at one offset from the stop. */
#pragma once

#include <cuda.h>

#include "host/base/step.h"

enum {
    RAP_TILE_DEPTH = 64,
    RAP_TILE_MOST_TAPS = 64,
    RAP_TILE_MOST_PHASES = 4,
    RAP_LINKED_ROWS = 128
};

/* X(rows of a warp group, columns, whether both warp groups share a tile or take turns) */
#define RAP_TILE_FORMS(X)                                                                          \
    X(128, 128, false)                                                                             \
    X(64, 256, false)                                                                              \
    X(128, 64, false)                                                                              \
    X(256, 64, false)                                                                              \
    X(128, 128, true)                                                                              \
    X(64, 256, true)

typedef struct {
    int y, x;
} rap_offset;

/* A strided gradient has a phase for each output pixel in a square of stride x stride. */
typedef struct {
    rap_offset at; /* in that square */
    int first_tap, taps;
    int first_step, steps; /* of the weights */
} rap_tile_phase;

typedef struct {
    int n, h, w, c;         /* of the output */
    int mask_pixels;        /* in a mask's plane, of which the launch may take a slice */
    rap_offset stops;       /* down and across each image */
    int columns;            /* c, or the channels of several pixels in a row if c is small */
    int padded_columns;     /* of the weights and the bias */
    rap_offset first, pace; /* of the walk over the input */
    rap_offset output_pace; /* of the walk over the output and the addend */
    int tap_steps;          /* for each tap */
    int projection_steps;   /* for an addend that has weights */
    int from_registers;     /* the input's channels come in the order of kernels/hopper/share.h */
    int phase_count;
    rap_tile_phase phases[RAP_TILE_MOST_PHASES];
    rap_offset taps[RAP_TILE_MOST_TAPS];
} rap_tiling;

typedef struct {
    const float *bias;
    const uint16_t *weights; /* as rap_tiling_pack() writes them */
    const uint8_t *gate;     /* a mask, or NULL */
    uint8_t *mask;           /* or NULL */
    uint16_t *output;
    int c;
    bool relu;
} rap_tile_ending;

typedef struct {
    CUtensorMap input, addend;
    rap_tiling tiling;
    rap_tile_ending ending;
    bool add, join;
    bool backwards; /* the order of the tiles, which does not change the result */
} rap_tile_args;

typedef struct {
    rap_tile_args first; /* with the wide layer's addend */
    rap_tile_ending wide, last;
    int wide_columns; /* padded */
} rap_chain_args;

typedef struct {
    rap_tile_args conv;    /* on the batch norm's input */
    rap_tile_ending input; /* only the ReLU, its mask and the channels */
    const float *scale, *shift;
} rap_dense_args;

/* Backward, the cells and the pooled tensor are gradients, and there is no bias. */
typedef struct {
    rap_view cells, pooled, positions;
    const uint16_t *weights; /* as rap_filter_pack() writes them */
    const float *bias;
    int bands; /* set by the launcher */
} rap_stem_args;
