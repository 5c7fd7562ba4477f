/* Short names for published weights. A repository's config.json gives its architecture and
 * preprocessing. */
#pragma once

typedef struct {
    const char *name, *repository, *note;
} rap_catalogue_entry;

/* Ends with a zeroed entry. */
extern const rap_catalogue_entry rap_catalogue[];
