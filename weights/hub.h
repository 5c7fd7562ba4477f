/* Files of a Hugging Face repository, through the cache that huggingface_hub uses. */
#pragma once

#include "host/base/files.h"

/* Whether `name` has the form owner/repository. */
bool rap_hub_is_name(const char *name);

/* Whether the cache holds the file at the main branch's last known commit, and if so where. */
bool rap_hub_cached(const char *repository, const char *file, rap_path *path);

/* Finds the file in the cache, or else downloads it there and checks its hash. A cached file is
 * never refreshed, so that weights do not change in the middle of a study. */
bool rap_hub_fetch(const char *repository, const char *file, rap_path *path,
                   const rap_monitor *monitor, rap_error *error);

/* Checks the SHA-256 of a file from rap_hub_fetch() against the one it is stored under. */
bool rap_hub_verify(const char *path, const char *sha256, rap_error *error);
