/* A model is an architecture with weights and preprocessing. It only builds graphs. */
#pragma once

#include "host/graph/graph.h"
#include "weights/weights.h"

/* A named part of a network, which methods read features from or change. */
typedef struct rap_layer {
    const char *name;
    rap_tensor *input, *output;
    /* Where a skip connection goes round it: the branch's result, and the node that adds the two,
     * or NULL if they are concatenated. */
    rap_tensor *branch;
    rap_node *sum;
    bool opens_stage;
    struct rap_layer *next;
} rap_layer;

/* One model in one program. */
typedef struct {
    const rap_model *model;
    rap_node *first;
    rap_tensor *logits;
    rap_layer *layers, *last_layer; /* in the order of their outputs */
} rap_network;

/* What an architecture builds with. */
typedef struct {
    rap_graph *graph;
    rap_model *model;
    float epsilon; /* of its norms */
    rap_network *network;
} rap_builder;

typedef struct {
    const char *name;
    /* Returns the logits of a normalised image. */
    rap_tensor *(*build)(rap_builder *builder, const void *variant, rap_tensor *x);
    const void *variant;
    int size;            /* that it was designed for */
    float epsilon;       /* of its norms */
    bool fixed_size;     /* other images are resized to it */
    bool purifier;       /* it returns an image in [0, 1], not logits */
    const char *ignored; /* the prefix of parameters that only training uses */
    const char *pooling; /* timm's global_pool, if that is not "avg" */
} rap_architecture;

/* One table for each family, ending with a zeroed row, and their list, ending with NULL. */
extern const rap_architecture rap_resnets[], rap_densenets[], rap_vggs[], rap_inceptions[],
    rap_nasnets[], rap_vits[], rap_purifiers[], rap_generators[], rap_toys[];
extern const rap_architecture *const rap_families[];

enum { RAP_MOST_PROVED_SIZES = 8 };

struct rap_model {
    const char *name; /* as the user gave it */
    const rap_architecture *architecture;
    int classes, outputs; /* TensorFlow's 1,001 outputs start with a background class */
    int size;             /* that it was trained at */
    bool resizes;         /* images to that size, though the architecture would take others */
    int fixed_height, fixed_width; /* that an ONNX file declares; 0 where it takes any */
    int proved_sizes[RAP_MOST_PROVED_SIZES][2]; /* height and width at which it needs no resize */
    bool grey;              /* it takes one channel, which is Pillow's convert("L") */
    bool bgr;               /* it takes blue first */
    bool from_transformers; /* its configuration is that library's */
    float epsilon;
    float mean[3], std[3]; /* in the order of RGB; all the same for one channel */
    const char *source;    /* the repository or folder */
    char sha256[65];       /* of the weight file, if there is one */
    char graph_sha256[65]; /* of an imported graph with its constants; otherwise empty */
    char identity[65];     /* see models/files/identity.h; empty in the core build */
    rap_weights weights;
};

/* A model with ImageNet's classes and normalisation, and no weights yet. */
rap_model *rap_model_new(const char *name, const char *architecture, rap_error *error);

rap_model *rap_model_of(const char *name, const rap_architecture *architecture, rap_error *error);

/* rap_model_open() for weights in files, which the core build cannot read. */
rap_model *rap_model_load(const char *name, const rap_monitor *monitor, rap_error *error);

void rap_model_set_outputs(rap_model *model, int outputs);

bool rap_model_is_classifier(const rap_model *model, rap_error *error);

/* Checks that the model takes images of this size. */
bool rap_model_accepts(rap_model *model, int height, int width, rap_error *error);

bool rap_model_check_preprocessing(const rap_model *model, rap_error *error);

/* The same, and that the weights are exactly those of the architecture. */
bool rap_model_check(rap_model *model, rap_error *error);

/* The height and width that the model resizes images to. Each is 0 if it takes any. */
void rap_model_fixed_shape(const rap_model *model, int *height, int *width);

/* The larger of those two. */
int rap_model_fixed_size(const rap_model *model);

/* Appends the model, for an fp32 image in levels. */
rap_network rap_model_build(rap_graph *graph, rap_model *model, rap_tensor *image);
