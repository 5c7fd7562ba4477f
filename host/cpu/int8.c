#include "host/cpu/int8.h"

#include "host/base/memory.h"
#include "host/cpu/clones.h"
#include "kernels/kernel.h"

enum { LEAST_INPUTS = 32, PIECE = 16384 };

/* A strided backward pass stays in floats. With AVX-512 or VNNI, oneDNN 3.13 gets it wrong for
 * signed bytes, and with neither, it multiplies the gaps too. */
bool rap_int8_applies(const rap_step *step)
{
    return step->coarse && step->kind == RAP_STEP_CONV && step->filter.groups == 1 &&
           step->args.in[RAP_IN_X].c >= LEAST_INPUTS;
}

/* Adding 1.5 * 2^23 leaves the nearest whole number in the low bits. */
RAP_INLINE uint8_t nearest_byte(float value)
{
    const float shifted = value + 12582912.0F;
    uint32_t bits;
    memcpy(&bits, &shifted, sizeof bits);
    return (uint8_t)bits;
}

/* Without their signs, floats are in the order of their bits, with NaN at the top. */
RAP_FOR_EACH_PROCESSOR static uint32_t largest_bits(const void *values, rap_type type, size_t first,
                                                    size_t end)
{
    uint16_t half = 0;
    uint32_t whole = 0;
    for (size_t i = first; type == RAP_BF16 && i < end; i++) {
        const uint16_t size = ((const uint16_t *)values)[i] & INT16_MAX;
        half = size > half ? size : half;
    }
    for (size_t i = first; type == RAP_F32 && i < end; i++) {
        uint32_t size;
        memcpy(&size, (const float *)values + i, sizeof size);
        size &= INT32_MAX;
        whole = size > whole ? size : whole;
    }
    return whole | (uint32_t)half << 16;
}

/* Never zero, so that it can divide. */
static float scale_of(uint32_t largest, int levels)
{
    float value;
    memcpy(&value, &largest, sizeof value);
    return (value + 1e-30F) / (float)levels;
}

RAP_FOR_EACH_PROCESSOR static void round_all(const void *restrict values, rap_type type,
                                             size_t first, size_t end, float factor,
                                             uint8_t *restrict bytes)
{
    for (size_t i = first; type == RAP_BF16 && i < end; i++)
        bytes[i] = nearest_byte(rap_from_bf16(((const uint16_t *)values)[i]) * factor);
    for (size_t i = first; type == RAP_F32 && i < end; i++)
        bytes[i] = nearest_byte(((const float *)values)[i] * factor);
}

void rap_int8_weights(const rap_step *step, bool has_vnni, const float *packed, uint8_t *bytes,
                      float *scales)
{
    /* Without VNNI, two products must fit 16 bits, so weights get 7. For a signed input, oneDNN
     * halves them itself. */
    const int levels = has_vnni || !step->non_negative ? INT8_MAX : INT8_MAX / 2;
    const size_t count = rap_filter_count(&step->filter), row = count / step->args.out[0].c;
    for (size_t at = 0; at < count; at += row, scales++) {
        *scales = scale_of(largest_bits(packed, RAP_F32, at, at + row), levels);
        round_all(packed, RAP_F32, at, at + row, 1.0F / *scales, bytes);
    }
}

float rap_int8_image(const rap_view *image, bool non_negative, uint8_t *bytes, bool alone)
{
    const size_t count = (size_t)rap_elements(image);
    size_t largest = 0;
#pragma omp parallel for reduction(max : largest) if (!alone)
    for (size_t at = 0; at < count; at += PIECE)
        largest = rap_max(largest,
                          largest_bits(image->data, image->type, at, rap_min(at + PIECE, count)));
    const float scale = scale_of((uint32_t)largest, non_negative ? UINT8_MAX : INT8_MAX);
#pragma omp parallel for if (!alone)
    for (size_t at = 0; at < count; at += PIECE)
        round_all(image->data, image->type, at, rap_min(at + PIECE, count), 1.0F / scale, bytes);
    return scale;
}
