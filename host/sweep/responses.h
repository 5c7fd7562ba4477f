/* Scores the label-detection responses that a user has saved from a vision service. */
#pragma once

#include <jansson.h>

#include "host/base/rap.h"

/* `path` is a folder with ID.json for each image, or one file with all responses in the images'
 * order. Adds them to the summary as a victim. */
bool rap_score_responses(json_t *summary, const rap_images *images, const char *path,
                         const char *synonyms, bool per_image, const rap_monitor *monitor,
                         rap_error *error);
