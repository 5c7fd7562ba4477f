/* Gives image files their ids, and finds the file that a path written elsewhere means. */
#pragma once

#include "host/io/labels.h"

/* Sets each entry's id from its name: the file's own name without its extension. With `qualify`, or
 * if two of those are equal, all ids start with their folders, as in "cat-001". */
bool rap_entries_identify(rap_pool *pool, rap_entry *entries, size_t count, bool qualify,
                          rap_error *error);

/* Whether two entries have one id. */
bool rap_entries_repeat(const rap_entry *entries, size_t count, bool *repeat, rap_error *error);

typedef struct {
    struct rap_path_key *keys;
    size_t count;
} rap_path_index;

/* The entries must stay where they are. */
bool rap_path_index_build(rap_pool *pool, rap_entry *entries, size_t count, rap_path_index *index,
                          rap_error *error);

typedef struct {
    rap_entry *entry; /* or NULL */
    rap_entry *rival; /* one that fits as well, or NULL */
    bool elsewhere;   /* both have a folder, and only the files' own names agree */
} rap_path_match;

/* Finds the entry whose path ends most like `path`. The extension only settles a tie. */
rap_path_match rap_path_index_find(const rap_path_index *index, const char *path);
