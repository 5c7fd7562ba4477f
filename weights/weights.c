#include "weights/weights.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "host/base/hash.h"
#include "kernels/random.h"

enum { MOST_RANDOM = 4096 };

static int by_name(const void *a, const void *b)
{
    return strcmp(((const rap_weight *)a)->parameter.name, ((const rap_weight *)b)->parameter.name);
}

static size_t element_count(const int64_t shape[4])
{
    return (size_t)(shape[0] * shape[1] * shape[2] * shape[3]);
}

static bool all_finite(const float *values, size_t count)
{
    float zero = 0.0F;
#pragma omp simd reduction(+ : zero)
    for (size_t i = 0; i < count; i++)
        zero += 0.0F * values[i];
    return zero == 0.0F;
}

bool rap_weights_index(rap_weights *weights, const rap_parameter *parameters, size_t count,
                       rap_error *error)
{
    weights->entries = rap_pool_alloc(&weights->pool, count, sizeof *weights->entries, error);
    if (!weights->entries)
        return false;
    for (size_t i = 0; i < count; i++) {
        rap_parameter p = parameters[i];
        if (p.rank < 0 || p.rank > 4)
            return rap_fail(error, RAP_INPUT, "tensor '%s' has %d dimensions", p.name, p.rank);
        for (; p.rank < 4; p.rank++)
            p.shape[p.rank] = 1;
        if (!all_finite(p.values, element_count(p.shape)))
            return rap_fail(error, RAP_INPUT, "tensor '%s' holds a NaN or an infinity", p.name);
        weights->entries[i] = (rap_weight){p, strstr(p.name, "num_batches_tracked") != NULL};
    }
    weights->count = count;
    rap_weights_sort(weights);
    return true;
}

void rap_weights_sort(rap_weights *weights)
{
    qsort(weights->entries, weights->count, sizeof *weights->entries, by_name);
}

bool rap_weights_random(rap_weights *weights, rap_error *error)
{
    weights->random = true;
    weights->entries = rap_pool_alloc(&weights->pool, MOST_RANDOM, sizeof *weights->entries, error);
    return weights->entries != NULL;
}

static rap_weight *find(const rap_weights *weights, const char *name)
{
    const rap_weight key = {.parameter.name = name};
    if (!weights->random)
        return bsearch(&key, weights->entries, weights->count, sizeof key, by_name);
    for (size_t i = 0; i < weights->count; i++)
        if (by_name(&key, &weights->entries[i]) == 0)
            return &weights->entries[i];
    return NULL;
}

/* Ranges that keep the activations of a deep network near 1. */
static void fill_random(const char *name, const int64_t shape[4], float *values)
{
    const int64_t fan_in = shape[1] * shape[2] * shape[3];
    const char *kind = strrchr(name, '.');
    float centre = 0.0F, radius = fan_in > 1 ? sqrtf(6.0F / (float)fan_in) : 0.2F;
    if (fan_in == 1 && kind && strcmp(kind, ".weight") == 0)
        centre = 0.7F;
    if (!kind) /* a transformer's class token and positions */
        radius = 0.2F;
    if (kind && strcmp(kind, ".running_var") == 0)
        centre = 1.0F;
    uint32_t key[2];
    rap_random_key(0, rap_hash_text(name), key);
    rap_random random = {{0}};
    for (size_t i = 0, count = element_count(shape); i < count; i++) {
        if (i % 4 == 0)
            random = rap_draw(key, RAP_STREAM_SYNTHETIC, 0, 0, (uint32_t)(i / 4));
        values[i] = centre + radius * (2.0F * rap_uniform(random.word[i % 4]) - 1.0F);
    }
}

static rap_weight *make_up(rap_weights *weights, const char *name, const int64_t shape[4],
                           rap_error *error)
{
    if (weights->count == MOST_RANDOM) {
        rap_error_set(error, RAP_INPUT, "too many tensors for random weights");
        return NULL;
    }
    float *values = rap_pool_alloc(&weights->pool, element_count(shape), sizeof *values, error);
    if (!values || !(name = rap_pool_printf(&weights->pool, error, "%s", name)))
        return NULL;
    fill_random(name, shape, values);
    rap_weight *entry = &weights->entries[weights->count++];
    entry->parameter = (rap_parameter){name, values, 4, {shape[0], shape[1], shape[2], shape[3]}};
    return entry;
}

bool rap_weights_has(const rap_weights *weights, const char *name)
{
    return find(weights, name) != NULL;
}

typedef struct {
    char text[96];
} shape_text;

static shape_text format_shape(const int64_t shape[4])
{
    shape_text out = {""};
    int rank = 4;
    while (rank > 1 && shape[rank - 1] == 1)
        rank--;
    for (int i = 0, used = 0; i < rank; i++)
        used += snprintf(out.text + used, sizeof out.text - used, "%s%ld", i ? "x" : "",
                         (long)shape[i]);
    return out;
}

const float *rap_weights_get(rap_weights *weights, const char *name, const int64_t shape[4],
                             rap_error *error)
{
    rap_weight *entry = find(weights, name);
    if (!entry && weights->random)
        entry = make_up(weights, name, shape, error);
    else if (!entry)
        rap_error_set(error, RAP_INPUT, "the weights have no tensor '%s'", name);
    if (!entry)
        return NULL;
    if (memcmp(entry->parameter.shape, shape, sizeof entry->parameter.shape) != 0) {
        rap_error_set(error, RAP_INPUT, "tensor '%s' is %s, not %s", name,
                      format_shape(entry->parameter.shape).text, format_shape(shape).text);
        return NULL;
    }
    entry->used = true;
    return entry->parameter.values;
}

const char *rap_weights_unused(const rap_weights *weights, const char *ignored)
{
    for (size_t i = 0; i < weights->count; i++) {
        const char *name = weights->entries[i].parameter.name;
        if (!weights->entries[i].used && (!ignored || strncmp(name, ignored, strlen(ignored)) != 0))
            return name;
    }
    return NULL;
}
