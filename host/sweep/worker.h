/* Attacks ranges of cells on one device. While a unit is attacked, a second thread saves the one
 * before it and decodes the one after it. */
#pragma once

#include "host/attack/attack.h"
#include "host/sweep/cell.h"

/* The images of one unit. */
typedef struct {
    rap_pool pool;
    const rap_subjects *subjects; /* NULL if it is empty */
    rap_unit unit;
    uint8_t *pixels; /* each rap_version in turn, or only the clean ones before the attack */
    /* Once it is attacked. */
    rap_images images;
    json_t *record;
    rap_parts parts;
    double seconds;
} rap_load;

/* Ready when zeroed but for the first two. */
typedef struct {
    const rap_monitor *monitor;
    bool many_cells; /* keep the surrogates open, to reuse the compiled attack */

    rap_ensemble surrogates;
    const char *surrogate;    /* the names of those */
    const rap_cell *labelled; /* whose labels were last predicted */
    rap_attack *attack;
    const rap_cell *cell; /* that the attack is set for */
    rap_load unsaved, ahead;
} rap_worker;

bool rap_worker_open_surrogates(rap_worker *worker, const char *names, rap_error *error);

/* Sets the attack for a cell, by compiling it if need be. `most` images will come at once. */
bool rap_worker_prepare(rap_worker *worker, rap_cell *cell, size_t most, rap_error *error);

/* A range of a cell whose lock the caller holds, and where to decode ahead after it. */
typedef struct {
    rap_cell *cell;
    rap_parts *parts;
    rap_unit range;
    const rap_subjects *next_subjects; /* or NULL */
    rap_unit next;
} rap_errand;

/* Attacks what the range lacks. Its last unit is saved by the next call of this or of
 * rap_worker_flush(). Unless the lock is the whole one, the worker takes it over until then. */
bool rap_worker_attack(rap_worker *worker, const rap_errand *errand, rap_error *error);

bool rap_worker_flush(rap_worker *worker, rap_error *error);

/* Drops an unsaved unit. */
void rap_worker_close(rap_worker *worker);
