/* Another tool's adversarial images, joined with their labels and their clean twins. */
#pragma once

#include "host/attack/settings.h"
#include "host/io/arrays.h"
#include "host/io/dataset.h"
#include "host/io/result.h"

typedef struct {
    rap_dataset datasets[2];     /* by rap_version; the same images in the same order */
    rap_arrays arrays;           /* if it has files, in place of the adversarial data set */
    const rap_dataset *labelled; /* the one whose entries give ids, labels and targets */
    bool targeted;               /* success means reaching those targets */
    double eps;                  /* the budget to audit: the user's, or else an export's own */
    size_t missing;              /* clean images without an adversarial one */
} rap_eval_inputs;

/* Only the clean images are resized or cropped. Their entries from `count` to `total` are the rest
 * of their data set. `classes` is the victims' number of classes, or 0 without victims. Close the
 * inputs whether or not this succeeds. */
bool rap_eval_inputs_open(rap_eval_inputs *inputs, const rap_job *job, const rap_config *config,
                          int classes, rap_error *error);

/* `source` is the inputs. Writes [count][height][width][3] bytes. */
bool rap_eval_inputs_read(const void *source, rap_version version, size_t first, size_t count,
                          uint8_t *pixels, rap_error *error);

void rap_eval_inputs_close(rap_eval_inputs *inputs);
