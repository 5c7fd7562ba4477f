/* Files of a Hugging Face repository, through the cache that huggingface_hub uses. */
#pragma once

#include "host/base/files.h"

#define RAP_HUB_WEIGHTS "model.safetensors"

/* One commit of a repository. */
typedef struct {
    char name[256], revision[256];
    char commit[65]; /* empty until the cache or the hub has named it */
    rap_path cache;
    char folder[272]; /* models--OWNER--NAME */
} rap_hub_repository;

/* Whether `name` has the form OWNER/NAME, with or without an @ and more after it. */
bool rap_hub_is_name(const char *name);

/* Takes OWNER/NAME or OWNER/NAME@REVISION, and makes no request. */
bool rap_hub_open(rap_hub_repository *repository, const char *name, rap_error *error);

/* Whether the cache holds the weights that this name means. */
bool rap_hub_cached(const char *name);

/* Finds the file in the cache, or else downloads it there and checks its hash. All files of an open
 * repository come from one commit. */
bool rap_hub_fetch(rap_hub_repository *repository, const char *file, rap_path *path,
                   const rap_monitor *monitor, rap_error *error);

/* Makes the revision mean this commit from now on. huggingface_hub moves the cache's own reference
 * whenever the hub's branch has moved, which would change the weights in the middle of a study. */
bool rap_hub_pin(const rap_hub_repository *repository, rap_error *error);

/* Checks the SHA-256 of a file from rap_hub_fetch() against the one it is stored under. */
bool rap_hub_verify(const char *path, const char *sha256, rap_error *error);
