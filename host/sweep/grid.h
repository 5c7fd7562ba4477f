/* A sweep file, expanded to the settings of each point of its grids. It touches no other file. */
#pragma once

#include <jansson.h>

#include "host/attack/settings.h"

enum { RAP_MOST_CELLS = 20000 };

typedef struct {
    rap_settings *settings;
    json_t *labels; /* the value of each axis that its method uses, as written */
} rap_point;

/* Empty when zeroed. */
typedef struct {
    rap_pool pool;
    json_t *file;
    const char *title, *data, *reference, *table; /* each may be NULL */
    json_t *axes;                                 /* an object whose keys are their names */
    rap_point *points;
    size_t count;
} rap_grid;

/* `overrides`, which may be NULL, replace the file's settings and axes. Close the grid whether or
 * not this succeeds. */
bool rap_grid_parse(rap_grid *grid, const char *text, size_t size, const rap_settings *overrides,
                    rap_error *error);

bool rap_grid_read(rap_grid *grid, const char *path, const rap_settings *overrides,
                   rap_error *error);

void rap_grid_close(rap_grid *grid);
