#include "weights/numbers.h"

#include <math.h>

#include "host/base/tensor.h"

static float from_f16(uint16_t half)
{
    const int exponent = (half >> 10) & 31, fraction = half & 1023;
    float size = fraction ? NAN : INFINITY;
    if (exponent < 31)
        size = ldexpf((float)(exponent ? fraction + 1024 : 2 * fraction), exponent - 25);
    return half & 0x8000 ? -size : size;
}

static float number_at(const char *data, size_t i, rap_number_format format)
{
    uint16_t half = 0;
    float single = 0.0F;
    double wide = 0.0;
    switch (format) {
    case RAP_NUMBER_F32:
        memcpy(&single, data + i * sizeof single, sizeof single);
        return single;
    case RAP_NUMBER_F64:
        memcpy(&wide, data + i * sizeof wide, sizeof wide);
        return (float)wide;
    default:
        memcpy(&half, data + i * sizeof half, sizeof half);
        return format == RAP_NUMBER_F16 ? from_f16(half) : rap_from_bf16(half);
    }
}

const float *rap_numbers_as_floats(rap_pool *pool, const void *data, size_t count,
                                   rap_number_format format, rap_error *error)
{
    if (format == RAP_NUMBER_F32 && (uintptr_t)data % sizeof(float) == 0)
        return data;
    float *values = rap_pool_alloc(pool, count, sizeof *values, error);
    for (size_t i = 0; values && i < count; i++)
        values[i] = number_at(data, i, format);
    return values;
}
