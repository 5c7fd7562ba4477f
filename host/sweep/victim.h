/* A victim: a model behind any defences, named as in "jpeg:75+rp+resnet50". */
#pragma once

#include "host/sweep/defence.h"

enum { RAP_MOST_DEFENCES = 8 };

typedef struct {
    rap_pool pool;
    const char *name;
    rap_model *model;
    rap_defence_use defences[RAP_MOST_DEFENCES];
    size_t defence_count;
    size_t voter; /* the index of the defence that has rounds, or `defence_count` */

    /* While it is compiled. */
    rap_classifier *classifier;
    rap_pool buffers;
    size_t capacity;   /* images in one call */
    int height, width; /* of those images, before the defences */
    float *images[3];  /* before the voter, and two for the stages to alternate between */
    float *logits;
    uint32_t (*keys)[2];
} rap_victim;

/* Loads the weights. Close the victim whether or not this succeeds. */
bool rap_victim_open(rap_victim *victim, const char *name, const rap_monitor *monitor,
                     rap_error *error);

/* The caller's model, without defences. Release it when done, and do not close it. */
static inline rap_victim rap_victim_of(rap_model *model)
{
    return (rap_victim){.name = model->name, .model = model};
}

bool rap_victim_accepts(const rap_victim *victim, int height, int width, rap_error *error);

/* Compiles it in fp32 for images of this size, unless it is. */
bool rap_victim_compile(rap_victim *victim, const char *device, int height, int width,
                        size_t most_images, rap_error *error);

/* Writes `scores` [count][classes], which are logits unless a defence votes, and `predictions`,
 * where -1 is an abstention. Ids key the draws, so an image and its clean twin get the same ones.
 * `count` is at most the capacity. */
bool rap_victim_judge(rap_victim *victim, size_t count, const uint8_t *pixels,
                      const char *const *ids, float *scores, int32_t *predictions,
                      rap_error *error);

/* Frees what compiling took, and keeps the weights. */
void rap_victim_release(rap_victim *victim);

void rap_victim_close(rap_victim *victim);
