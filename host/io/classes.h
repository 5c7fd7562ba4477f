/* Turns the names of classes, which are folders' names or WordNet ids, into a model's indices. */
#pragma once

#include "host/io/labels.h"

typedef struct {
    int classes;     /* of the models, or 0 if there are none */
    bool text_order; /* every name gets its rank, as in ImageFolder */
    bool unchecked;  /* there are no clean images, on which wrong labels would show */
} rap_class_rule;

/* Sets the label or target of each entry that has a name for it. `*ranked` tells whether names got
 * their ranks, which depend on the other names. */
bool rap_classes_number(rap_entry *entries, size_t count, rap_class_rule rule, bool *ranked,
                        rap_error *error);
