/* The memory plan: where each tensor lies in one arena. */
#pragma once

#include "host/graph/graph.h"

/* Sets every `offset` and returns the arena's size, both per image: a batch multiplies them. State
 * comes first. Programs never run at once, so their scratch shares the rest. */
size_t rap_plan_memory(rap_graph *graph);
