/* For a device whose convolutions are bound by memory, and can do more on the way. */
#pragma once

#include "host/graph/graph.h"

/* In the current program, joins a residual block's shortcut to its last layer and a dense
 * block's gradients to each other, and lets
 * convolutions write and read one-bit masks in place of saved activations. */
void rap_extend_convs(rap_graph *graph);

/* Then, once convolutions have dense operands, links the steps that one kernel can take together.
 */
void rap_link_steps(rap_graph *graph);

/* Whether the node, which may be NULL, is a convolution that these apply to. */
bool rap_is_tiled(const rap_node *node);
