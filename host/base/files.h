/* Paths, whole files and durable replacement. */
#pragma once

#include <limits.h>
#include <stdio.h>

#include "host/base/memory.h"

typedef struct {
    char text[PATH_MAX];
} rap_path;

RAP_PRINTF(3) bool rap_path_format(rap_path *path, rap_error *error, const char *format, ...);

/* The user's folder for caches, $XDG_CACHE_HOME or ~/.cache, followed by "/" and `name`. */
bool rap_path_cache(rap_path *path, const char *name, rap_error *error);

/* The file `name` in the folder of the program or library that holds `anchor`. */
bool rap_path_beside(rap_path *path, const void *anchor, const char *name, rap_error *error);

/* The value of an environment variable, or NULL if it is unset or empty. */
const char *rap_environment(const char *name);

/* In any letter case. `extension` starts with its dot. */
bool rap_has_extension(const char *path, const char *extension);

bool rap_is_folder(const char *path);
bool rap_exists(const char *path);

/* Creates the folders above `path`. */
bool rap_make_parents(const char *path, rap_error *error);

/* Reads a file of at most `limit` bytes into the pool, with a NUL after it. */
char *rap_file_read(rap_pool *pool, const char *path, size_t limit, size_t *size, rap_error *error);

/* Collects what is written to `file`, so that a failure leaves no half of a document. */
typedef struct {
    FILE *file;
    char *text;
    size_t size, room;
} rap_draft;

bool rap_draft_open(rap_draft *draft, rap_error *error);

/* Returns the text, for free(); or NULL if not `ok`, or if a write failed. */
char *rap_draft_close(rap_draft *draft, bool ok, rap_error *error);

/* Syncs `temporary` and renames it, so that a crash leaves the old `path` or the whole new one. */
bool rap_file_commit(const char *temporary, const char *path, rap_error *error);

/* `stem` with an ending that no other call uses, on any node that shares the folder. */
bool rap_path_temporary(rap_path *temporary, const char *stem, rap_error *error);

/* Replaces `path` whole or not at all. */
bool rap_file_replace(const char *path, const void *data, size_t size, rap_error *error);

/* Creates `path` whole or not at all. If it exists, it is kept and the call succeeds. */
bool rap_file_publish(const char *path, const void *data, size_t size, rap_error *error);
