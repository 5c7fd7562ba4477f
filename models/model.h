/* A model is an architecture with weights and preprocessing. It only builds graphs. */
#pragma once

#include "host/graph/graph.h"
#include "weights/weights.h"

/* What an architecture builds with. */
typedef struct {
    rap_graph *graph;
    rap_model *model;
    float epsilon; /* of its norms */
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
    rap_nasnets[], rap_vits[], rap_purifiers[], rap_toys[];
extern const rap_architecture *const rap_families[];

struct rap_model {
    const char *name; /* as the user gave it */
    const rap_architecture *architecture;
    int classes, outputs; /* TensorFlow's 1,001 outputs start with a background class */
    int size;             /* that it was trained at */
    float epsilon;
    float mean[3], std[3];
    const char *source; /* the repository or folder */
    char sha256[65];    /* of the weight file, if there is one */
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

/* Appends the model's logits, for an fp32 image in levels. */
rap_tensor *rap_model_logits(rap_graph *graph, rap_model *model, rap_tensor *image);
