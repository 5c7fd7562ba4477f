/* Work units: blocks of attacked images that are saved one by one and joined at the end. */
#pragma once

#include "host/io/parts.h"
#include "host/io/result.h"

bool rap_unit_save(const rap_parts *parts, size_t first, const rap_images *clean,
                   const uint8_t *adversarial, json_t *record, rap_error *error);

/* Checks, as rap_record_match() does, the result or unit in `file`. `name` is what to call it. */
bool rap_stored_match(const char *file, const char *name, json_t *record, int *precision,
                      rap_error *error);

/* Joins the units, which must cover `total` images, into the result. */
bool rap_units_join(const rap_parts *parts, size_t total, json_t *record,
                    const rap_monitor *monitor, rap_error *error);

/* Deletes the units. */
void rap_units_remove(const rap_parts *parts);
