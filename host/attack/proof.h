/* CI has no GPU, so before a GPU's numbers count, a whole pass of each compiled network
 * must agree with the CPU's. */
#pragma once

#include "host/graph/engine.h"

/* A seeded image with smooth shapes and fine texture. */
void rap_synthetic_image(uint64_t seed, int height, int width, uint8_t *pixels);

/* |a - b| / |b| in the Euclidean norm: 0 if both are zero, NaN if either holds a NaN. */
double rap_relative_error(const float *a, const float *b, size_t count);

/* Compares one image of `outputs` on two engines that have run the same. Index 0 is the device
 * under test and 1 the CPU. */
bool rap_prove(rap_engine *const engines[2], const rap_tensor *const outputs[2], double tolerance,
               rap_error *error);
