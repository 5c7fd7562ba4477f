/* What a report is about: the runs of a sweep or of some results, reduced to their scores. */
#pragma once

#include "host/sweep/summary.h"

/* One victim's verdicts on one run. */
typedef struct {
    const char *name, *sha256;
    bool white_box; /* its weights are a surrogate's */
    rap_tally tally;
    double *snapshot_rates;
    bool *success;
    float *margin;
} rap_verdicts;

typedef struct {
    const char *path;
    json_t *grid;     /* the settings that vary in the study, as text */
    json_t *settings; /* all that are recorded */
    json_t *models;   /* its surrogates */
    const char *surrogate, *method;
    bool targeted;

    /* NULL or 0 if it is not finished. */
    json_t *config, *flatness;
    size_t images, snapshots;
    uint64_t subjects;         /* equal for runs on the same images */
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
    json_t *axes, *victims, *reference; /* lists */
    json_t *varying;                    /* the axes in which runs really differ */
    size_t required;                    /* the first so many victims are due from every run */
    json_t *weights;                    /* each model's SHA-256, by name */
    rap_run *runs;
    size_t count;
} rap_study;

/* `inputs` are one sweep's folder, or results. Close the study whether or not this succeeds. */
bool rap_study_open(rap_study *study, const char *const *inputs, size_t count,
                    const rap_monitor *monitor, rap_error *error);

/* The same, but it only lists the runs. */
bool rap_study_list(rap_study *study, const char *const *inputs, size_t count, rap_error *error);

/* Text in the study's pool; empty after a failure. */
RAP_PRINTF(2) const char *rap_say(rap_study *study, const char *format, ...);

/* `text` with KEY=VALUE after it, joined by a comma. */
const char *rap_say_setting(rap_study *study, const char *text, const char *key, const char *value);

/* Zeroed memory in that pool, or NULL. */
void *rap_study_alloc(rap_study *study, size_t count, size_t size);

/* A setting as users write it; NULL if it has no value. */
const char *rap_setting_text(rap_study *study, const char *key, json_t *value);

/* The text at `key`, or at `index` of a list; empty if there is none. */
const char *rap_text_at(json_t *object, const char *key);
const char *rap_text_in(json_t *list, size_t index);

const rap_verdicts *rap_run_verdicts(const rap_run *run, const char *victim);

/* The published rate, or NaN. */
double rap_run_reference(const rap_study *study, const rap_run *run, const char *victim);

/* Returns `ok`, unless something failed while it was in use. */
bool rap_study_close(rap_study *study, bool ok, rap_error *error);
