/* A victim's predictions and margins on each version of some images. */
#pragma once

#include "host/base/memory.h"

/* Of an image. Snapshot s, from 0, is RAP_SNAPSHOTS + s. */
typedef int rap_version;
enum { RAP_ADVERSARIAL, RAP_CLEAN, RAP_SNAPSHOTS };

typedef struct {
    const char *name, *sha256, *device;
    const char *identity; /* of the model with its defences; empty in scores of format 1 */
    bool white_box;       /* the model behind the defences is one of the surrogates */
    bool checked;         /* it passed the check on clean images before it was scored */
    int versions;
    int32_t *prediction; /* [version][image] */
    float *margin;       /* the same; NULL for a vision service */
} rap_scores;

/* Allocates the arrays of `scores` for `count` images. */
static inline bool rap_scores_alloc(rap_pool *pool, size_t count, int versions, rap_scores *scores,
                                    rap_error *error)
{
    scores->versions = versions;
    scores->prediction = rap_pool_alloc(pool, versions * count, sizeof *scores->prediction, error);
    scores->margin = rap_pool_alloc(pool, versions * count, sizeof *scores->margin, error);
    return scores->prediction && scores->margin;
}
