/* Downloads ahead of time, for nodes with no network. */
#pragma once

#include "host/base/error.h"

/* Gets and checks the weights of a model, an ensemble or a defended victim. */
bool rap_fetch_models(const char *names, const rap_monitor *monitor, rap_error *error);

/* The same for every model of a sweep file. */
bool rap_fetch_sweep(const char *path, const rap_monitor *monitor, rap_error *error);
