/* Work units: blocks of attacked images that are saved one by one and joined at the end. */
#pragma once

#include "host/io/parts.h"
#include "host/io/result.h"

/* `pixels` holds each rap_version of the images in turn. */
bool rap_unit_save(const rap_parts *parts, size_t first, const rap_images *images,
                   const uint8_t *pixels, double seconds, json_t *record, rap_error *error);

/* Checks, as rap_record_match() does, the result or unit in `file`. `name` is what to call it. */
bool rap_stored_match(const char *file, const char *name, json_t *record, int *precision,
                      rap_error *error);

/* Joins the units, which must cover `total` images, into the temporary file. */
bool rap_units_join(const rap_parts *parts, size_t total, json_t *record,
                    const rap_monitor *monitor, rap_error *error);

/* Replaces a result by a copy that `change` has added to, unless another result has taken its
 * place. It waits for other processes that are doing so. */
bool rap_result_amend(const rap_result *result,
                      bool (*change)(rap_result *copy, const void *context, rap_error *error),
                      const void *context, const rap_monitor *monitor, rap_error *error);

/* Whether that could work. */
bool rap_result_is_writable(const rap_result *result);
