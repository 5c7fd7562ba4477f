/* Casts a convolution as the product that kernels/hopper/args.h describes. */
#pragma once

#include "cuda/library.h"
#include "kernels/hopper/args.h"

/* Returns false if the kernel does not take this convolution. */
bool rap_tiling_of(const rap_conv_shape *shape, rap_tiling *tiling);

/* The channels that one tap reads. A filter row of at most 64 numbers counts as a single tap. */
int rap_tiling_depth(const rap_conv_shape *shape);

size_t rap_tiling_bytes(const rap_tiling *tiling);

/* Writes the bias in fp32 and then the weights, step by step, as they are to lie in shared memory.
 * `packed` must be zeroed. The weights are as rap_filter_pack() writes them; `bias` may be NULL. */
void rap_tiling_pack(const rap_conv_shape *shape, const rap_tiling *tiling, const uint16_t *weights,
                     const uint16_t *projection, const float *bias, void *packed);
