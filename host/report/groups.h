/* A study's runs, arranged as the RAP paper's tables are: a section for each goal and surrogate,
 * and in it a group for each method and setting, whose runs are repeats. */
#pragma once

#include "host/base/statistics.h"
#include "host/report/labels.h"

enum { RAP_VARIANTS = 4 }; /* alone, +rap, +rap-ls and +rap-fast */

extern const char *const rap_variant_names[RAP_VARIANTS];

typedef struct rap_member {
    const rap_run *run;
    struct rap_member *next;
} rap_member;

typedef struct rap_group {
    const char *base; /* the method without RAP */
    int variant;
    const char *setting; /* the facts in its label, or empty */
    const char *plain;   /* those that must be equal to show RAP's effect */
    const char *method, *label;
    const rap_run *example; /* its first run, finished or not */
    rap_member *runs;       /* the finished ones */
    size_t row;             /* from 0; the variants of a base and setting share one */
    struct rap_group *next;
} rap_group;

typedef struct rap_section {
    const char *title;
    bool targeted;
    rap_group *groups;
    size_t count, rows;
    struct rap_section *next;
} rap_section;

rap_section *rap_sections_of(rap_study *study);

/* A group's figures on one victim. `rate.count` is the runs that have them. */
typedef struct {
    rap_sample rate;
    rap_tally sum;
    double images;
    bool white_box;
} rap_outcome;

rap_outcome rap_outcome_of(const rap_group *group, const char *victim);
