/* Joins a label file's rows with image files, by name. */
#pragma once

#include "host/io/labels.h"

typedef struct {
    const char *file;   /* names the rows in messages */
    size_t needed_rows; /* this many of the first rows must find their image */
    bool every_image;   /* an image without a row is an error, and not just left out */
} rap_join_rule;

/* Leaves in `labels` the rows that have an image, with its path, name and id. */
bool rap_labels_join(rap_pool *pool, rap_labels *labels, rap_entry *images, size_t count,
                     rap_join_rule rule, const rap_monitor *monitor, rap_error *error);
