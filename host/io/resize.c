/* Antialiased resampling with Pillow's arithmetic: across and then down, with bytes in between.
 * Only the window that is kept is computed. */
#include <math.h>
#include <stdlib.h>

#include "host/io/codec.h"

enum { FRACTION_BITS = 22 };    /* of the weights, as in Pillow, so that the bytes are the same */
enum { STRIP_BYTES = 4 << 20 }; /* between the two passes */
enum { HALF = 1 << (FRACTION_BITS - 1) };

typedef struct {
    double (*weight)(double distance);
    double radius;
} filter;

/* One axis: `inputs` pixels become `resized`, of which `outputs` are kept from `start` on. */
typedef struct {
    size_t inputs, resized, start, outputs;
    size_t most_taps;
    struct span {
        size_t first, count;
    } *spans;         /* the inputs of each output */
    int32_t *weights; /* [outputs][most_taps] */
} axis;

/* Keys' cubic with a = -1/2. */
static double cubic(double x)
{
    x = fabs(x);
    if (x < 1.0)
        return (1.5 * x - 2.5) * x * x + 1.0;
    return x < 2.0 ? (((x - 5.0) * x + 8.0) * x - 4.0) * -0.5 : 0.0;
}

static double triangle(double x)
{
    return fabs(x) < 1.0 ? 1.0 - fabs(x) : 0.0;
}

static bool find_weights(rap_pool *pool, filter f, axis *a, rap_error *error)
{
    const double scale = (double)a->inputs / (double)a->resized, stretch = fmax(scale, 1.0);
    const double reach = f.radius * stretch;
    a->most_taps = 2 * (size_t)ceil(reach) + 1;
    a->spans = rap_pool_alloc(pool, a->outputs, sizeof *a->spans, error);
    a->weights = rap_pool_alloc(pool, a->outputs * a->most_taps, sizeof *a->weights, error);
    if (!a->spans || !a->weights)
        return false;
    for (size_t i = 0; i < a->outputs; i++) {
        const double centre = ((double)(a->start + i) + 0.5) * scale;
        const size_t first = (size_t)fmax(centre - reach + 0.5, 0.0);
        const size_t count = rap_min((size_t)(centre + reach + 0.5), a->inputs) - first;
        double total = 0.0;
        for (size_t k = first; k < first + count; k++)
            total += f.weight(((double)k + 0.5 - centre) / stretch);
        for (size_t k = 0; k < count; k++) {
            const double weight = f.weight(((double)(first + k) + 0.5 - centre) / stretch) / total;
            a->weights[i * a->most_taps + k] = (int32_t)lround(weight * (1 << FRACTION_BITS));
        }
        a->spans[i] = (struct span){.first = first, .count = count};
    }
    return true;
}

static inline uint8_t to_byte(int32_t sum)
{
    const int32_t level = sum < 0 ? 0 : sum >> FRACTION_BITS;
    return (uint8_t)(level > 255 ? 255 : level);
}

/* Writes `count` pixels of one row, from the output `left` on. */
static void resample_row(const axis *a, size_t left, size_t count, const uint8_t *row, uint8_t *to)
{
    for (size_t x = left; x < left + count; x++, to += 3) {
        const int32_t *weights = a->weights + x * a->most_taps;
        const uint8_t *from = row + 3 * a->spans[x].first;
        int32_t red = HALF, green = HALF, blue = HALF;
        for (size_t k = 0; k < a->spans[x].count; k++, from += 3) {
            red += weights[k] * from[0];
            green += weights[k] * from[1];
            blue += weights[k] * from[2];
        }
        to[0] = to_byte(red);
        to[1] = to_byte(green);
        to[2] = to_byte(blue);
    }
}

/* Writes the weighted sum of `count` rows of `length` bytes. */
static void blend_rows(const uint8_t *restrict rows, size_t length, const int32_t *weights,
                       size_t count, int32_t *restrict sums, uint8_t *restrict to)
{
    for (size_t i = 0; i < length; i++)
        sums[i] = HALF;
    for (size_t k = 0; k < count; k++, rows += length)
        for (size_t i = 0; i < length; i++)
            sums[i] += weights[k] * rows[i];
    for (size_t i = 0; i < length; i++)
        to[i] = to_byte(sums[i]);
}

/* A very tall image goes in strips of columns, which bounds the memory between the passes. */
static bool run_passes(rap_pool *pool, const rap_image *from, const axis *down, const axis *across,
                       uint8_t *to, rap_error *error)
{
    const struct span last = down->spans[down->outputs - 1];
    const size_t top = down->spans[0].first, rows = last.first + last.count - top;
    const size_t strip = rap_min(across->outputs, STRIP_BYTES / (3 * rows + 1) + 1);
    uint8_t *between = rap_pool_alloc(pool, rows, 3 * strip, error);
    int32_t *sums = rap_pool_alloc(pool, 3 * strip, sizeof *sums, error);
    if (!between || !sums)
        return false;
    for (size_t left = 0; left < across->outputs; left += strip) {
        const size_t count = rap_min(strip, across->outputs - left), length = 3 * count;
        for (size_t y = 0; y < rows; y++)
            resample_row(across, left, count, from->pixels + 3 * (top + y) * from->width,
                         between + y * length);
        for (size_t y = 0; y < down->outputs; y++)
            blend_rows(between + (down->spans[y].first - top) * length, length,
                       down->weights + y * down->most_taps, down->spans[y].count, sums,
                       to + 3 * (y * across->outputs + left));
    }
    return true;
}

static bool resample(rap_image *image, filter f, axis down, axis across, rap_error *error)
{
    if (down.inputs == down.resized && down.resized == down.outputs &&
        across.inputs == across.resized && across.resized == across.outputs)
        return true;
    rap_pool pool = {0};
    rap_image result = {0};
    const bool ok = find_weights(&pool, f, &down, error) &&
                    find_weights(&pool, f, &across, error) &&
                    rap_image_alloc(&result, down.outputs, across.outputs, 3, error) &&
                    run_passes(&pool, image, &down, &across, result.pixels, error);
    rap_pool_free(&pool);
    free(ok ? image->pixels : result.pixels);
    if (ok)
        *image = result;
    return ok;
}

/* CenterCrop rounds half a pixel of margin to the even number. */
static axis centred(size_t inputs, size_t resized, size_t outputs)
{
    return (axis){.inputs = inputs,
                  .resized = resized,
                  .start = (size_t)rint((double)(resized - outputs) / 2),
                  .outputs = outputs};
}

bool rap_image_resize(rap_image *image, int height, int width, rap_error *error)
{
    return resample(image, (filter){.weight = cubic, .radius = 2},
                    centred(image->height, height, height), centred(image->width, width, width),
                    error);
}

/* Resize rounds the longer side down. */
bool rap_image_resize_crop(rap_image *image, int shorter, int size, rap_error *error)
{
    const size_t height = image->height, width = image->width, least = rap_min(height, width);
    return resample(image, (filter){.weight = triangle, .radius = 1},
                    centred(height, height * shorter / least, size),
                    centred(width, width * shorter / least, size), error);
}
