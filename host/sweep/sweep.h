/* A sweep: the distinct cells of a sweep file on one data set, and the folder that they go to. */
#pragma once

#include "host/sweep/grid.h"
#include "host/sweep/index.h"
#include "host/sweep/worker.h"

typedef struct {
    rap_cell cell;
    json_t *labels;  /* as in rap_point */
    size_t position; /* in the file */
    bool finished;
} rap_sweep_cell;

typedef struct {
    rap_pool pool;
    rap_grid grid;
    const char *folder, *data;
    rap_sweep_cell *cells; /* in the order of work, which keeps those of a surrogate together */
    size_t count;
    struct rap_sweep_subjects *subjects;
    json_t *index; /* what RAP_SWEEP_INDEX holds */
    rap_victim_cache victims;
    rap_worker worker;
} rap_sweep;

/* Reads and checks the file, the images and every model, and writes nothing. `data` may be NULL if
 * the file names it. Close the sweep whether or not this succeeds. */
bool rap_sweep_open(rap_sweep *sweep, const char *file, const char *data, const char *folder,
                    const rap_settings *overrides, const rap_monitor *monitor, rap_error *error);

/* Creates the folder, and makes these cells the ones that a report of it covers. An index that
 * lists other cells is kept under a number, and one of an unrelated sweep is not replaced. */
bool rap_sweep_publish(const rap_sweep *sweep, rap_error *error);

/* The images of a range that are still to be attacked. */
bool rap_sweep_missing(const rap_sweep_cell *cell, rap_unit range, size_t *count, rap_error *error);

static inline double rap_cell_gradients(const rap_cell *cell)
{
    return json_number_value(json_object_get(cell->record, "gradients_per_image"));
}

void rap_sweep_close(rap_sweep *sweep);
