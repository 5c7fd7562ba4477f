/* Whose defaults apply. A user's setting beats the protocol's, which beats a method's own. */
#pragma once

#include "host/attack/settings.h"

/* Adds the methods that the protocol always runs. */
bool rap_protocol_amend_methods(const rap_config *config, uint64_t *chosen, rap_error *error);

/* Applies the methods' and the protocol's defaults, and its meaning of models' names. */
bool rap_protocol_apply(rap_config *config, rap_error *error);

/* The victims to score when none is named, or NULL. */
const char *rap_protocol_victims(const rap_config *config);
