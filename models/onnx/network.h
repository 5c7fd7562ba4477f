/* An ONNX file's graph after it has been read and checked, from which each program is built. */
#pragma once

#include "models/model.h"
#include "models/onnx/constants.h"

/* A name in the graph. */
typedef struct {
    const char *name;
    const Onnx__Tensor *initializer;
    struct onnx_step *producer;
    onnx_value constant; /* the initializer's, if it is needed */
    bool needed;         /* by the logits */
} onnx_symbol;

/* A node of the file. */
typedef struct onnx_step {
    const Onnx__Node *proto;
    const onnx_operator *op; /* NULL if the logits do not need the node */
    onnx_value attached;     /* its attribute `value`, which becomes a last input */
    bool is_final;           /* as in onnx_node */
} onnx_step;

typedef enum { ONNX_NCHW, ONNX_NHWC, ONNX_NHW } onnx_layout;

typedef struct {
    rap_architecture architecture;
    const Onnx__Graph *graph;
    int64_t opset;
    onnx_symbol *symbols; /* sorted by name */
    size_t symbol_count;
    onnx_step *steps; /* one for each node */
    const Onnx__Port *input;
    const char *output;
    onnx_layout layout;
} onnx_network;

enum { ONNX_MAX_OPERANDS = 256 };

/* NULL if there is none, as for the empty name of an operand that is left out. */
onnx_symbol *onnx_find_symbol(const onnx_network *net, const char *name);

/* Fills in all but the architecture and the layout, given the graph and the operator set. */
bool onnx_read_network(onnx_network *net, onnx_store *store, rap_error *error);

/* Whether a node only hands on its first input. */
bool onnx_passes_on(const onnx_step *step);

/* The SHA-256 of what the logits are computed from: operators, attributes, constants, the operator
 * set and the input's layout. Names, the order of nodes and the storage of tensors do not count. */
bool onnx_hash_network(const onnx_network *net, rap_digest *digest, rap_error *error);
