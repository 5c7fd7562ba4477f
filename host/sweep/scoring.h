/* The scoring driver of `rap attack`, `rap eval` and sweeps. Scores go by a victim's identity:
 * those that a result holds are reused, and the rest are computed and then written all at once. */
#pragma once

#include "host/io/result.h"
#include "host/sweep/check.h"

typedef struct {
    rap_victim_list victims;
    const char *device;
    bool keep_compiled; /* more results will follow */
    bool label_check;   /* the victims have passed the check on clean images, or must */
    /* If set, each victim is checked on `clean` before it scores. Attacks have done that earlier.
     */
    rap_checker *checker;
    rap_clean_images *clean;
    const rap_monitor *monitor;
} rap_scoring;

/* The scores of the first `count` victims. Empty when zeroed; free its pool. */
typedef struct {
    rap_pool pool;
    rap_scores scores[RAP_MOST_MODELS];
    size_t count;
} rap_scored;

rap_image_source rap_result_source(const rap_result *result);

/* `result` is the one behind the source, or NULL for another tool's images. After a failure,
 * `scored` holds the victims before it. */
bool rap_score_victims(const rap_scoring *scoring, const rap_image_source *source,
                       const rap_result *result, rap_scored *scored, rap_error *error);

typedef struct {
    size_t lacking;   /* victims that a result has yet to store */
    size_t unchecked; /* those, and any that it stored without the check on clean images */
} rap_scoring_left;

bool rap_scores_lacking(const rap_result *result, rap_victim_list victims, rap_scoring_left *left,
                        rap_error *error);

/* Writes those of the scores that a result, which is open for update, lacks. */
bool rap_scores_store(rap_result *result, const rap_scoring *scoring, const rap_scored *scored,
                      rap_error *error);

/* Scores a finished result, and replaces it once by a copy with the new scores. If a victim fails,
 * or the user interrupts it, those before it are stored. */
bool rap_score_finished(const rap_scoring *scoring, const rap_result *result, rap_scored *scored,
                        rap_error *error);
