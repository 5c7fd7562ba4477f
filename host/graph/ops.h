/* The operators that networks and attacks are built from, one file in ops/ for each family.
 * Every one returns its output. Host arrays must stay valid until the graph is compiled. */
#pragma once

#include "host/graph/graph.h"

/* ---- ops/conv.c ---- */

/* A window with the same padding on all sides. */
rap_window rap_square_window(int size, int stride, int padding);

/* TensorFlow's SAME padding. */
rap_window rap_same_window(const rap_tensor *x, int size, int stride);

/* The tensor that a window leaves of `x`. */
rap_tensor *rap_window_output(rap_graph *graph, const rap_tensor *x, const rap_window *window,
                              rap_type type, int channels);

/* `weights` is [outputs][x->c / groups][window.height][window.width]; `bias` may be NULL. */
rap_tensor *rap_conv(rap_graph *graph, rap_tensor *x, int outputs, int groups, rap_window window,
                     const float *weights, const float *bias);

/* Doubles the size, as PyTorch's ConvTranspose2d with a 3 x 3 window, a stride of 2 and paddings
 * of 1. `weights` is [x->c][outputs][3][3]. It has no gradient. */
rap_tensor *rap_double_conv(rap_graph *graph, rap_tensor *x, int outputs, const float *weights);

/* ---- ops/stem.c ---- */

/* A convolution's fold hook. */
void rap_fold_stem(rap_graph *graph, rap_node *conv);

/* ---- ops/pointwise.c ---- */

/* x * scale[c] + shift[c], which folds into a convolution before it. */
rap_tensor *rap_affine(rap_graph *graph, rap_tensor *x, const float *scale, const float *shift);
/* A batch norm, from its weight, bias, mean and variance. */
rap_tensor *rap_standardise(rap_graph *graph, rap_tensor *x, const float *const vectors[4],
                            float epsilon);
rap_tensor *rap_convert(rap_graph *graph, rap_tensor *x, rap_type type);
rap_tensor *rap_multiply(rap_graph *graph, rap_tensor *x, float factor);
rap_tensor *rap_add(rap_graph *graph, rap_tensor *x, rap_tensor *other);
rap_tensor *rap_relu(rap_graph *graph, rap_tensor *x);

/* Writes x * factor to `to`, converting its type and spreading a single pixel. */
rap_node *rap_copy(rap_graph *graph, rap_tensor *x, float factor, rap_tensor *to);

/* Copies an image in bytes to one in fp32. */
void rap_widen(rap_graph *graph, rap_tensor *bytes, rap_tensor *to);

/* Room for the mask of kernels/mask.h. */
rap_tensor *rap_mask_for(rap_graph *graph, const rap_tensor *x);

/* ---- ops/activation.c ---- */

rap_tensor *rap_apply(rap_graph *graph, rap_tensor *x, rap_function function, float a, float b);

/* `other` has the shape of x, or is one pixel. */
rap_tensor *rap_times(rap_graph *graph, rap_tensor *x, rap_tensor *other);

/* ---- ops/rows.c: over each pixel's channels ---- */

/* A layer norm. */
rap_tensor *rap_normalise_channels(rap_graph *graph, rap_tensor *x, const float *scale,
                                   const float *shift, float epsilon);
rap_tensor *rap_softmax_channels(rap_graph *graph, rap_tensor *x);

/* ---- ops/matmul.c ---- */

/* For each h, the product of two w x c matrices. */
rap_tensor *rap_matmul(rap_graph *graph, rap_tensor *a, bool transpose_a, rap_tensor *b,
                       bool transpose_b);

/* ---- ops/attention.c ---- */

/* For each head, softmax(queries x keys') x values. Each operand is one dense row of tokens. */
rap_tensor *rap_attention(rap_graph *graph, rap_tensor *queries, rap_tensor *keys,
                          rap_tensor *values, int heads);

/* ---- ops/views.c ---- */

/* The channels of a, which may be NULL, and then those of b. */
rap_tensor *rap_concat(rap_graph *graph, rap_tensor *a, rap_tensor *b);
rap_tensor *rap_reshape(rap_graph *graph, rap_tensor *x, int h, int w, int c);

/* ---- ops/sparse.c: pixels are numbered in row order ---- */

typedef struct {
    int32_t to, from;
    float weight;
} rap_term;

/* An h x w tensor whose pixels are the terms' weighted sums of those of x. */
rap_tensor *rap_combine(rap_graph *graph, rap_tensor *x, int h, int w, const rap_term *terms,
                        size_t count);

/* One row of `count` pixels, in which pixel p is pixel p - by of x, or zero. */
rap_tensor *rap_shift_pixels(rap_graph *graph, rap_tensor *x, int by, int count);

/* Pads by reflection about the outermost pixels. */
rap_tensor *rap_reflect(rap_graph *graph, rap_tensor *x, int padding);

rap_tensor *rap_crop(rap_graph *graph, rap_tensor *x, int top, int left, int h, int w);

