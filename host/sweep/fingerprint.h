/* A model's answer to one fixed image. Identities differ between a built-in network and its ONNX
 * export, whose batch norms are folded, but their fingerprints agree. It serves only to recognise
 * a white-box victim, and never to reuse a result. */
#pragma once

#include <jansson.h>

#include "host/attack/classifier.h"

enum { RAP_FINGERPRINT_LENGTH = 16 };

typedef struct {
    float values[RAP_FINGERPRINT_LENGTH]; /* sums of the logits, with fixed signs */
} rap_fingerprint;

bool rap_fingerprint_of(rap_classifier *classifier, rap_fingerprint *fingerprint, rap_error *error);

/* A list of numbers, or NULL if memory runs out. */
json_t *rap_fingerprint_json(const rap_fingerprint *fingerprint);

/* Whether it is that list, but for fp32's rounding. */
bool rap_fingerprint_matches(const rap_fingerprint *fingerprint, json_t *list);
