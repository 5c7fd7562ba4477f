/* Finds each adversarial image's clean twin. Afterwards the clean data set's first `count` entries
 * are the twins, in the adversarial images' order, and its other images follow up to `total`. */
#pragma once

#include "host/io/arrays.h"
#include "host/io/dataset.h"

/* `*missing` is the number of clean images that have no adversarial one, even past the limit.
 * `name` is the clean data set's. */
bool rap_twins_by_name(const rap_dataset *adversarial, rap_dataset *clean, const char *name,
                       size_t *missing, const rap_monitor *monitor, rap_error *error);

/* Arrays hold no names, so their images are the data set's first `clean->count`. Fails if the
 * pixels show that they are not. */
bool rap_twins_by_order(const rap_arrays *arrays, rap_dataset *clean, const char *name,
                        rap_error *error);
