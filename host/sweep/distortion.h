/* How far adversarial images are from clean ones. */
#pragma once

#include "host/io/result.h"

/* Writes [measure][image]: L-infinity in levels, L2 on the [0, 1] scale, and SSIM as scikit-image
 * has it by default, which is NaN for an image under 7 pixels a side. */
bool rap_measure_distortions(const rap_images *images, const uint8_t *clean,
                             const uint8_t *adversarial, float *distortions, rap_error *error);
