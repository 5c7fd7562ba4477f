/* Published success rates, to print beside a sweep's own. */
#pragma once

#include <jansson.h>

#include "host/base/error.h"

/* The rows of `table`, or of all tables if it is NULL, as a list of objects with the keys targeted,
 * surrogate, method, victim and success_rate. */
json_t *rap_reference_read(const char *path, const char *table, rap_error *error);
