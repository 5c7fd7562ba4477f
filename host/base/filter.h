/* A convolution's weights, as a recipe over the checkpoint's own numbers. Folding a batch norm and
 * reversing for the backward pass only change the recipe, so the one real copy is the one that a
 * back end packs. */
#pragma once

#include "host/base/tensor.h"

typedef struct {
    const float *weights;               /* [outputs][inputs][height][width], on the host */
    const float *scale;                 /* [outputs] multiplies the weights, or NULL */
    const float *bias;                  /* [outputs] is added after that, or NULL */
    int outputs, inputs, height, width; /* `inputs` in each of the groups */
    int groups;
    bool flat;                /* it covers its whole input, which comes as one pixel */
    bool reversed;            /* flipped, with inputs and outputs exchanged */
    const float *input_scale; /* [inputs] also multiplies the weights, or NULL */
} rap_filter;

typedef struct {
    int outputs, height, width, inputs;
} rap_filter_shape;

/* The shape that rap_filter_pack() writes, in the order of its members. */
rap_filter_shape rap_filter_packed_shape(const rap_filter *filter);

size_t rap_filter_count(const rap_filter *filter);

void rap_filter_pack(const rap_filter *filter, rap_type type, void *packed);

/* Equal for filters that pack to the same weights and bias, while their model is open. */
uint64_t rap_filter_key(const rap_filter *filter);
