/* The check on clean images that every model passes, as a surrogate, an ensemble's member or a
 * victim. A model at chance would count as fooled by any attack. */
#pragma once

#include "host/io/dataset.h"
#include "host/sweep/score.h"
#include "host/sweep/victims.h"

/* Ready when zeroed but for `monitor`. It remembers what each model did on each set of images. */
typedef struct {
    const rap_monitor *monitor;
    rap_pool pool;
    struct rap_measurement *measurements;
} rap_checker;

/* The clean images to check on: a data set's first `count` entries, or else a source's. */
typedef struct {
    const rap_dataset *dataset;
    const rap_image_source *source;
    size_t count;
    bool enabled;       /* by the setting label-check */
    const char *labels; /* what to call their origin */
    bool confirmed;     /* some model clearly knows those labels; the checks set this */
} rap_clean_images;

/* Checks each member, and adds to a result's `record` their fingerprints and whether the labels are
 * confirmed. `clean` must be a data set. */
bool rap_check_surrogates(rap_checker *checker, rap_clean_images *clean,
                          const rap_ensemble *surrogates, json_t *record, rap_error *error);

/* If the victim is compiled, that is used and kept. Otherwise it is compiled for the check alone,
 * on the CPU unless it has defences, which can cost thousands of passes. */
bool rap_check_victim(rap_checker *checker, rap_clean_images *clean, rap_cached_victim *victim,
                      const char *device, rap_error *error);

void rap_checker_close(rap_checker *checker);
