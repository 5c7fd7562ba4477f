/* What the cases are built with. */
#pragma once

#include "host/graph/ops.h"
#include "host/graph/passes.h"
#include "host/selftest/cases.h"

#define SQUARE(size, stride, padding) {size, size, stride, padding, padding, padding, padding}

static inline rap_tensor *state(rap_graph *graph, rap_type type, int h, int w, int c)
{
    return rap_keep(rap_scratch(graph, type, h, w, c));
}

static inline rap_tensor *state_like(rap_graph *graph, const rap_tensor *model)
{
    return rap_keep(rap_scratch_like(graph, model));
}

static inline rap_tensor *activation(rap_graph *graph, const rap_case *self)
{
    return state(graph, graph->precision, self->h, self->w, self->c);
}

static inline rap_tensor *image(rap_graph *graph, const rap_case *self)
{
    return state(graph, RAP_F32, self->h, self->w, 3);
}

static inline rap_tensor *subjects(rap_graph *graph)
{
    return state(graph, RAP_I32, 1, 1, 4);
}

static inline void differentiate(rap_graph *graph, rap_tensor *y, rap_tensor *x)
{
    rap_keep(rap_gradient(graph, rap_keep(y), state_like(graph, y), x));
}
