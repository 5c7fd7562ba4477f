#include "host/cpu/int8.h"

#include <math.h>

#include "host/base/memory.h"
#include "host/cpu/clones.h"
#include "kernels/kernel.h"

enum { LEAST_INPUTS = 32, PIECE = 16384 };

/* oneDNN has one scale for a whole batch, and small images come several to a batch. */
bool rap_int8_applies(const rap_step *step)
{
    const rap_view *input = &step->args.in[RAP_IN_X];
    return step->coarse && step->kind == RAP_STEP_CONV && input->type == RAP_BF16 && input->n == 1 &&
           step->filter.groups == 1 && input->c >= LEAST_INPUTS;
}

void rap_int8_weights(void *packed, size_t rows, size_t length, float *scales)
{
    for (size_t row = 0; row < rows; row++) {
        const float *weights = (const float *)packed + row * length;
        float largest = 1e-30F;
        for (size_t i = 0; i < length; i++)
            largest = fabsf(weights[i]) > largest ? fabsf(weights[i]) : largest;
        scales[row] = largest / INT8_MAX;
        for (size_t i = 0; i < length; i++)
            ((signed char *)packed)[row * length + i] = (signed char)lrintf(weights[i] / scales[row]);
    }
}

/* Without their signs, floats are in the order of their bits. */
RAP_FOR_EACH_PROCESSOR static uint16_t largest_of(const uint16_t *values, size_t count)
{
    uint16_t largest = 0;
    for (size_t i = 0; i < count; i++) {
        const uint16_t size = values[i] & 0x7fff;
        largest = size > largest ? size : largest;
    }
    return largest;
}

/* Adding 1.5 * 2^23 leaves the nearest whole number in the low bits. */
RAP_FOR_EACH_PROCESSOR static void round_all(const uint16_t *restrict values, size_t count,
                                             float factor, uint8_t *restrict bytes)
{
    for (size_t i = 0; i < count; i++) {
        const float shifted = rap_from_bf16(values[i]) * factor + 12582912.0F;
        uint32_t bits;
        memcpy(&bits, &shifted, sizeof bits);
        bytes[i] = (uint8_t)bits;
    }
}

float rap_int8_image(const rap_view *image, bool non_negative, void *bytes, bool alone)
{
    const uint16_t *values = image->data;
    const size_t count = (size_t)rap_elements(image);
    size_t largest = rap_to_bf16(1e-30F);
#pragma omp parallel for reduction(max : largest) if (!alone)
    for (size_t at = 0; at < count; at += PIECE)
        largest = rap_max(largest, largest_of(values + at, rap_min(PIECE, count - at)));
    const float scale = rap_from_bf16((uint16_t)largest) / (non_negative ? UINT8_MAX : INT8_MAX);
#pragma omp parallel for if (!alone)
    for (size_t at = 0; at < count; at += PIECE)
        round_all(values + at, rap_min(PIECE, count - at), 1.0F / scale, (uint8_t *)bytes + at);
    return scale;
}
