/* The scoring loop: one compiled victim over every version of some images. */
#pragma once

#include "host/io/scores.h"
#include "host/sweep/victim.h"

/* Images to score, wherever they are kept. */
typedef struct {
    rap_images images; /* without pixels */
    int versions;      /* 1 without clean images */
    bool (*read)(const void *source, rap_version version, size_t first, size_t count,
                 uint8_t *pixels, rap_error *error);
    const void *source;
} rap_image_source;

/* Fills the arrays of `scores`, from the pool. If `known` is not NULL, it holds the victim's scores
 * of the same clean images and classes, which are taken over. */
bool rap_score(const rap_image_source *source, rap_victim *victim, const rap_scores *known,
               rap_pool *pool, rap_scores *scores, const rap_monitor *monitor, rap_error *error);
