/* A victim: a model behind any defences, named as in "jpeg:75+rp+resnet50". */
#pragma once

#include "host/sweep/defence.h"

enum { RAP_MOST_DEFENCES = 8 };

typedef struct {
    rap_pool pool;
    const char *name, *sha256; /* the latter lists those of all its weight files */
    rap_model *model;
    rap_defence_use defences[RAP_MOST_DEFENCES];
    size_t defence_count;
    size_t voter; /* the index of the defence that has rounds, or `defence_count` */

    rap_classifier *classifier;
    size_t capacity; /* images in one call */
    int height, width;
    float *images[3]; /* before the voter, and two for the stages to alternate between */
    float *logits;
    uint32_t (*keys)[2];
} rap_victim;

/* Loads the weights, and checks that they take images of this size. Close the victim whether or
 * not this succeeds. */
bool rap_victim_open(rap_victim *victim, const char *name, int height, int width,
                     const rap_monitor *monitor, rap_error *error);

bool rap_victim_compile(rap_victim *victim, const char *device, size_t most_images,
                        rap_error *error);

/* Writes `scores` [count][classes], which are logits unless a defence votes, and `predictions`,
 * where -1 is an abstention. Ids key the draws, so an image and its clean twin get the same ones.
 */
bool rap_victim_judge(rap_victim *victim, size_t count, const uint8_t *pixels,
                      const char *const *ids, float *scores, int32_t *predictions,
                      rap_error *error);

void rap_victim_close(rap_victim *victim);
