/* The jobs behind the commands that read and write files. Those that score return the summary that
 * --json prints. */
#pragma once

#include <jansson.h>

#include "host/base/rap.h"

typedef struct {
    const rap_settings *settings;
    const char *const *inputs;
    size_t input_count;
    const char *output;
    bool per_image; /* add each image's verdicts to the summary */
    const rap_monitor *monitor;
} rap_job;

/* Attacks a data set into a result, or resumes or reuses one with the same key. */
json_t *rap_job_attack(const rap_job *job, rap_error *error);

/* Scores a result, and stores the scores in it; or scores a folder of images. */
json_t *rap_job_eval(const rap_job *job, rap_error *error);

/* Writes a result as PNG files with a label file, or as one picture if `output` ends in .png. */
bool rap_job_export(const rap_job *job, rap_error *error);
