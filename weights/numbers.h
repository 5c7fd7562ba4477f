/* Little-endian numbers as weight files store them. */
#pragma once

#include "host/base/memory.h"

#define RAP_LARGEST_WEIGHT_FILE ((size_t)8 << 30)

typedef enum {
    RAP_NUMBER_NONE,
    RAP_NUMBER_F32,
    RAP_NUMBER_F16,
    RAP_NUMBER_BF16,
    RAP_NUMBER_F64
} rap_number_format;

/* `data` itself if it is aligned fp32, otherwise a converted copy in the pool. */
const float *rap_numbers_as_floats(rap_pool *pool, const void *data, size_t count,
                                   rap_number_format format, rap_error *error);
