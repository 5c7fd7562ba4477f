/* The JSON files that describe a model. */
#pragma once

#include "models/model.h"
#include "weights/json.h"

enum { RAP_LARGEST_CONFIG = 256 << 20, RAP_MAX_CONFIG_CLASSES = 1000000 };

/* Whether `list` is three numbers, and if so what they are. */
bool rap_read_triple(json_t *list, float values[3]);

/* The side of a square that is given as N or [N, N], or else 0. */
json_int_t rap_read_side(json_t *size);

/* A model with no weights yet, from timm's config.json. */
rap_model *rap_timm_model(const char *name, json_t *config, rap_error *error);

/* The same from the transformers library's config.json, still without its normalisation. */
rap_model *rap_transformers_model(const char *name, json_t *config, rap_error *error);

/* Folds the rescaling and normalisation of that library's image processor into mean and std. */
bool rap_transformers_preprocess(rap_model *model, json_t *processor, rap_error *error);

/* Gives that library's parameters timm's names. */
bool rap_transformers_rename(rap_weights *weights, rap_error *error);
