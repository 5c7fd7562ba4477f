/* Checks a device against the reference back end. */
#pragma once

#include "host/base/rap.h"

typedef struct {
    const char *name, *precision;
    double error, limit;
    const char *failure; /* NULL if the check passed */
} rap_check;

/* Runs every case of cases.h and whole attacks on a toy network, and reports each. Returns false
 * only if the device cannot be opened; `device_name` gets its description. */
bool rap_selftest(const char *device, void (*report)(void *context, const rap_check *check),
                  void *context, char device_name[512], rap_error *error);
