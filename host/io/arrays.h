/* Images in NumPy's .npy files, as other tools dump them. */
#pragma once

#include "host/base/memory.h"

typedef struct {
    struct rap_array *files;
    size_t file_count, count;
    int height, width;
    double scale;
} rap_arrays;

bool rap_is_array_name(const char *name);

/* Joins the files in the order of the numbers in their names. `scale` is the value of white, or 0
 * if the user has not said; only bytes can do without. */
bool rap_arrays_open(rap_pool *pool, const char *const *paths, size_t path_count, double scale,
                     rap_arrays *arrays, rap_error *error);

/* Rounds to the nearest bytes, in [count][height][width][3] order. */
bool rap_arrays_read(const rap_arrays *arrays, size_t first, size_t count, uint8_t *pixels,
                     rap_error *error);
