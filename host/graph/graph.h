/* The graph: straight-line programs over shared tensors. Shapes are per image; the engine picks the
 * batch when it compiles.
 *
 * Building cannot fail call by call. The first error is kept in `error`, later calls return
 * harmless placeholders, and rap_engine_compile() reports it. */
#pragma once

#include "host/base/backend.h"
#include "host/base/memory.h"

typedef struct rap_graph rap_graph;
typedef struct rap_node rap_node;
typedef struct rap_tensor rap_tensor;

typedef enum {
    RAP_SCRATCH, /* lives from its producer to its last use, within one program */
    RAP_STATE,   /* keeps its value between runs; the host can read and write it */
    RAP_CONSTANT /* all images share it; steps write none but a bank */
} rap_storage;

/* Takes the place of the backward hook of a tensor's producer. */
typedef struct {
    void (*backward)(rap_graph *graph, rap_node *node, rap_tensor *gradient);
    float value;
    rap_tensor *other;
} rap_rule;

struct rap_tensor {
    rap_type type;
    int h, w, c;
    rap_storage storage;
    /* A constant's entries, in place of the batch. A bank has -count for each image. */
    int count;
    const void *host;   /* a constant's values, valid until the graph is compiled */
    rap_tensor *parent; /* if set, this is its channels from `channel` on, or all of it reshaped */
    int channel;
    rap_rule rule;
    bool pinned; /* folding must keep it until it has been differentiated */

    /* Working data of the passes. */
    rap_node *producer;
    int uses;
    bool needs_dense, varies;
    rap_tensor *gradient;
    int first, last; /* steps between which it is alive */
    int member;      /* of the first */
    size_t offset;   /* in the arena, per image */
    void *device;    /* a constant's address */
    rap_tensor *next;
};

/* An operator. Each hook may be NULL. */
typedef struct {
    rap_step_kind kind;
    bool dense; /* its operands cannot be channel slices; nor can a library step's */
    /* Rewrites the node and its producers into something cheaper, before differentiation. */
    void (*fold)(rap_graph *graph, rap_node *node);
    /* Emits the inputs' gradients for rap_contribute(). What it reads is what gets saved. */
    void (*backward)(rap_graph *graph, rap_node *node, rap_tensor *gradient);
    /* Merges the node with a producer, after differentiation. */
    void (*fuse)(rap_graph *graph, rap_node *node);
    /* Replaces the node by views and steps, after fusion. */
    void (*lower)(rap_graph *graph, rap_node *node);
} rap_op;

struct rap_node {
    const rap_op *op;
    rap_tensor *in[RAP_INPUTS], *out[RAP_OUTPUTS];
    rap_params params;
    rap_filter filter, projection;
    int member; /* as in rap_step */
    bool linked;
    rap_node *previous, *next;
};

typedef struct rap_program {
    rap_node *first, *last;
    int members;    /* the models that have been built into it */
    bool searches;  /* its result only steers where another gradient is taken */
    void *prepared; /* by the back end */
    struct rap_program *next;
} rap_program;

/* A member for the masks and copies that the passes add to networks. */
enum { RAP_AS_NEIGHBOURS = -1 };

struct rap_graph {
    rap_pool pool;
    rap_error error;
    const rap_backend *backend;
    rap_type precision; /* of networks' activations */
    rap_tensor *tensors;
    rap_program *programs;
    rap_program *program; /* the one that nodes go to and passes work on */
    rap_node *before;     /* if set, new nodes go before it, and not at the end */
    int member;           /* of the nodes that are being added */
    int group;            /* banks hold whole groups of this many images; 0 if there is no bank */
    rap_tensor spare_tensor;
    rap_node spare_node;
    rap_program spare_program;
};

#define RAP_EACH_NODE(node, program)                                                               \
    for (rap_node *node = (program)->first; node; node = node->next)

static inline bool rap_graph_ok(const rap_graph *graph)
{
    return graph->error.status == RAP_OK;
}

/* Keeps the first error only, since later ones follow from it. */
#define rap_graph_fail(graph, ...)                                                                 \
    (rap_graph_ok(graph) ? rap_error_set(&(graph)->error, RAP_INPUT, __VA_ARGS__) : (void)0)

/* Zeroed memory that lives as long as the graph; NULL once the graph has failed. */
void *rap_graph_alloc(rap_graph *graph, size_t count, size_t size);

/* Starts a program, to which the nodes that follow belong. */
rap_program *rap_graph_program(rap_graph *graph);

rap_tensor *rap_scratch(rap_graph *graph, rap_type type, int h, int w, int c);
rap_tensor *rap_scratch_like(rap_graph *graph, const rap_tensor *model);
rap_tensor *rap_constant(rap_graph *graph, rap_type type, int count, int h, int w, int c,
                         const void *values);

rap_tensor *rap_bank(rap_graph *graph, const rap_tensor *model, int entries_each);

static inline bool rap_is_bank(const rap_tensor *tensor)
{
    return tensor->storage == RAP_CONSTANT && tensor->count < 0;
}

/* Turns a scratch tensor into state, which no pass removes. */
rap_tensor *rap_keep(rap_tensor *tensor);

/* A view of `count` channels of `tensor`. */
rap_tensor *rap_channels(rap_graph *graph, rap_tensor *tensor, int first, int count);

/* The tensor that owns a view's memory. */
static inline rap_tensor *rap_root(rap_tensor *tensor)
{
    while (tensor->parent)
        tensor = tensor->parent;
    return tensor;
}

/* Elements from one pixel to the next. */
static inline int rap_pitch(const rap_tensor *tensor)
{
    while (tensor->parent && tensor->h * tensor->w == tensor->parent->h * tensor->parent->w)
        tensor = tensor->parent;
    return tensor->c;
}

static inline bool rap_is_dense(const rap_tensor *tensor)
{
    return tensor->c == rap_pitch(tensor);
}

/* Whether each pixel starts a multiple of 8 channels into the memory. */
static inline bool rap_starts_on_span(const rap_tensor *tensor)
{
    bool aligned = rap_pitch(tensor) % 8 == 0;
    for (; tensor; tensor = tensor->parent)
        aligned = aligned && tensor->channel % 8 == 0;
    return aligned;
}

static inline size_t rap_tensor_bytes(const rap_tensor *tensor)
{
    return (size_t)tensor->h * tensor->w * tensor->c * rap_type_size(tensor->type);
}

/* Appends a node with a first input and output. The caller fills in the rest. */
rap_node *rap_emit(rap_graph *graph, const rap_op *op, rap_tensor *input, rap_tensor *output);

/* Gives `node` a new output, which it returns. The nodes that are emitted until rap_rejoin() follow
 * `node`, and the last of them makes its old output. */
rap_tensor *rap_divert(rap_graph *graph, rap_node *node);
rap_node *rap_rejoin(rap_graph *graph, rap_tensor *output);

void rap_remove(rap_graph *graph, rap_node *node);

/* The same as rap_emit(), for a node that goes before `next`; at the end if that is NULL. */
rap_node *rap_insert(rap_graph *graph, rap_node *next, const rap_op *op, rap_tensor *input,
                     rap_tensor *output);
