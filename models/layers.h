/* Layers whose parameters have PyTorch's names. */
#pragma once

#include "host/graph/ops.h"
#include "models/model.h"

/* Formats a module's name. The text lives as long as the graph. */
RAP_PRINTF(2) const char *rap_name(rap_builder *b, const char *format, ...);

/* Names the part from `input` to `output`, which it returns. */
rap_tensor *rap_name_layer(rap_builder *b, const char *name, rap_tensor *input, rap_tensor *output);

/* Says that the part named last has a skip connection; see rap_layer. */
void rap_note_skip(rap_builder *b, rap_tensor *branch, rap_node *sum, bool opens_stage);

typedef rap_tensor *rap_activator(rap_graph *graph, rap_tensor *x);

/* Adds a residual block's two paths, activates the sum unless `activate` is NULL, and names it all.
 */
rap_tensor *rap_end_block(rap_builder *b, const char *name, rap_tensor *input, rap_tensor *branch,
                          rap_tensor *shortcut, rap_activator *activate, bool opens_stage);

/* The parameter MODULE.KIND, or NULL once the graph has failed. */
const float *rap_parameter_of(rap_builder *b, const char *module, const char *kind, int d0, int d1,
                              int d2, int d3);

rap_tensor *rap_conv_layer(rap_builder *b, const char *module, rap_tensor *x, int outputs,
                           rap_window window, bool bias);

/* Without a bias. */
rap_tensor *rap_grouped_conv(rap_builder *b, const char *module, rap_tensor *x, int outputs,
                             int groups, rap_window window);

/* On each pixel. */
rap_tensor *rap_linear(rap_builder *b, const char *module, rap_tensor *x, int outputs);

rap_tensor *rap_layer_norm_of(rap_builder *b, const char *module, rap_tensor *x);

rap_tensor *rap_batch_norm(rap_builder *b, const char *module, rap_tensor *x);

/* Global average pooling, then a linear layer to the model's classes. */
rap_tensor *rap_classifier_head(rap_builder *b, const char *module, rap_tensor *x);
