/* Downloads the development set of the NIPS 2017 competition. */
#pragma once

#include "host/base/error.h"

#define RAP_NIPS_NAME "nips2017"

/* Completes the set in `folder`, and checks all of it. No file there is replaced. */
bool rap_fetch_nips(const char *folder, const rap_monitor *monitor, rap_error *error);
