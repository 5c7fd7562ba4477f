#include "host/base/filter.h"

#include "host/base/hash.h"

rap_filter_shape rap_filter_packed_shape(const rap_filter *filter)
{
    const int cell = filter->cell ? filter->cell : 1;
    const int inputs = filter->cell ? filter->cell_channels : filter->inputs;
    return (rap_filter_shape){.outputs = filter->reversed ? inputs : filter->outputs,
                              .height = (filter->height + cell - 1) / cell,
                              .width = (filter->width + cell - 1) / cell,
                              .inputs = filter->reversed ? filter->outputs : inputs};
}

size_t rap_filter_packed_count(const rap_filter *filter)
{
    const rap_filter_shape shape = rap_filter_packed_shape(filter);
    return (size_t)shape.outputs * shape.height * shape.width * shape.inputs;
}

/* Packs the tap (y, x) of the outputs from `first` to `last`. */
static void pack_tap(const rap_filter *filter, int first, int last, int y, int x, rap_type type,
                     void *packed)
{
    const rap_filter_shape shape = rap_filter_packed_shape(filter);
    const int cell = filter->cell ? filter->cell : 1;
    const size_t taps = (size_t)shape.height * shape.width, row = taps * shape.inputs;
    const size_t tap = (size_t)(y / cell) * shape.width + x / cell;
    const size_t channel = (size_t)(y % cell * cell + x % cell) * filter->inputs;
    const size_t per_output = filter->reversed ? 1 : row, per_input = filter->reversed ? row : 1;
    const size_t start = (filter->reversed ? taps - 1 - tap : tap) * shape.inputs;

    const size_t area = (size_t)filter->height * filter->width;
    const float *source = filter->weights + (size_t)y * filter->width + x;
    for (size_t i = 0; i < (size_t)filter->inputs; i++)
        for (size_t o = first; o < (size_t)last; o++)
            rap_put(packed, type, start + o * per_output + (channel + i) * per_input,
                    source[(o * filter->inputs + i) * area] *
                        (filter->scale ? filter->scale[o] : 1.0F));
}

void rap_filter_pack(const rap_filter *filter, rap_type type, void *packed)
{
    enum { BAND = 8 }; /* outputs at a time, so that a transposition stays in the cache */
    if (filter->cell)
        memset(packed, 0, rap_filter_packed_count(filter) * rap_type_size(type));
    for (int first = 0; first < filter->outputs; first += BAND) {
        const int last = first + BAND < filter->outputs ? first + BAND : filter->outputs;
        for (int y = 0; y < filter->height; y++)
            for (int x = 0; x < filter->width; x++)
                pack_tap(filter, first, last, y, x, type, packed);
    }
}

uint64_t rap_filter_key(const rap_filter *filter)
{
    const size_t vector = filter->outputs * sizeof(float);
    const uintptr_t recipe[] = {(uintptr_t)filter->weights, filter->cell, filter->cell_channels,
                                filter->reversed, filter->scale != NULL};
    uint64_t key = rap_hash(RAP_HASH_START, recipe, sizeof recipe);
    key = rap_hash(key, filter->scale, filter->scale ? vector : 0);
    return rap_hash(key, filter->bias, filter->bias ? vector : 0);
}
