/* ImageNet's 1,000 classes under their other names. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { RAP_IMAGENET_CLASSES = 1000 };

/* Some ImageNet models have a class for the background too. */
static inline bool rap_is_imagenet_count(int classes)
{
    return classes == RAP_IMAGENET_CLASSES || classes == RAP_IMAGENET_CLASSES + 1;
}

/* Whether `text` looks like "n01440764". */
bool rap_is_wordnet_id(const char *text);

/* Each returns the class, or -1. */
int32_t rap_imagenet_of_wordnet(const char *id);
int32_t rap_imagenet_of_devkit(long number);

/* NULL if there is no such class. */
const char *rap_imagenet_name(int32_t class);
