/* The L-infinity budget in 8-bit levels, and the step sizes that follow from it. */
#pragma once

#include "host/base/error.h"

/* Settings on the [0, 1] scale as the levels that images are held in. */
static inline float rap_levels(double distance)
{
    return (float)(255.0 * distance);
}

/* The whole levels within a budget. 255 * (n / 255) may fall just short of n. */
static inline int rap_budget_levels(double eps)
{
    return (int)(255.0 * eps + 1e-9);
}

/* N for the text "eps/N", and 0 for any other. */
long rap_budget_divisor(const char *text);

/* The step that a paper gives as eps / `divisor` or, if that is 0, as the number `fixed`. */
double rap_default_step(double fixed, long divisor, double eps, long iterations);

/* These refuse a value that is not 0, but that rounding to bytes would undo. */
bool rap_check_budget(double eps, rap_error *error);
bool rap_check_step(const char *key, double step, long iterations, rap_error *error);
