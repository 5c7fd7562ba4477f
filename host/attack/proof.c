#include "host/attack/proof.h"

#include <math.h>
#include <stdlib.h>

#include "kernels/random.h"

void rap_synthetic_image(uint64_t seed, int height, int width, uint8_t *pixels)
{
    uint32_t key[2];
    rap_random_key(seed, 0, key);
    const rap_random shape = rap_draw(key, RAP_STREAM_SYNTHETIC, 1, 0, 0);
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++) {
            const rap_random noise = rap_draw(key, RAP_STREAM_SYNTHETIC, 0, 0, y * width + x);
            for (int c = 0; c < 3; c++) {
                const float turns = 3.0F + 12.0F * rap_uniform(shape.word[c]);
                const float wave = sinf(turns * (float)x / (float)width + (float)c) *
                                   cosf(turns * (float)y / (float)height);
                *pixels++ = (uint8_t)(100.0F + 100.0F * wave + 55.9F * rap_uniform(noise.word[c]));
            }
        }
}

double rap_relative_error(const float *a, const float *b, size_t count)
{
    double difference = 0.0, size = 0.0;
    for (size_t i = 0; i < count; i++) {
        difference += ((double)a[i] - b[i]) * ((double)a[i] - b[i]);
        size += (double)b[i] * b[i];
    }
    return difference == 0.0 ? 0.0 : sqrt(difference / size);
}

bool rap_prove(rap_engine *const engines[2], const rap_tensor *const outputs[2], double tolerance,
               rap_error *error)
{
    const size_t count = rap_tensor_bytes(outputs[0]) / sizeof(float);
    float *values = rap_alloc(2 * count, sizeof *values, error);
    bool ok = values != NULL;
    for (size_t i = 0; i < 2; i++)
        ok = ok && rap_engine_read(engines[i], outputs[i], 1, values + i * count, error);
    const double distance = ok ? rap_relative_error(values, values + count, count) : 0.0;
    free(values);
    return ok && (distance <= tolerance ||
                  rap_fail(error, RAP_SYSTEM,
                           "%s disagrees with the CPU on a test image (relative error %.2g, limit "
                           "%.2g); run 'rap selftest', or use --device cpu",
                           engines[0]->backend->device, distance, tolerance));
}
