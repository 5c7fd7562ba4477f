/* Paired differences: which groups may be compared image by image, and by how much they differ. */
#pragma once

#include "host/report/groups.h"

typedef enum {
    RAP_PAIRED,
    RAP_NOTHING_TO_PAIR, /* it is unfinished, or the first of its section */
    RAP_OTHER_INPUTS,    /* no earlier group has its images, labels and targets */
    RAP_OTHER_SETTINGS   /* the difference would be taken for RAP's effect, but is not */
} rap_pairing;

/* The baseline is the same method without RAP if all else is equal, and otherwise the section's
 * first group on the same inputs. It is set only for RAP_PAIRED. */
rap_pairing rap_baseline_of(const rap_section *section, const rap_group *group,
                            const rap_group **baseline);

/* A group less another, image by image, each as its mean over its runs. */
typedef struct {
    rap_sample success, margin;
    double p; /* for the success */
} rap_difference;

/* Only runs on the same inputs are compared. False if the victim has scored no such two. */
bool rap_difference_of(rap_study *study, const rap_group *group, const rap_group *baseline,
                       const char *victim, rap_difference *difference);
