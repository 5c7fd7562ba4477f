/* Short names for published weights. A repository's config.json gives its architecture and
 * preprocessing. */
#pragma once

#include "host/base/files.h"

typedef struct {
    const char *name, *repository, *note;
    const char *file; /* in place of a repository: the published file that tools/convert takes */
    bool resizes;     /* see rap_model */
} rap_catalogue_entry;

/* Ends with a zeroed entry. */
extern const rap_catalogue_entry rap_catalogue[];

/* Where tools/convert puts an entry that has no repository. */
bool rap_catalogue_folder(const rap_catalogue_entry *entry, rap_path *folder, rap_error *error);
