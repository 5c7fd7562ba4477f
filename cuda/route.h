/* The ways to compute a convolution step: a library takes some of its parts, and our pointwise
 * kernel finishes the rest in place. */
#pragma once

#include "cuda/library.h"

typedef struct {
    const char *name;
    const rap_conv_library *library;
    unsigned parts; /* that the library takes */
} rap_route;

/* The first is the plain one, which the others are checked against. */
enum { RAP_ROUTES = 3 };
extern const rap_route rap_routes[RAP_ROUTES];

/* A convolution with its memory and its plan. */
typedef struct {
    rap_conv_shape shape;
    void *operands[RAP_CONV_OPERANDS];
    float *exact_bias; /* in fp32, for our kernel */
    const rap_route *route;
    void *plan;
} rap_cuda_conv;

/* What the route asks its library for. */
rap_conv_shape rap_route_shape(const rap_route *route, const rap_conv_shape *shape);

/* A view of memory with the shape of the output. */
rap_view rap_conv_output_view(const rap_conv_shape *shape, void *data);

/* `subject` is a rap_cuda_conv. */
rap_cuda_work rap_cuda_conv_enqueue;
