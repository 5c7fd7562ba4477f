/* Opens a back end by name. */
#pragma once

#include "host/base/backend.h"

/* "auto" (a GPU if there is a usable one, else "cpu"), "cpu", "cuda", "cuda:N" or "reference". */
rap_backend *rap_device_open(const char *name, rap_error *error);

/* Whether rap_device_open() knows the name. */
bool rap_device_check(const char *name, rap_error *error);

/* The visible GPUs if the name is "auto" or "cuda"; otherwise 0. */
int rap_gpu_count(const char *name);
