/* A back end that computes nothing. It takes the steps that an H100 would get, and counts what they
 * would cost if each ran at the card's limits and nothing stayed in its cache. */
#pragma once

#include "host/base/backend.h"

typedef struct {
    double launches;              /* for a whole micro-batch */
    double bytes, flops, seconds; /* for the images that were run */
} rap_costs;

rap_backend *rap_ledger_open(rap_error *error);

/* Of all runs so far. */
rap_costs rap_ledger_costs(const rap_backend *backend);
