#pragma once

#include "host/io/result.h"

/* A row of clean, perturbation and adversarial for each of `rows` images. The caller frees the
 * pixels whether or not this succeeds. */
bool rap_draw_picture(const rap_result *result, size_t first, size_t rows, rap_image *picture,
                      rap_error *error);
