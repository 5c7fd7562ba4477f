/* What an operator's importer works with. */
#pragma once

#include "models/onnx/value.h"
#include "onnx.pb-c.h"

enum { ONNX_CHANNEL_AXIS = 1 };

/* The format's numbers for types of element. */
enum {
    ONNX_FLOAT = 1,
    ONNX_UINT8 = 2,
    ONNX_INT8 = 3,
    ONNX_INT32 = 6,
    ONNX_INT64 = 7,
    ONNX_STRING = 8,
    ONNX_BOOL = 9,
    ONNX_FLOAT16 = 10,
    ONNX_DOUBLE = 11,
    ONNX_UINT64 = 13,
    ONNX_BFLOAT16 = 16
};

static inline bool onnx_is_float(int64_t type)
{
    return type == ONNX_FLOAT || type == ONNX_FLOAT16 || type == ONNX_DOUBLE ||
           type == ONNX_BFLOAT16;
}

/* Whether `word` is one of `words`, which have spaces between them. */
bool onnx_is_among(const char *word, const char *words);

typedef struct {
    onnx_space *space;
    rap_graph *graph;
    const Onnx__Node *proto;
    int64_t opset;
    bool is_last;         /* it makes the file's output */
    bool is_final;        /* it is a softmax, or the Log of one, whose result is only rearranged */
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
    const char *attributes; /* all that it implements, between spaces; any other is refused */
} onnx_operator;

/* Each ends with a zeroed row. */
extern const onnx_operator onnx_movements[], onnx_arithmetic[], onnx_activations[],
    onnx_reductions[], onnx_windows[], onnx_norms[], onnx_products[], onnx_resizes[];

#define node_fail(node, ...) onnx_fail((node)->space, __VA_ARGS__)

static inline onnx_value *onnx_input(const onnx_node *node, size_t index)
{
    return index < node->input_count ? node->in[index] : NULL;
}

/* NULL if the node has none of that name. */
const Onnx__Attribute *onnx_attribute(const Onnx__Node *proto, const char *name);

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

/* The element-wise sum and product, with broadcasting. */
bool onnx_sum(onnx_node *node, onnx_value a, onnx_value b, onnx_value *sum);
bool onnx_product(onnx_node *node, onnx_value a, onnx_value b, onnx_value *product);

/* factor * x + offset */
bool onnx_scale(onnx_node *node, onnx_value x, float factor, float offset, onnx_value *result);

/* rap_apply() and rap_relu(), for a value that depends on the image. */
bool onnx_apply(onnx_node *node, onnx_value *x, rap_function function, float a, float b,
                onnx_value *result);
bool onnx_relu(onnx_node *node, onnx_value *x, onnx_value *result);

/* Either bound may be infinite. */
bool onnx_clip(onnx_node *node, onnx_value *x, double low, double high, onnx_value *result);

/* The tensor of a value. If that is a constant, every image gets a copy. */
rap_tensor *onnx_tensor_for_each_image(onnx_node *node, onnx_value *x, int inner);

/* Appends axes of size 1, so that the value's first meets `axis` of `rank` axes when broadcast. */
bool onnx_along_axis(onnx_node *node, int64_t axis, int rank, onnx_value *value);

/* Widens `shape` to what it and `other` broadcast to. */
bool onnx_common_shape(const onnx_node *node, onnx_shape *shape, const onnx_shape *other);
