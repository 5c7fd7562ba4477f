/* The arguments of kernels/hopper/conv.h. */
#pragma once

#include "cuda/tiling.h"

/* All of these are for the lane's slice of the images. */
uint8_t *rap_tiled_mask(const rap_cuda *cuda, const rap_conv_shape *shape, void *mask);
rap_tile_ending rap_tiled_ending(const rap_cuda *cuda, const rap_conv_shape *shape,
                                 const rap_tiling *tiling, void *const operands[RAP_CONV_OPERANDS]);

/* For tiles of `rows` rows. */
bool rap_tiled_args(rap_cuda *cuda, const rap_conv_shape *shape, const rap_tiling *tiling, int rows,
                    void *const operands[RAP_CONV_OPERANDS], rap_tile_args *args, rap_error *error);

/* Maps the addend of a convolution with the same output pixels. */
bool rap_tiled_addend(const rap_cuda *cuda, const rap_conv_shape *shape, void *addend, int rows,
                      rap_tile_args *args, rap_error *error);
