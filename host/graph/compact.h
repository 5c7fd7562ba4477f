/* For a device on which a whole pass can stay in the cache if it touches little memory. */
#pragma once

#include "host/graph/graph.h"

/* In the current program, saves one-bit masks in place of activations, and lets steps overwrite an
 * input that nothing reads later. */
void rap_compact(rap_graph *graph);
