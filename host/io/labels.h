/* Label files. Their header says which layout they have, and so what the first class's number is.
 */
#pragma once

#include "host/base/memory.h"

typedef struct {
    const char *id, *path; /* `path` is NULL until the image is found */
    int32_t label, target; /* from 0; -1 if absent */
    int line;              /* in the label file */
} rap_entry;

typedef struct {
    rap_entry *entries;
    size_t count;
    int base; /* the number that the file gives the first class */
} rap_labels;

bool rap_labels_read(rap_pool *pool, const char *path, rap_labels *labels, rap_error *error);

bool rap_is_image_name(const char *name);

/* A path's last part without an image's extension. */
const char *rap_image_id(rap_pool *pool, const char *path, rap_error *error);
