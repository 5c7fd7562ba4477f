/* The index of a sweep's folder, which lists the cells that a report covers. */
#pragma once

#include "weights/json.h"

#define RAP_SWEEP_INDEX "sweep.json"
enum { RAP_LARGEST_INDEX = 1 << 30 };

/* Makes `index` the folder's. An earlier one that lists other cells is kept as sweep-N.json. It
 * refuses a folder whose index is not ours, or is of another sweep file with no cell in common. */
bool rap_index_publish(const char *folder, json_t *index, const rap_monitor *monitor,
                       rap_error *error);
