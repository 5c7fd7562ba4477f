/* 64-bit FNV-1a, for cache keys and for turning names into random keys. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define RAP_HASH_START UINT64_C(0xcbf29ce484222325)

static inline uint64_t rap_hash(uint64_t hash, const void *data, size_t size)
{
    for (size_t i = 0; i < size; i++)
        /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): any bytes will do */
        hash = (hash ^ ((const uint8_t *)data)[i]) * UINT64_C(0x100000001b3);
    return hash;
}

static inline uint64_t rap_hash_text(const char *text)
{
    return rap_hash(RAP_HASH_START, text, strlen(text));
}
