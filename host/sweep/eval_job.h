/* The part of rap eval that rap attack ends with. */
#pragma once

#include "host/attack/settings.h"
#include "host/sweep/scoring.h"

/* The summary of an open result, for json_decref(). It covers the victims of `scoring` and the
 * responses of `config`; with neither, every victim that the result holds. */
json_t *rap_evaluate_result(const rap_result *result, const rap_scoring *scoring,
                            const rap_config *config, bool per_image, rap_error *error);
