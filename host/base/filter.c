#include "host/base/filter.h"

#include "host/base/hash.h"

rap_filter_shape rap_filter_packed_shape(const rap_filter *filter)
{
    const int inputs =
        filter->flat ? filter->inputs * filter->height * filter->width : filter->inputs;
    return (rap_filter_shape){
        .outputs = filter->reversed ? inputs * filter->groups : filter->outputs,
        .height = filter->flat ? 1 : filter->height,
        .width = filter->flat ? 1 : filter->width,
        .inputs = filter->reversed ? filter->outputs / filter->groups : inputs};
}

size_t rap_filter_count(const rap_filter *filter)
{
    return (size_t)filter->outputs * filter->inputs * filter->height * filter->width;
}

/* Packs the outputs of one group from `first` up to `last`. */
static void pack_band(const rap_filter *f, size_t first, size_t last, rap_type type, void *packed)
{
    const size_t taps = (size_t)f->height * f->width, inputs = f->inputs,
                 members = f->outputs / f->groups;
    /* Where the packed weight moves with the output, the input and the tap. */
    size_t per_output = taps * inputs, per_input = 1, start = 0;
    ptrdiff_t per_tap = (ptrdiff_t)inputs;
    if (f->reversed) {
        per_output = 1;
        per_input = f->flat ? members : taps * members;
        per_tap = f->flat ? (ptrdiff_t)(inputs * members) : -(ptrdiff_t)members;
        start =
            first / members * (inputs * taps - 1) * members + (f->flat ? 0 : (taps - 1) * members);
    }
    for (size_t i = 0; i < inputs; i++)
        for (size_t tap = 0; tap < taps; tap++)
            for (size_t o = first; o < last; o++)
                rap_put(packed, type, start + o * per_output + i * per_input + tap * per_tap,
                        f->weights[(o * inputs + i) * taps + tap] *
                            (f->scale ? f->scale[o] : 1.0F) *
                            (f->input_scale ? f->input_scale[i] : 1.0F));
}

void rap_filter_pack(const rap_filter *filter, rap_type type, void *packed)
{
    enum { BAND = 8 }; /* outputs at a time, so that a transposition stays in the cache */
    const int members = filter->outputs / filter->groups;
    for (int end = members; end <= filter->outputs; end += members)
        for (int first = end - members; first < end; first += BAND)
            pack_band(filter, first, first + BAND < end ? first + BAND : end, type, packed);
}

uint64_t rap_filter_key(const rap_filter *filter)
{
    const size_t vector = filter->outputs * sizeof(float);
    const uintptr_t recipe[] = {
        (uintptr_t)filter->weights, filter->outputs,      filter->groups, filter->flat,
        filter->reversed,           filter->scale != NULL};
    uint64_t key = rap_hash(RAP_HASH_START, recipe, sizeof recipe);
    key = rap_hash(key, filter->scale, filter->scale ? vector : 0);
    key = rap_hash(key, filter->input_scale,
                   filter->input_scale ? filter->inputs * sizeof(float) : 0);
    return rap_hash(key, filter->bias, filter->bias ? vector : 0);
}
