/* A model's identity: a hash of everything that determines its function, and of nothing else. */
#pragma once

#include "models/model.h"

/* Sets `model->identity`, for a model that is complete. Its name, its path and the layout of its
 * weight file play no part. */
bool rap_model_identify(rap_model *model, rap_error *error);
