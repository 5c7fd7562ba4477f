/* Downloads ahead of time, for nodes with no network. */
#pragma once

#include "host/base/error.h"

#define RAP_NIPS_NAME "nips2017"

/* Gets and checks the weights of a model, an ensemble or a defended victim. */
bool rap_fetch_models(const char *names, const rap_monitor *monitor, rap_error *error);

/* The same for every model of a sweep file. */
bool rap_fetch_sweep(const char *path, const rap_monitor *monitor, rap_error *error);

/* Completes the NIPS 2017 development set in `folder`. No file there is replaced. */
bool rap_fetch_nips(const char *folder, const rap_monitor *monitor, rap_error *error);
