/* Reuses a compiled engine for a graph that differs only in its budgets, step sizes and schedule.
 */
#pragma once

#include "host/graph/engine.h"

/* A hash of everything else in a graph that is not compiled yet, except the values of weights and
 * of constants that are not fp32. */
uint64_t rap_graph_form(const rap_graph *graph);

/* Takes those numbers from `draft`, which has the form that the engine's graph had. */
void rap_engine_retune(rap_engine *engine, const rap_graph *draft);
