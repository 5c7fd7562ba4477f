/* A model's parameters by name. */
#pragma once

#include "host/base/memory.h"

typedef struct {
    rap_parameter parameter;
    bool used;
} rap_weight;

typedef struct {
    rap_pool pool;
    rap_weight *entries; /* sorted by name, unless random */
    size_t count;
    bool random; /* entries are made up when first asked for */
} rap_weights;

/* Indexes the parameters, whose names and values must stay valid, and checks that they are finite.
 */
bool rap_weights_index(rap_weights *weights, const rap_parameter *parameters, size_t count,
                       rap_error *error);

/* After entries have been renamed. */
void rap_weights_sort(rap_weights *weights);

bool rap_weights_random(rap_weights *weights, rap_error *error);

bool rap_weights_has(const rap_weights *weights, const char *name);

/* The values of a parameter of this shape. Trailing dimensions of 1 do not matter. */
const float *rap_weights_get(rap_weights *weights, const char *name, const int64_t shape[4],
                             rap_error *error);

/* The name of a parameter that was never asked for and does not start with `ignored`, or NULL. */
const char *rap_weights_unused(const rap_weights *weights, const char *ignored);
