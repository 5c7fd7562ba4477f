/* What a report is about: the runs of a sweep or of some results, reduced to their scores. */
#pragma once

#include "host/sweep/summary.h"

/* One victim's verdicts on one run. */
typedef struct {
    const char *name; /* of its column, which all runs share */
    const char *recorded_name, *sha256, *identity;
    size_t index; /* among the result's victims */
    bool white_box;
    rap_tally tally;
    double *snapshot_rates;
    bool *success;
    float *margin;
} rap_verdicts;

typedef struct {
    const char *path;
    json_t *grid;          /* its axes, as the sweep file has them; NULL outside a sweep */
    json_t *listed_models; /* its surrogates, as the sweep's index has them; likewise */
    json_t *settings;      /* all that are recorded */
    json_t *models;        /* its surrogates */
    json_t *facts;         /* all that could tell it from another run, as text: see labels.h */
    const char *surrogate, *method;
    bool targeted;
    const char *damage; /* why its file cannot be read, or NULL */

    /* NULL or 0 if it is not finished, or damaged. */
    json_t *config, *flatness;
    size_t images, snapshots;
    bool *counts;              /* by image, as rap_image_counts() says */
    size_t left_out;           /* the images that do not */
    uint64_t labels_hash;      /* of the labels alone */
    uint64_t inputs_hash;      /* of the pixels, ids, labels and targets: runs are paired by it */
    double gradients, seconds; /* for each image */
    double linf, l2, psnr, ssim;
    rap_verdicts *verdicts;
    size_t verdict_count;
} rap_run;

/* Building it cannot fail call by call: the first error is kept. */
typedef struct {
    rap_pool pool;
    rap_error error;
    json_t *held; /* every tree that the rest points into */
    const char *title;
    json_t *index;     /* a sweep's, or NULL */
    json_t *reference; /* a list */
    json_t *varying;   /* the keys of the facts in which runs differ */
    json_t *victims;   /* the columns' names */
    size_t required;   /* the first so many victims are due from every run */
    json_t *models;    /* for Provenance: what is recorded of each model, by its role and name */
    rap_run *runs;
    size_t count;
} rap_study;

/* `inputs` are one sweep's folder or index, or results. Close the study whether or not this
 * succeeds.
 */
bool rap_study_open(rap_study *study, const char *const *inputs, size_t count,
                    const rap_monitor *monitor, rap_error *error);

static inline bool rap_study_ok(const rap_study *study)
{
    return study->error.status == RAP_OK;
}

/* Text in the study's pool; empty after a failure. */
RAP_PRINTF(2) const char *rap_say(rap_study *study, const char *format, ...);

/* `text` with KEY=VALUE after it, joined by a comma. */
const char *rap_say_setting(rap_study *study, const char *text, const char *key, const char *value);

/* Zeroed memory in that pool, or NULL. */
void *rap_study_alloc(rap_study *study, size_t count, size_t size);

/* Takes over a reference until the study closes. Returns the tree, or NULL after a failure. */
json_t *rap_study_hold(rap_study *study, json_t *tree);

/* These take any bytes, since a path need not be UTF-8. */
void rap_study_set(rap_study *study, json_t *object, const char *key, const char *text);
void rap_study_append(rap_study *study, json_t *list, const char *text);

/* The text at `key`, or at `index` of a list; empty if there is none. */
const char *rap_text_at(json_t *object, const char *key);
const char *rap_text_in(json_t *list, size_t index);

const rap_verdicts *rap_run_verdicts(const rap_run *run, const char *victim);

/* The whole 8-bit levels that a pixel may move. */
int rap_run_budget(const rap_run *run);

/* The published rate, or NaN. */
double rap_run_reference(const rap_study *study, const rap_run *run, const char *victim);

/* Returns `ok`, unless something failed while it was in use. */
bool rap_study_close(rap_study *study, bool ok, rap_error *error);

#define RAP_EACH_RUN(run, study)                                                                   \
    for (rap_run *run = (study)->runs; run < (study)->runs + (study)->count; run++)
