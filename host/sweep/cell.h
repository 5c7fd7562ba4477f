/* A cell: one configuration on one data set, and the result file that it becomes. */
#pragma once

#include "host/sweep/scoring.h"
#include "host/sweep/subjects.h"
#include "host/sweep/units.h"

typedef struct {
    rap_config config;
    rap_subjects *subjects;
    rap_victim_list victims;
    json_t *record;
    const char *path;
} rap_cell;

/* Checks all that can be checked without computing, and makes the record. */
bool rap_cell_describe(rap_cell *cell, const rap_ensemble *surrogates, rap_error *error);

/* Checks each surrogate and victim on clean images, which must be done before the attack. */
bool rap_cell_check(rap_cell *cell, const rap_ensemble *surrogates, rap_checker *checker,
                    rap_error *error);

/* Gives a notice, and returns true, if the cell has RAP in name only. */
bool rap_cell_warn(const rap_cell *cell, const rap_monitor *monitor);

/* Lists the finished units. It refuses those of another configuration, and adopts their precision
 * if the cell's is auto. */
bool rap_cell_units(rap_cell *cell, const rap_parts *parts, rap_pool *pool, rap_unit **units,
                    size_t *count, rap_error *error);

/* Checks that the finished result is this cell's, and counts the victims that it lacks. */
bool rap_cell_lacking(rap_cell *cell, rap_scoring_left *left, rap_error *error);

/* For a cell whose models rap_cell_check() has passed. */
rap_scoring rap_cell_scoring(const rap_cell *cell, const rap_monitor *monitor);

/* With the whole lock, and every image attacked: makes the result if there is none, adds the
 * scores that it lacks, and removes the units. The result is written once. */
bool rap_cell_finish(rap_cell *cell, const rap_parts *parts, const rap_scoring *scoring,
                     rap_error *error);
