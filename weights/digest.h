/* Hashes that identify weights and data. */
#pragma once

#include "host/base/error.h"

typedef struct {
    char hex[65];
} rap_digest;

/* SHA-256. */
bool rap_digest_of(const void *data, size_t size, rap_digest *digest, rap_error *error);

/* Checks data against the hub's tag: a SHA-256 of 64 digits, or a git blob's SHA-1 of 40. */
bool rap_digest_matches(const void *data, size_t size, const char *tag, bool *matches,
                        rap_error *error);
