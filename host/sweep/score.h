/* Scoring images with a victim, always in fp32. */
#pragma once

#include "host/attack/settings.h"
#include "host/io/result.h"
#include "host/sweep/victim.h"

/* Images to score, wherever they are kept. */
typedef struct {
    rap_images images; /* without pixels */
    int versions;      /* 1 without clean images */
    bool (*read)(const void *source, rap_version version, size_t first, size_t count,
                 uint8_t *pixels, rap_error *error);
    const void *source;
    const rap_scores *known; /* if set, its clean scores are taken over */
} rap_exam;

rap_exam rap_exam_of(const rap_result *result);

/* Leaves `scores->name` NULL if the result does not hold the victim. Refuses other weights under
 * its name. */
bool rap_find_scores(const rap_result *result, const char *name, const char *sha256, rap_pool *pool,
                     rap_scores *scores, rap_error *error);

/* Opens and closes each victim, so that a mistake shows before any is scored. */
bool rap_check_victims(const rap_images *images, const char *const *names, size_t count,
                       const rap_monitor *monitor, rap_error *error);

/* Fills `scores`, with arrays from the pool. Compiles the victim if it is not yet. */
bool rap_score(const rap_exam *exam, rap_victim *victim, const char *device, rap_pool *pool,
               rap_scores *scores, const rap_monitor *monitor, rap_error *error);

/* The summary of a result for the victims and responses of `config`; with neither, for all that it
 * holds. A victim that it does not hold yet is scored and stored. */
json_t *rap_score_result(const char *path, const rap_config *config, bool per_image,
                         const rap_monitor *monitor, rap_error *error);
