/* Label files. Their header says which layout they have, and so what the first class's number is.
 */
#pragma once

#include "host/base/memory.h"

typedef struct {
    const char *id, *path; /* `path` is NULL until the image is found */
    int32_t label, target; /* from 0; -1 if absent */
    int line;              /* in the label file */
    int32_t text_label;    /* in a data set `by_class`: the label that ImageFolder gives it */
    const char *name;      /* the path inside the data set, or as a row spells it */
    const char *label_name, *target_name; /* a WordNet id or a folder, in place of the number */
} rap_entry;

typedef struct {
    rap_entry *entries;
    size_t count;
    int base; /* the number that the file gives the first class */
} rap_labels;

/* A class that the file names, and does not number, is left to rap_classes_number(). */
bool rap_labels_read(rap_pool *pool, const char *path, rap_labels *labels, rap_error *error);

/* The same for the text of a file of this name. Parsing overwrites it. */
bool rap_labels_parse(rap_pool *pool, char *text, const char *name, rap_labels *labels,
                      rap_error *error);

/* Also for formats that cannot be read, so that such a file stops a run and is not overlooked. */
bool rap_is_image_name(const char *name);

/* The length of a path without an image's extension. */
size_t rap_stem_length(const char *path);

/* The last part of a row's path, with either kind of slash, without an image's extension. */
const char *rap_image_id(rap_pool *pool, const char *path, rap_error *error);

/* The number that `text` is, or -1. */
int32_t rap_class_number(const char *text);

/* Sorts entries by id, for rap_entries_find(), and refuses an id that appears twice. */
bool rap_entries_sort(rap_entry *entries, size_t count, rap_error *error);
rap_entry *rap_entries_find(rap_entry *sorted, size_t count, const char *id);
