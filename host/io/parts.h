/* NAME.parts/, the folder beside a result that holds its finished units, the file being written and
 * the lock of the one process that may write. */
#pragma once

#include "host/base/files.h"

/* Ready for rap_parts_close() when zeroed. */
typedef struct {
    rap_path result, folder, temporary;
    bool locked;
    int lock;
} rap_parts;

/* A block of images that is done. Its file is a result with just those images. */
typedef struct {
    size_t first, count;
} rap_unit;

/* Creates the folder if need be. Fails if another process has it open. */
bool rap_parts_open(rap_parts *parts, const char *result, rap_error *error);

/* The finished units, in order. */
bool rap_parts_list(const rap_parts *parts, rap_pool *pool, rap_unit **units, size_t *count,
                    rap_error *error);

bool rap_parts_unit_path(const rap_parts *parts, rap_unit unit, rap_path *path, rap_error *error);

/* Copies the finished result to the temporary file. */
bool rap_parts_copy_result(const rap_parts *parts, rap_error *error);

/* Removes the temporary file, and the folder too if it holds no unit. */
void rap_parts_close(rap_parts *parts);
