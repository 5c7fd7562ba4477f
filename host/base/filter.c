#include "host/base/filter.h"

#include "host/base/hash.h"

rap_filter_shape rap_filter_packed_shape(const rap_filter *filter)
{
    return (rap_filter_shape){.outputs = filter->reversed ? filter->inputs : filter->outputs,
                              .height = filter->height,
                              .width = filter->width,
                              .inputs = filter->reversed ? filter->outputs : filter->inputs};
}

size_t rap_filter_count(const rap_filter *filter)
{
    return (size_t)filter->outputs * filter->inputs * filter->height * filter->width;
}

/* Packs one tap of the outputs from `first` to `last`. */
static void pack_tap(const rap_filter *filter, size_t first, size_t last, size_t tap, rap_type type,
                     void *packed)
{
    const size_t taps = (size_t)filter->height * filter->width,
                 inputs = rap_filter_packed_shape(filter).inputs;
    const size_t per_output = filter->reversed ? 1 : taps * inputs,
                 per_input = filter->reversed ? taps * inputs : 1;
    const size_t start = (filter->reversed ? taps - 1 - tap : tap) * inputs;
    for (size_t i = 0; i < (size_t)filter->inputs; i++)
        for (size_t o = first; o < last; o++)
            rap_put(packed, type, start + o * per_output + i * per_input,
                    filter->weights[(o * filter->inputs + i) * taps + tap] *
                        (filter->scale ? filter->scale[o] : 1.0F));
}

void rap_filter_pack(const rap_filter *filter, rap_type type, void *packed)
{
    enum { BAND = 8 }; /* outputs at a time, so that a transposition stays in the cache */
    for (int first = 0; first < filter->outputs; first += BAND)
        for (int tap = 0; tap < filter->height * filter->width; tap++)
            pack_tap(filter, first, first + BAND < filter->outputs ? first + BAND : filter->outputs,
                     tap, type, packed);
}

uint64_t rap_filter_key(const rap_filter *filter)
{
    const size_t vector = filter->outputs * sizeof(float);
    const uintptr_t recipe[] = {(uintptr_t)filter->weights, filter->reversed,
                                filter->scale != NULL};
    uint64_t key = rap_hash(RAP_HASH_START, recipe, sizeof recipe);
    key = rap_hash(key, filter->scale, filter->scale ? vector : 0);
    return rap_hash(key, filter->bias, filter->bias ? vector : 0);
}
