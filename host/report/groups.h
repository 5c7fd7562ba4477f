/* A study's runs, arranged as the RAP paper's tables are: a section for each goal and surrogate,
 * and in it a group for each method and setting, whose runs differ in seed or target class. */
#pragma once

#include "host/base/statistics.h"
#include "host/report/study.h"

enum { RAP_VARIANTS = 4 }; /* alone, +rap, +rap-ls and +rap-fast */

extern const char *const rap_variant_names[RAP_VARIANTS];

typedef struct rap_member {
    const rap_run *run;
    struct rap_member *next;
} rap_member;

typedef struct rap_group {
    const char *base; /* the method without RAP */
    int variant;
    const char *setting; /* its other axes, or empty */
    const char *plain;   /* the same without RAP's own */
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

/* Whether an axis tells groups apart, other than by method. */
bool rap_is_setting_axis(const rap_run *run, const char *axis);

/* The group's setting without two of its axes, which may be empty. */
const char *rap_setting_without(rap_study *study, const rap_run *run, const char *one,
                                const char *other);

/* A group's figures on one victim. `rate.count` is the runs that have them. */
typedef struct {
    rap_sample rate;
    rap_tally sum;
    double images;
    bool white_box;
} rap_outcome;

rap_outcome rap_outcome_of(const rap_group *group, const char *victim);

/* A group less another, image by image, each as its mean over its runs. */
typedef struct {
    rap_sample success, margin;
    double p; /* for the success */
} rap_difference;

/* False if they have no runs on the same images. */
bool rap_difference_of(const rap_group *group, const rap_group *baseline, const char *victim,
                       rap_difference *difference);

/* The same method without RAP, or else the section's first; NULL if that is the group itself. */
const rap_group *rap_baseline_of(const rap_section *section, const rap_group *group);
