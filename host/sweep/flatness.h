/* How fast the surrogate's loss rises around a result's adversarial images. */
#pragma once

#include <jansson.h>

#include "host/attack/settings.h"

typedef struct {
    long directions, points;
    double range;
    int norm;
} rap_slice;

/* Fills a rap_slice. */
extern const rap_option rap_slice_options[];

/* The curve that docs/flatness.md describes, for json_decref(). It is stored in the result, and is
 * not computed again. Of `config` it reads the device, the limit and any surrogate. */
json_t *rap_flatness(const char *path, const rap_slice *slice, const rap_config *config,
                     const rap_monitor *monitor, rap_error *error);
