/* A library that can compute a convolution: cuDNN, cuBLASLt for 1x1 ones and for matrix products,
 * or our own kernel. */
#pragma once

#include "cuda/context.h"

/* More parts of a convolution, which are steps of their own unless our kernel takes them. */
enum {
    RAP_PART_PROJECT = 32, /* in place of RAP_PART_ADD */
    RAP_PART_UNMASK = 64,  /* in place of RAP_PART_GATE */
    RAP_PART_MASK = 128
};

enum {
    RAP_PARTS_WITH_ADDEND = (unsigned)RAP_PART_ADD | RAP_PART_JOIN | (unsigned)RAP_PART_PROJECT
};

/* A convolution as plain data. It has no padding bytes, so it can be hashed and compared. */
typedef struct {
    rap_step_kind kind;
    rap_type type;
    int n;
    struct {
        int h, w, c;
    } in, out;
    rap_window window;
    int groups;
    int projected;      /* the addend's channels, with RAP_PART_PROJECT */
    int joined_pitch;   /* its pitch, with RAP_PART_JOIN */
    int from_registers; /* its input is handed on by a linked step */
    int input_pitch;    /* of what that step reads, if it is a batch norm */
    int transposed[2];  /* a matrix product's operands; its second one takes the weights' place */
    int coarse;         /* a 1x1 layer that may round its operands to 8 bits */
    unsigned parts;     /* RAP_PART_AFFINE stands for the bias */
} rap_conv_shape;

/* Whether it is a plain 1x1 convolution, and so one matrix product. */
bool rap_conv_is_product(const rap_conv_shape *shape);

/* Views of memory with the shape of the output, the addend and a mask. */
rap_view rap_conv_output_view(const rap_conv_shape *shape, void *data);
rap_view rap_conv_addend_view(const rap_conv_shape *shape, void *data);
rap_view rap_conv_mask_view(const rap_conv_shape *shape, void *data);

/* The operands, dense and, but for masks, of the shape's type. Weights are as rap_filter_pack()
 * writes them. */
enum {
    RAP_CONV_X,
    RAP_CONV_WEIGHTS,
    RAP_CONV_BIAS,
    RAP_CONV_ADD,
    RAP_CONV_GATE,
    RAP_CONV_Y,
    RAP_CONV_MASK,
    RAP_CONV_PROJECTION,
    RAP_CONV_EXACT_BIAS, /* in fp32 */
    RAP_CONV_TILED,      /* both filters and the bias, as rap_tiling_pack() writes them */
    RAP_CONV_FP8,        /* the weights, as rap_cuda_round_rows() writes them */
    RAP_CONV_OPERANDS
};

/* A plan in the form in which it is stored. */
typedef struct {
    const void *data;
    size_t size;
    bool compiled; /* at run time, which takes about a second */
} rap_offer;

enum { RAP_MOST_OFFERS = 6 };

typedef struct {
    /* Writes the deterministic, full-precision plans that the library expects to be fastest, and
     * returns how many there are. None is no error. */
    size_t (*offer)(rap_cuda *cuda, const rap_conv_shape *shape, rap_pool *pool, rap_offer *offers);
    void *(*load)(rap_cuda *cuda, const rap_conv_shape *shape, const rap_offer *offer,
                  rap_error *error);
    bool (*launch)(rap_cuda *cuda, void *plan, void *const operands[RAP_CONV_OPERANDS],
                   rap_error *error);
    void (*unload)(void *plan);
} rap_conv_library;

extern const rap_conv_library rap_cudnn_library, rap_cublas_library, rap_tiled_library;

/* Rounds dense bf16 rows to fp8. Their bytes go to `rounded`, and their scales follow. */
size_t rap_rounded_size(size_t rows, int length);
bool rap_cuda_round_rows(rap_cuda *cuda, void *values, size_t rows, int length, void *rounded,
                         rap_error *error);
