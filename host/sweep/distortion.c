#include "host/sweep/distortion.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "host/cpu/clones.h"

enum { WINDOW = 7, AREA = WINDOW * WINDOW };
enum { SUM_A, SUM_B, SQUARES, PRODUCTS, MOMENTS };

/* Wang et al., 2004, over each 7x7 window inside the image. `columns` is room for MOMENTS rows, in
 * which the sums over the latest 7 rows are kept. The integers stay exact. */
RAP_FOR_EACH_PROCESSOR static double similarity(const uint8_t *a, const uint8_t *b, size_t height,
                                                size_t line, int32_t *columns)
{
    const float c1 = 0.01F * 0.01F * 255 * 255 * AREA * AREA,
                c2 = 0.03F * 0.03F * 255 * 255 * AREA * (AREA - 1);
    const size_t inside = line - (size_t)3 * (WINDOW - 1);
    double total = 0.0;
    memset(columns, 0, MOMENTS * line * sizeof *columns);
    for (size_t y = 0; y < height; y++) {
        for (int sign = 1; sign >= (y < WINDOW ? 1 : -1); sign -= 2) {
            const size_t row = (sign > 0 ? y : y - WINDOW) * line;
#pragma omp simd
            for (size_t i = 0; i < line; i++) {
                const int32_t p = a[row + i], q = b[row + i];
                columns[SUM_A * line + i] += sign * p;
                columns[SUM_B * line + i] += sign * q;
                columns[SQUARES * line + i] += sign * (p * p + q * q);
                columns[PRODUCTS * line + i] += sign * p * q;
            }
        }
        for (size_t i = 0; y + 1 >= WINDOW && i < inside; i++) {
            int32_t s[MOMENTS] = {0};
            for (size_t m = 0; m < MOMENTS; m++)
                for (size_t x = 0; x < WINDOW; x++)
                    s[m] += columns[m * line + i + 3 * x];
            const int32_t cross = 2 * s[SUM_A] * s[SUM_B],
                          own = s[SUM_A] * s[SUM_A] + s[SUM_B] * s[SUM_B];
            total += ((float)cross + c1) * ((float)(2 * AREA * s[PRODUCTS] - cross) + c2) /
                     (((float)own + c1) * ((float)(AREA * s[SQUARES] - own) + c2));
        }
    }
    return total / (double)(inside * (height - WINDOW + 1));
}

bool rap_measure_distortions(const rap_images *images, const uint8_t *clean,
                             const uint8_t *adversarial, float *distortions, rap_error *error)
{
    const size_t line = (size_t)images->width * 3, size = line * images->height;
    int32_t *columns = rap_alloc(MOMENTS * line, sizeof *columns, error);
    for (size_t n = 0; columns && n < images->count; n++, clean += size, adversarial += size) {
        int largest = 0;
        int64_t squares = 0;
        for (size_t i = 0; i < size; i++) {
            const int change = abs(adversarial[i] - clean[i]);
            largest = change > largest ? change : largest;
            squares += change * change;
        }
        distortions[RAP_LINF * images->count + n] = (float)largest;
        distortions[RAP_L2 * images->count + n] = (float)(sqrt((double)squares) / 255);
        distortions[RAP_SSIM * images->count + n] =
            images->height < WINDOW || images->width < WINDOW
                ? NAN
                : (float)similarity(clean, adversarial, images->height, line, columns);
    }
    const bool ok = columns != NULL;
    free(columns);
    return ok;
}
