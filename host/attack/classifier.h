/* The library's own view of a classifier; rap.h has the rest. */
#pragma once

#include "host/graph/engine.h"
#include "models/ensemble.h"

struct rap_classifier {
    rap_engine engine;
    const rap_program *program, *load; /* `load` copies `bytes` to `image` */
    rap_tensor *bytes, *image, *logits;
    rap_tensor *weights, *gradient; /* NULL without a backward pass */
    float *staging;                 /* one block of images */
};

typedef struct {
    const char *device;
    rap_precision precision; /* auto is fp32 */
    int height, width;
    bool gradients;
    size_t most_images;   /* that a call will bring, or 0 if unknown */
    const double *shares; /* as for rap_mean_logits() */
} rap_classifier_spec;

rap_classifier *rap_classifier_create(const rap_classifier_spec *spec, rap_model *const *models,
                                      size_t model_count, rap_error *error);

/* The outputs for fp32 images in levels, which they may overwrite. */
bool rap_classifier_run(rap_classifier *classifier, size_t count, const float *levels,
                        float *outputs, rap_error *error);
