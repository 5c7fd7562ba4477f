/* The operators that networks and attacks are built from, one file in ops/ for each family.
 * Every one returns its output. Host arrays must stay valid until the graph is compiled. */
#pragma once

#include "host/graph/graph.h"

/* ---- ops/conv.c ---- */

/* A window with the same padding on all sides. */
rap_window rap_square_window(int size, int stride, int padding);

/* The tensor that a window leaves of `x`. */
rap_tensor *rap_window_output(rap_graph *graph, const rap_tensor *x, const rap_window *window,
                              rap_type type, int channels);

/* `weights` is [outputs][x->c][window.height][window.width]; `bias` may be NULL. */
rap_tensor *rap_conv(rap_graph *graph, rap_tensor *x, int outputs, rap_window window,
                     const float *weights, const float *bias);

/* ---- ops/stem.c ---- */

/* A convolution's fold hook. */
void rap_fold_stem(rap_graph *graph, rap_node *conv);

/* ---- ops/pointwise.c ---- */

/* x * scale[c] + shift[c], which folds into a convolution before it. */
rap_tensor *rap_affine(rap_graph *graph, rap_tensor *x, const float *scale, const float *shift);
rap_tensor *rap_multiply(rap_graph *graph, rap_tensor *x, float factor);
rap_tensor *rap_add(rap_graph *graph, rap_tensor *x, rap_tensor *other);
rap_tensor *rap_relu(rap_graph *graph, rap_tensor *x);

/* Writes x * factor to `to`, converting its type and spreading a single pixel. */
rap_node *rap_copy(rap_graph *graph, rap_tensor *x, float factor, rap_tensor *to);

/* ---- ops/silu.c ---- */

rap_tensor *rap_silu_layer(rap_graph *graph, rap_tensor *x);

/* ---- ops/pool.c ---- */

rap_tensor *rap_max_pool_layer(rap_graph *graph, rap_tensor *x, rap_window window);

/* One fp32 pixel, so that the head of a network is fp32 at any precision. */
rap_tensor *rap_global_pool(rap_graph *graph, rap_tensor *x);

/* ---- ops/present.c: on fp32 images in levels. A chain in this order becomes one kernel. ---- */

/* clip(x + weight * pool[partner]), with the gradient of x alone. */
rap_tensor *rap_mix(rap_graph *graph, rap_tensor *x, float weight, rap_tensor *pool,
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

/* Sums each image's absolute values. */
rap_tensor *rap_total_abs(rap_graph *graph, rap_tensor *x);
