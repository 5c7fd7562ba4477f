/* A synonym file: on each line a class, from 0, and the words that a vision service may use for it.
 */
#pragma once

#include "host/base/memory.h"

typedef struct {
    struct rap_synonym *entries; /* sorted */
    size_t count;
} rap_synonyms;

bool rap_synonyms_read(rap_pool *pool, const char *path, rap_synonyms *synonyms, rap_error *error);

/* Ignores the letter case of ASCII. A NULL word asks whether the class has any. */
bool rap_is_synonym(const rap_synonyms *synonyms, int32_t class, const char *word);
