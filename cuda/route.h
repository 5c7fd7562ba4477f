/* The ways to compute a convolution step: a library takes some of its parts, and our small
 * kernels finish the rest in place. */
#pragma once

#include "cuda/library.h"

typedef struct {
    const char *name;
    const rap_conv_library *library;
    unsigned parts; /* that the library takes */
    bool coarse;    /* it rounds the operands to 8 bits */
} rap_route;

/* The first is the plain one, which the others are checked against. */
enum { RAP_ROUTES = 5 };
extern const rap_route rap_routes[RAP_ROUTES];

/* A convolution with its memory and its plan. */
typedef struct {
    rap_conv_shape shape;
    void *operands[RAP_CONV_OPERANDS];
    const rap_route *route;
    void *plan;
} rap_cuda_conv;

/* With the operands that are not filters, and no route yet. */
rap_cuda_conv rap_cuda_conv_of(const rap_step *step);

/* What the route asks its library for. */
rap_conv_shape rap_route_shape(const rap_route *route, const rap_conv_shape *shape);

/* Whether the route is worth a trial. */
bool rap_route_applies(const rap_route *route, const rap_conv_shape *shape);

/* `subject` is a rap_cuda_conv. */
rap_cuda_work rap_cuda_conv_enqueue;
