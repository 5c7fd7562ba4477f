#include "host/base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct rap_pool_block {
    struct rap_pool_block *previous;
    max_align_t data[];
};

static void *allocate(size_t header, size_t count, size_t size, rap_error *error)
{
    size_t bytes = 0;
    void *memory = NULL;
    if (!__builtin_mul_overflow(count, size, &bytes) && bytes < PTRDIFF_MAX - header)
        memory = calloc(1, rap_max(header + bytes, 1));
    if (!memory)
        rap_error_set(error, RAP_SYSTEM, "out of memory: cannot allocate %.1f MB",
                      (double)count * (double)size / 1e6);
    return memory;
}

void *rap_alloc(size_t count, size_t size, rap_error *error)
{
    return allocate(0, count, size, error);
}

void *rap_pool_alloc(rap_pool *pool, size_t count, size_t size, rap_error *error)
{
    struct rap_pool_block *block = allocate(sizeof *block, count, size, error);
    if (!block)
        return NULL;
    block->previous = pool->last;
    pool->last = block;
    pool->bytes += count * size;
    return block->data;
}

char *rap_pool_printf(rap_pool *pool, rap_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);

    char *text = rap_pool_alloc(pool, size, 1, error);
    if (text) {
        va_start(arguments, format);
        vsnprintf(text, size, format, arguments);
        va_end(arguments);
    }
    return text;
}

void rap_pool_free(rap_pool *pool)
{
    while (pool->last) {
        struct rap_pool_block *block = pool->last;
        pool->last = block->previous;
        free(block);
    }
    pool->bytes = 0;
}
