/* NAME.parts/, the folder beside a result that holds its finished units, the files being written
 * and a lock file, in which each byte stands for an image. */
#pragma once

#include "host/base/files.h"

/* A range of images. A finished one's file is a result with just those images. */
typedef struct {
    size_t first, count;
} rap_unit;

/* As a range to lock: all images, and with them the result itself. */
#define RAP_WHOLE ((rap_unit){0, 0})

/* Ready for rap_parts_unlock() when zeroed. */
typedef struct {
    rap_path result, folder, temporary;
    bool locked, whole;
    int lock;
} rap_parts;

/* Sets the paths, and touches nothing. */
bool rap_parts_name(rap_parts *parts, const char *result, rap_error *error);

/* Creates the folder if need be. If another holder is in the way, it waits if `patient`, and
 * otherwise succeeds with `locked` false. */
bool rap_parts_lock(rap_parts *parts, rap_unit range, bool patient, const rap_monitor *monitor,
                    rap_error *error);

/* Holders of ranges agree on a small positive number, their precision, through locks on bytes far
 * past the images'. Begin, look at what others have claimed (0 if nothing), and claim. One holder
 * chooses at a time, and its claim lasts as long as its lock. */
void rap_parts_begin_choice(const rap_parts *parts);
int rap_parts_claimed(const rap_parts *parts);
void rap_parts_claim(const rap_parts *parts, int number);

/* The finished units, in order. They may overlap on a file system without locks. */
bool rap_parts_list(const rap_parts *parts, rap_pool *pool, rap_unit **units, size_t *count,
                    rap_error *error);

/* The first images of `range` that the units lack, with a count of 0 if there are none. It drops
 * from the list the units that it has passed. */
rap_unit rap_units_gap(const rap_unit **units, size_t *count, rap_unit range);

size_t rap_units_missing(const rap_unit *units, size_t count, rap_unit range);

bool rap_parts_unit_path(const rap_parts *parts, rap_unit unit, rap_path *path, rap_error *error);

/* Copies the finished result to the temporary file. */
bool rap_parts_copy_result(const rap_parts *parts, rap_error *error);

void rap_parts_remove_units(const rap_parts *parts);

/* Removes the temporary file; with the whole lock, also the folder if it holds no unit. */
void rap_parts_unlock(rap_parts *parts);
