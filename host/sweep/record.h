/* The `config` attribute of a result: what was asked for, and what computed it. */
#pragma once

#include "host/attack/loop.h"
#include "host/io/dataset.h"
#include "models/ensemble.h"
#include "weights/digest.h"
#include "weights/json.h"

typedef struct {
    rap_digest images, partners; /* `partners` is empty unless a method mixes them in */
} rap_data_digests;

/* The settings, weights and data. Its "key" hashes those that decide the result. */
json_t *rap_record_new(const rap_config *config, const rap_ensemble *surrogates,
                       const rap_generator_hashes *generator, const rap_dataset *dataset,
                       const rap_data_digests *digests, rap_error *error);

/* The key that format 1 gave the same work, under which it can be continued. It is empty if format
 * 1 may have meant something else by that key. */
bool rap_record_format_1_key(json_t *record, rap_digest *key, rap_error *error);

/* An option's member of `values`. A number below its range was not set, and is null. */
json_t *rap_option_json(const rap_option *option, const void *values);

/* The SHA-256 of a value's canonical text. It fails if the value is NULL. */
bool rap_digest_json(const json_t *value, rap_digest *digest, rap_error *error);

/* Adds the precision, device and libraries of the engine that is about to compute. */
bool rap_record_engine(json_t *record, const rap_engine *engine, rap_error *error);

/* Notes in `record` any other device that computed the unit which `other` describes. */
bool rap_record_merge(json_t *record, json_t *other, rap_error *error);

/* Refuses stored work, at `path`, that has another key, and names the first difference. If
 * `*precision` is auto, it becomes the stored one. */
bool rap_record_match(json_t *stored, json_t *wanted, int *precision, const char *path,
                      rap_error *error);

/* Whether an entry of a record's "surrogates" describes this model. */
bool rap_record_has_model(json_t *surrogate, const rap_model *model);

/* The names in a record's "surrogates", joined by commas, in the pool. */
const char *rap_record_surrogates(json_t *surrogates, rap_pool *pool, rap_error *error);
