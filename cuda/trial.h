/* Checks and times candidates for one convolution, on random operands of their own. */
#pragma once

#include "cuda/route.h"

enum { RAP_TRIAL_REPEATS = 5 };

typedef struct {
    rap_cuda *cuda;
    rap_pool pool;
    rap_cuda_conv conv; /* the caller sets its route and plan */
    char *memory;
    void *expected, *difference;
    void *masks[2];        /* the gate's, and the expected one */
    float *sums;           /* on the device */
    int sum_count;         /* for each image */
    float *sizes, *errors; /* the sums of the expected output, and of the latest difference */
    bool has_expected;
    cudaEvent_t events[RAP_TRIAL_REPEATS + 1];
} rap_trial;

/* Close the trial whether or not this succeeds. */
bool rap_trial_open(rap_trial *trial, rap_cuda *cuda, const rap_cuda_conv *conv, rap_error *error);

/* Fails if the candidate does not run, differs from the first one that ran, or gives an image other
 * bits in another place of the batch. */
bool rap_trial_run(rap_trial *trial, float *microseconds, rap_error *error);

void rap_trial_close(rap_trial *trial);
