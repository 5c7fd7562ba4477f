/* Convolutions in 8-bit integers. Each filter has a scale, and each image gets one
 * from its largest value every time, so nothing is calibrated and images stay independent. */
#pragma once

#include "host/base/step.h"

/* Whether the step asks for it, and is large enough to gain. */
bool rap_int8_applies(const rap_step *step);

/* Rounds the step's weights, which rap_filter_pack() wrote in fp32, to as many bytes, with
 * a scale for each of its output channels. */
void rap_int8_weights(const rap_step *step, bool has_vnni, const float *packed, uint8_t *bytes,
                      float *scales);

/* Writes one dense image as bytes, without a sign if it has no negative values, and returns their
 * scale. That is NaN or infinite if the image holds such a value. */
float rap_int8_image(const rap_view *image, bool non_negative, uint8_t *bytes, bool alone);