/* Exchanges h and w. */
rap_tensor *rap_swap_axes(rap_graph *graph, rap_tensor *x);

/* ---- ops/resample.c ---- */

/* Padding may be negative. */
rap_tensor *rap_average_pool(rap_graph *graph, rap_tensor *x, rap_window window,
                             bool count_padding);
rap_tensor *rap_adaptive_pool(rap_graph *graph, rap_tensor *x, int h, int w);

/* Bilinear and antialiased, as torchvision's Resize is. */
rap_tensor *rap_resize(rap_graph *graph, rap_tensor *x, int h, int w);

/* ---- ops/greyscale.c ---- */

/* An fp32 RGB image in levels, with Pillow's convert("L") in each channel. A grey pixel stays as it
 * is, even between two levels. The gradient is that of the weighted sum before it is rounded. */
rap_tensor *rap_greyscale(rap_graph *graph, rap_tensor *x);

/* ---- ops/pool.c ---- */

rap_tensor *rap_max_pool_layer(rap_graph *graph, rap_tensor *x, rap_window window);

/* kernels/soft_pool.h: a gradient at x, from that at its max pool y. */
rap_tensor *rap_soft_unpool(rap_graph *graph, rap_tensor *x, rap_tensor *y, rap_window window,
                            float temperature, rap_tensor *gradient);

/* One fp32 pixel, so that the head of a network is fp32 at any precision. */
rap_tensor *rap_global_pool(rap_graph *graph, rap_tensor *x);

/* ---- ops/present.c: on fp32 images in levels. A chain in this order becomes one kernel. ---- */

/* x + weight * pool[partner], with the gradient of x alone. */
rap_tensor *rap_mix(rap_graph *graph, rap_tensor *x, float weight, bool clip, rap_tensor *pool,
                    rap_tensor *partner);

/* x / 2^cursor.scale */
rap_tensor *rap_halve(rap_graph *graph, rap_tensor *x);

/* x resized (nearest) onto a black canvas, as each image's rap_placement says. */
rap_tensor *rap_place(rap_graph *graph, rap_tensor *x, rap_tensor *placement, int canvas_height,
                      int canvas_width);

/* (x / 255 - mean) / std, in the graph's precision. */
rap_tensor *rap_normalise(rap_graph *graph, rap_tensor *x, const float mean[3], const float std[3]);

/* ---- ops/kernel.c ---- */

/* A kernel with no gradient and nothing to fold or fuse. kernels/ documents its operands. */
const rap_op *rap_plain_op(rap_step_kind kind);
rap_node *rap_launch(rap_graph *graph, rap_step_kind kind, rap_tensor *input, rap_tensor *output);

/* The same, for a kernel that takes no channel slices. */
rap_node *rap_launch_flat(rap_graph *graph, rap_step_kind kind, rap_tensor *input,
                          rap_tensor *output);

/* One sum for each image or, with `each_channel`, for each of its channels. Where `when` is given
 * and says so (kernels/kernel.h), the sum stays as it was. */
rap_tensor *rap_total(rap_graph *graph, rap_tensor *x, rap_sum_kind kind, bool each_channel,
                      rap_tensor *when);

static inline rap_tensor *rap_total_abs(rap_graph *graph, rap_tensor *x)
{
    return rap_total(graph, x, RAP_SUM_ABSOLUTE, false, NULL);
}

static inline rap_tensor *rap_total_squares(rap_graph *graph, rap_tensor *x)
{
    return rap_total(graph, x, RAP_SUM_SQUARES, false, NULL);
}

/* The terms of kernels/blend.h. */
typedef struct {
    rap_tensor *x, *y, *above, *below, *centre, *when;
    float constant, keep, factor, slope, tiny, radius;
    rap_reading reading;
} rap_blending;

/* `to` may be NULL for a new tensor like x, or else like y. */
rap_tensor *rap_blend_to(rap_graph *graph, rap_tensor *to, rap_blending terms);

/* ---- ops/warp.c: on fp32 images in levels ---- */

/* Draws each image's plan for a warp of `x`, whose size it fills in. kernels/warps/ says what else
 * the node may take. */
rap_node *rap_plan_warp(rap_graph *graph, rap_tensor *subjects, const rap_tensor *x,
                        rap_warp_params params);
rap_node *rap_warp_by(rap_graph *graph, rap_tensor *x, const rap_node *plan);

/* kernels/low_pass.h along both axes. */
rap_tensor *rap_low_pass_blocks(rap_graph *graph, rap_tensor *x, const rap_node *plan);

/* kernels/paint.h, with `guide` as its in[2]. */
rap_node *rap_paint_over(rap_graph *graph, rap_tensor *subjects, rap_tensor *x, rap_paint_kind kind,
                         rap_tensor *guide);

/* ---- ops/spectrum.c ---- */

/* The inverse DCT of the product of an fp32 image's DCT and `gains`, which is 3 x h x w. It has no
 * gradient. */
rap_tensor *rap_scale_spectrum(rap_graph *graph, rap_tensor *x, rap_tensor *gains);
