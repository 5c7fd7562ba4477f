/* Convolutions of bf16 tensors in 8-bit integers. Each filter has a scale, and each image gets one
 * from its largest value every time, so nothing is calibrated and images stay independent. */
#pragma once

#include "host/base/step.h"

/* Whether the step asks for it, and is large enough to gain. */
bool rap_int8_applies(const rap_step *step);

/* Rounds packed fp32 weights, whose rows have `length` each, in place. */
void rap_int8_weights(void *packed, size_t rows, size_t length, float *scales);

/* Writes one dense image as bytes, without a sign if it has no negative values, and returns their
 * scale. That is NaN or infinite if the image holds such a value. */
float rap_int8_image(const rap_view *image, bool non_negative, void *bytes, bool alone);
