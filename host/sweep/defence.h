/* A defence changes images before a victim sees them: one file in defences/ and one row in
 * defence.c. Images are fp32 levels. */
#pragma once

#include "host/attack/classifier.h"
#include "host/base/option.h"

typedef struct rap_defence_use rap_defence_use;

/* A block of images on their way through a chain. */
typedef struct {
    size_t count;
    int height, width; /* of the input */
    const uint32_t (*keys)[2];
    uint32_t round, position; /* with an image's key, these key its draws */
    const float *input;
    float *output;
} rap_defence_block;

typedef struct {
    const char *name, *summary;
    const rap_option *options; /* in the order in which they follow the name: jpeg:75 */
    bool (*apply)(const rap_defence_use *use, const rap_defence_block *block, rap_error *error);
    /* The rest may be NULL. */
    int (*side)(int side);                      /* of its output */
    const char *(*network)(const void *config); /* the name of the purifier that it runs */

    /* A random defence classifies each image several times. `tally` takes in one round's logits,
     * and `decide` turns the tally into the scores and returns the class, or -1 to abstain. */
    long (*rounds)(const void *config);
    void (*tally)(const float *logits, int classes, float *tally);
    int32_t (*decide)(const void *config, int classes, float *tally);
} rap_defence;

struct rap_defence_use {
    const rap_defence *defence;
    union {
        char bytes[64];
        max_align_t aligned;
    } config;
    rap_model *model;
    rap_classifier *network;
    int height, width; /* of its input */
};

/* Ends with NULL. */
extern const rap_defence *const rap_defences[];

static inline size_t rap_block_elements(const rap_defence_block *block)
{
    return (size_t)block->height * block->width * 3;
}

/* Adds Gaussian noise, clipped to +-limit, to the block's input, in its output. */
void rap_add_noise(const rap_defence_block *block, float deviation, float limit);

/* The first of the largest scores. */
int32_t rap_prediction(const float *scores, int classes);
