#include <math.h>
#include <stdlib.h>

#include "host/io/codec.h"

enum { FRACTION_BITS = 22 }; /* of the weights, as in Pillow, so that the bytes are the same */

/* Keys' cubic with a = -1/2. */
static double cubic(double x)
{
    x = fabs(x);
    if (x < 1.0)
        return (1.5 * x - 2.5) * x * x + 1.0;
    return x < 2.0 ? (((x - 5.0) * x + 8.0) * x - 4.0) * -0.5 : 0.0;
}

/* Writes the weights of the inputs that make `output`, and returns how many there are. */
static int find_weights(int output, int outputs, int inputs, int *first, int32_t *weights)
{
    const double scale = (double)inputs / outputs, stretch = fmax(scale, 1.0);
    const double centre = (output + 0.5) * scale;
    *first = (int)fmax(centre - 2.0 * stretch + 0.5, 0.0);
    const int count = (int)fmin(centre + 2.0 * stretch + 0.5, inputs) - *first;
    double total = 0.0;
    for (int k = 0; k < count; k++)
        total += cubic((*first + k + 0.5 - centre) / stretch);
    for (int k = 0; k < count; k++)
        weights[k] = (int32_t)lround(
            ldexp(cubic((*first + k + 0.5 - centre) / stretch) / total, FRACTION_BITS));
    return count;
}

/* Resamples the middle axis of [lines][inputs][inner] bytes. */
static void resample(const uint8_t *from, uint8_t *to, size_t lines, int inputs, int outputs,
                     size_t inner, int32_t *weights)
{
    for (int output = 0, first = 0; output < outputs; output++) {
        const int count = find_weights(output, outputs, inputs, &first, weights);
        for (size_t line = 0; line < lines; line++)
            for (size_t i = 0; i < inner; i++) {
                const uint8_t *source = from + (line * inputs + first) * inner + i;
                int32_t sum = 1 << (FRACTION_BITS - 1);
                for (size_t k = 0; k < (size_t)count; k++)
                    sum += weights[k] * source[k * inner];
                to[(line * outputs + output) * inner + i] =
                    (uint8_t)(sum < 0 ? 0 : rap_min(sum >> FRACTION_BITS, 255));
            }
    }
}

static bool resize_axis(rap_image *image, int height, int width, rap_error *error)
{
    const rap_image from = *image;
    if (from.height == height && from.width == width)
        return true;
    int32_t *weights = rap_alloc(rap_max(from.height, from.width), sizeof *weights, error);
    const bool ok = weights && rap_image_alloc(image, height, width, 3, error);
    if (!ok)
        *image = from;
    else if (from.height == height)
        resample(from.pixels, image->pixels, height, from.width, width, 3, weights);
    else
        resample(from.pixels, image->pixels, 1, from.height, height, (size_t)3 * width, weights);
    if (ok)
        free(from.pixels);
    free(weights);
    return ok;
}

bool rap_image_resize(rap_image *image, int height, int width, rap_error *error)
{
    return resize_axis(image, image->height, width, error) &&
           resize_axis(image, height, width, error);
}
