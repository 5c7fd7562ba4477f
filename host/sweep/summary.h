/* Success rates, as the JSON object that the commands print. */
#pragma once

#include "host/io/result.h"

/* A victim's verdicts on one version of the images, counted. */
typedef struct {
    double n, successes, correct, successes_of_correct, margins;
} rap_tally;

/* An image whose target is its label cannot be attacked, so it counts in no rate or mean. */
static inline bool rap_image_counts(const rap_images *images, size_t i)
{
    return !images->targets || images->targets[i] != images->labels[i];
}

bool rap_succeeded(const rap_images *images, const rap_scores *scores, rap_version version,
                   size_t i);
rap_tally rap_tally_of(const rap_images *images, const rap_scores *scores, rap_version version);

/* A summary with no victims yet. `record` is a result's configuration, or NULL. */
json_t *rap_summary_new(const rap_images *images, json_t *record, rap_error *error);

/* Adds "budget" and "unchanged", from each image's largest change in levels. */
bool rap_summary_audit(json_t *summary, const float *linf, size_t count, double eps,
                       rap_error *error);

/* Gives notices of images that are left out or unchanged. */
void rap_summary_notify(json_t *summary, const rap_monitor *monitor);

/* The summary as text, for free(). It takes the summary over; NULL stays NULL. */
char *rap_summary_text(json_t *summary, rap_error *error);

bool rap_summary_add(json_t *summary, const rap_images *images, const rap_scores *scores,
                     bool per_image, rap_error *error);
