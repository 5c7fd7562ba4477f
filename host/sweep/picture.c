#include "host/sweep/picture.h"

#include <stdlib.h>
#include <string.h>

enum { GAP = 4 };

/* The perturbation is stretched to full contrast. */
static void draw_row(const rap_image *picture, size_t row, const rap_images *images,
                     const uint8_t *clean, const uint8_t *adversarial)
{
    const size_t line = (size_t)images->width * 3, panel = line + (size_t)3 * GAP;
    int largest = 1;
    for (size_t i = 0; i < images->height * line; i++)
        largest = (int)rap_max(largest, abs(adversarial[i] - clean[i]));
    for (size_t y = 0; y < (size_t)images->height; y++, clean += line, adversarial += line) {
        uint8_t *to = picture->pixels + (row * (images->height + GAP) + y) * picture->width * 3;
        memcpy(to, clean, line);
        for (size_t i = 0; i < line; i++)
            to[panel + i] = (uint8_t)(128 + 127 * (adversarial[i] - clean[i]) / largest);
        memcpy(to + 2 * panel, adversarial, line);
    }
}

bool rap_draw_picture(const rap_result *result, size_t first, size_t rows, rap_image *picture,
                      rap_error *error)
{
    const rap_images *images = &result->images;
    const size_t size = (size_t)images->height * images->width * 3;
    *picture =
        (rap_image){(int)rows * (images->height + GAP) - GAP, 3 * images->width + 2 * GAP, NULL};
    const size_t whole = (size_t)picture->height * picture->width * 3;
    uint8_t *clean = rap_alloc(2, size, error);
    bool ok = clean && (picture->pixels = rap_alloc(whole, 1, error));
    if (ok)
        memset(picture->pixels, 255, whole);
    for (size_t row = 0; ok && row < rows; row++) {
        ok = rap_result_read(result, RAP_CLEAN, first + row, 1, clean, error) &&
             rap_result_read(result, RAP_ADVERSARIAL, first + row, 1, clean + size, error);
        draw_row(picture, row, images, clean, clean + size);
    }
    free(clean);
    return ok;
}
