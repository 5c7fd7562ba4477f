/* For a device whose convolutions are bound by memory, and can do more on the way. */
#pragma once

#include "host/graph/graph.h"

/* In the current program, joins a residual block's shortcut to its last layer and a dense
 * block's gradients to each other, and lets
 * convolutions write and read one-bit masks in place of saved activations. */
void rap_extend_convs(rap_graph *graph);
