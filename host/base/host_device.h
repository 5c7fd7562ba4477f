/* What the back ends that compute in host memory have in common. */
#pragma once

#include "host/base/backend.h"
#include "host/base/memory.h"

typedef struct {
    rap_backend base;
    rap_pool pool; /* everything that lives until close() */
} rap_host_device;

void *rap_host_alloc(rap_backend *backend, size_t size, rap_error *error);

/* Serves as both write and read. */
bool rap_host_copy(rap_backend *backend, void *to, const void *from, size_t size, rap_error *error);

/* The bytes that tensors may take. */
size_t rap_host_memory(void);

/* The arguments with every view moved to the given lane. */
rap_args rap_lane_args(const rap_args *args, int lane, const rap_cursor *cursor);
