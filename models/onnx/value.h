/* An ONNX value for one image: a constant, or an N-dimensional window on a tensor of the graph.
 *
 * Transposing, slicing and the like only change the window. Elements move when an operator needs
 * them in some order, and then in one step, which is often none. */
#pragma once

#include "host/graph/ops.h"

enum { ONNX_MOST_RANK = 8 };

typedef struct {
    int rank;
    int64_t dims[ONNX_MOST_RANK];
} onnx_shape;

typedef struct {
    onnx_shape shape;

    /* A constant has one of these, in row-major order. */
    const float *floats;
    const double *integers;
    const float *
        *transposed; /* where a weight matrix's transpose is kept between builds, or NULL */

    /* Any other value is factor * tensor + offset. */
    rap_tensor *tensor;
    float factor, offset;
    int inner;          /* the axis that is innermost in the tensor; the others keep their order */
    const int32_t *map; /* or else each element's index in the tensor, or -1 for a zero */
    rap_tensor *normal_of; /* if set, the tensor is erf(normal_of / sqrt 2) */
} onnx_value;

/* Where values are built. After a failure, which `graph` keeps, functions return false or NULL. */
typedef struct {
    rap_graph *graph;
    rap_pool scratch; /* until the import ends */
    size_t elements;  /* that have been allocated */
} onnx_space;

#define onnx_fail(space, ...) (rap_graph_fail((space)->graph, __VA_ARGS__), rap_false())

/* The number of elements, or -1 if a dimension is negative or they are over the limit. */
int64_t onnx_count(const onnx_shape *shape);

/* The product of the sizes of the axes from `first` up to `end`. */
int64_t onnx_span(const onnx_shape *shape, int first, int end);

/* Room for a shape's elements: in the graph if `lasting`, or else until the import ends. */
void *onnx_alloc(onnx_space *space, const onnx_shape *shape, size_t size, bool lasting);

static inline bool onnx_is_defined(const onnx_value *value)
{
    return value->tensor || value->floats || value->integers;
}

static inline double onnx_number(const onnx_value *constant, int64_t index)
{
    return constant->floats ? constant->floats[index] : constant->integers[index];
}

/* A constant from row-major numbers in scratch memory. */
bool onnx_constant(onnx_space *space, onnx_shape shape, const double *numbers, bool integer,
                   onnx_value *value);

onnx_value onnx_of_tensor(onnx_shape shape, int inner, rap_tensor *tensor);

/* For each element of `shape`, start + the sum of its coordinates times `strides`. */
int32_t *onnx_indices(onnx_space *space, const onnx_shape *shape, const int64_t *strides,
                      int64_t start);

/* The strides of a shape that is stored with `inner` innermost. */
void onnx_strides(const onnx_shape *shape, int inner, int64_t *strides);

/* The value whose elements are those of `from` at `indices`, which it takes over; -1 gives 0. */
bool onnx_pick(onnx_space *space, const onnx_value *from, onnx_shape shape, int32_t *indices,
               onnx_value *to);

bool onnx_broadcast(onnx_space *space, const onnx_value *from, onnx_shape shape, onnx_value *to);

/* The axis along which the value lies closest to contiguous. */
int onnx_natural_axis(const onnx_value *value);

/* The value as a tensor whose channels are the axis `inner`, w the last other axis and h the rest.
 * onnx_arrange() leaves out the factor and the offset. */
rap_tensor *onnx_arrange(onnx_space *space, onnx_value *value, int inner);
rap_tensor *onnx_tensor(onnx_space *space, onnx_value *value, int inner);

/* The same elements in row-major order, under a shape of the same count. */
bool onnx_reshape(onnx_space *space, const onnx_value *from, onnx_shape shape, onnx_value *to);

/* Axis i of the result is axis order[i], which must be a permutation. */
bool onnx_transpose(onnx_space *space, const onnx_value *from, const int *order, onnx_value *to);

/* The slices at `positions` along an axis, as numpy.take gives them. */
bool onnx_take(onnx_space *space, const onnx_value *from, int axis, const int32_t *positions,
               int64_t count, onnx_value *to);
