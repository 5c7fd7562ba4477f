/* What an operator's importer works with. */
#pragma once

#include "models/onnx/value.h"
#include "onnx.pb-c.h"

typedef struct {
    onnx_space *space;
    rap_graph *graph;
    const Onnx__Node *proto;
    int64_t opset;
    bool is_last;
    rap_pool *model_pool; /* lives as long as the model */
    size_t input_count, output_count;
    onnx_value **in; /* an optional one that is left out is NULL */
    onnx_value **out;
    int variant; /* of the importer, from its table row */
} onnx_node;

typedef struct {
    const char *name;
    bool (*import)(onnx_node *node);
    size_t least_inputs;
    int variant;
} onnx_operator;

/* Each ends with a zeroed row. */
extern const onnx_operator onnx_movements[], onnx_arithmetic[], onnx_layers[];

#define node_fail(node, ...) onnx_fail((node)->space, __VA_ARGS__)

static inline onnx_value *onnx_input(const onnx_node *node, size_t index)
{
    return index < node->input_count ? node->in[index] : NULL;
}

int64_t onnx_int(const onnx_node *node, const char *name, int64_t preset);
float onnx_float(const onnx_node *node, const char *name, float preset);
const char *onnx_text(const onnx_node *node, const char *name, const char *preset);

typedef struct {
    int count; /* -1 if the list is not given */
    int64_t items[64];
} onnx_list;

/* Whole numbers from an attribute or, as later operator sets have it, from a constant input.
 * They are clamped to 32 bits. */
bool onnx_list_of(const onnx_node *node, const char *attribute, size_t input, onnx_list *list);

/* Counts a negative axis from the end, and checks it. */
bool onnx_axis(const onnx_node *node, int64_t given, int rank, int *axis);

/* The one number of an optional constant input. */
bool onnx_scalar(const onnx_node *node, size_t input, double preset, double *number);

/* Whether an input is a constant of floats with `count` elements. */
bool onnx_has_floats(const onnx_node *node, size_t input, int64_t count);

/* The element-wise sum, with broadcasting. */
bool onnx_sum(onnx_node *node, onnx_value a, onnx_value b, onnx_value *sum);

/* Widens `shape` to what it and `other` broadcast to. */
bool onnx_common_shape(const onnx_node *node, onnx_shape *shape, const onnx_shape *other);
