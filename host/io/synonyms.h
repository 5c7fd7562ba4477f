/* A synonym file: on each line a class, from 0, and the words that a vision service may use for it.
 */
#pragma once

#include <locale.h>

#include "host/base/memory.h"

typedef struct {
    rap_pool pool;
    locale_t locale;
    struct rap_synonym *entries; /* sorted */
    size_t count;
} rap_synonyms;

/* Close the synonyms whether or not this succeeds. */
bool rap_synonyms_read(const char *path, rap_synonyms *synonyms, rap_error *error);

bool rap_has_synonyms(const rap_synonyms *synonyms, int32_t class);

/* Whether `text`, or an item of it if it is a list, is one of the class's words. Letter case,
 * spaces and punctuation are ignored. */
bool rap_is_synonym(const rap_synonyms *synonyms, int32_t class, const char *text);

void rap_synonyms_close(rap_synonyms *synonyms);
