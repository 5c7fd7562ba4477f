/* How well a model's predictions on clean images agree with the labels, and whether that is chance.
 * docs/scoring.md states the rules. */
#pragma once

#include "host/io/labels.h"

enum { RAP_MOST_CHECKED = 200, RAP_FEWEST_TO_JUDGE = 20 };

/* Ways to read the labels: as they are, and as the usual mistakes would have meant them. */
typedef enum {
    RAP_AS_GIVEN,
    RAP_LESS_ONE,
    RAP_PLUS_ONE,
    RAP_TEXT_ORDER,
    RAP_READINGS
} rap_label_reading;

/* Set `classes`, and leave the rest zeroed. */
typedef struct {
    int classes;
    size_t count, right[RAP_READINGS];
    int32_t labels[RAP_MOST_CHECKED], predictions[RAP_MOST_CHECKED];
} rap_agreement;

/* `by_class` says that the entry's text_label is set. */
void rap_agreement_add(rap_agreement *agreement, const rap_entry *entry, bool by_class,
                       int32_t prediction);

/* The reading that the model agrees with far better than with the labels, or RAP_AS_GIVEN. */
rap_label_reading rap_better_reading(const rap_agreement *agreement);

/* The model clearly knows these labels, so more images are not needed. */
bool rap_agreement_is_clear(const rap_agreement *agreement);

/* On few images: the model does no better than chance, and far worse than any working one. */
bool rap_agreement_is_suspect(const rap_agreement *agreement);

/* The verdict when there are no more images. `confirmed` says that another model clearly knows the
 * labels, which lets fewer images condemn this one. */
bool rap_agreement_fails(const rap_agreement *agreement, bool confirmed);

/* The class that the model gives nine in ten images, which is -1 if it abstains. False if none. */
bool rap_constant_prediction(const rap_agreement *agreement, int32_t *class);
