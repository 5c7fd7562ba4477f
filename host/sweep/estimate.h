/* What is left of a sweep, and what that will take. */
#pragma once

#include "host/sweep/sweep.h"

/* The object that --dry-run prints, for json_decref(). With `timed` it runs each surrogate and each
 * victim briefly; otherwise it has no seconds. */
json_t *rap_sweep_estimate(rap_sweep *sweep, bool timed, rap_error *error);
