/* The JSON files that describe a model. */
#pragma once

#include "models/model.h"
#include "weights/json.h"

enum { RAP_LARGEST_CONFIG = 256 << 20 };

/* Whether `list` is three numbers, and if so what they are. */
bool rap_read_triple(json_t *list, float values[3]);

/* A model with no weights yet, from timm's config.json. */
rap_model *rap_timm_model(const char *name, json_t *config, rap_error *error);

/* The same from the transformers library's config.json and preprocessor_config.json. */
rap_model *rap_transformers_model(const char *name, json_t *config, json_t *preprocessor,
                                  rap_error *error);

/* Gives that library's parameters timm's names. */
bool rap_transformers_rename(rap_weights *weights, rap_error *error);
