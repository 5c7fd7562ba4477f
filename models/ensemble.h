/* Several models as one. */
#pragma once

#include "models/model.h"

enum { RAP_MOST_MODELS = 64 };

typedef struct {
    rap_model *models[RAP_MOST_MODELS];
    size_t count;
} rap_ensemble;

/* Splits names at commas, into the pool. */
bool rap_model_names(rap_pool *pool, const char *list, const char *names[RAP_MOST_MODELS],
                     size_t *count, rap_error *error);

/* Opens a list of names. Close the ensemble whether or not this succeeds. */
bool rap_ensemble_open(rap_ensemble *ensemble, const char *list, const rap_monitor *monitor,
                       rap_error *error);
void rap_ensemble_close(rap_ensemble *ensemble);

bool rap_ensemble_fits(size_t count, rap_error *error);

/* Appends each model, for an fp32 image in levels. */
void rap_build_members(rap_graph *graph, rap_model *const *models, size_t count, rap_tensor *image,
                       rap_network *networks);

/* `shares` sum to 1, or are NULL for equal ones. */
rap_tensor *rap_average_logits(rap_graph *graph, const rap_network *networks, size_t count,
                               const double *shares);

/* Both of those. */
rap_tensor *rap_mean_logits(rap_graph *graph, rap_model *const *models, size_t count,
                            const double *shares, rap_tensor *image);
