/* Host memory: single allocations, and pools that free everything at once. */
#pragma once

#include "host/base/error.h"

/* Zeroed memory for free(). */
void *rap_alloc(size_t count, size_t size, rap_error *error);

/* Ready to use when zeroed. */
typedef struct {
    struct rap_pool_block *last;
    size_t bytes; /* that it has given out */
} rap_pool;

/* Zeroed memory that lives until rap_pool_free(). */
void *rap_pool_alloc(rap_pool *pool, size_t count, size_t size, rap_error *error);

RAP_PRINTF(3) char *rap_pool_printf(rap_pool *pool, rap_error *error, const char *format, ...);

void rap_pool_free(rap_pool *pool);

static inline size_t rap_min(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t rap_max(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline size_t rap_round_up(size_t value, size_t multiple)
{
    return (value + multiple - 1) / multiple * multiple;
}

static inline int64_t rap_gcd(int64_t a, int64_t b)
{
    return b ? rap_gcd(b, a % b) : a;
}
