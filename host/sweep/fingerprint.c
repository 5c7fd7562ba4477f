#include "host/sweep/fingerprint.h"

#include "host/attack/proof.h"

#define TOLERANCE                                                                                  \
    1e-4 /* relative; two fp32 implementations of one network differ by about 1e-6                 \
          */

bool rap_fingerprint_of(rap_classifier *classifier, rap_fingerprint *fingerprint, rap_error *error)
{
    const int height = classifier->image->h, width = classifier->image->w;
    const int classes = classifier->logits->c;
    rap_pool pool = {0};
    uint8_t *pixels = rap_pool_alloc(&pool, (size_t)height * width, 3, error);
    float *logits = rap_pool_alloc(&pool, classes, sizeof *logits, error);
    if (pixels)
        rap_synthetic_image(0, height, width, pixels);
    const bool ok = pixels && logits && rap_classifier_logits(classifier, 1, pixels, logits, error);
    *fingerprint = (rap_fingerprint){0};
    for (int c = 0; ok && c < classes; c++)
        fingerprint->values[c % RAP_FINGERPRINT_LENGTH] +=
            __builtin_parity(c / RAP_FINGERPRINT_LENGTH) ? -logits[c] : logits[c];
    rap_pool_free(&pool);
    return ok;
}

json_t *rap_fingerprint_json(const rap_fingerprint *fingerprint)
{
    json_t *list = json_array();
    for (size_t i = 0; i < RAP_FINGERPRINT_LENGTH; i++)
        if (json_array_append_new(list, json_real(fingerprint->values[i])) != 0) {
            json_decref(list);
            return NULL;
        }
    return list;
}

bool rap_fingerprint_matches(const rap_fingerprint *fingerprint, json_t *list)
{
    float other[RAP_FINGERPRINT_LENGTH];
    for (size_t i = 0; i < RAP_FINGERPRINT_LENGTH; i++)
        other[i] = (float)json_number_value(json_array_get(list, i));
    return json_array_size(list) == RAP_FINGERPRINT_LENGTH &&
           rap_relative_error(fingerprint->values, other, RAP_FINGERPRINT_LENGTH) <= TOLERANCE;
}
