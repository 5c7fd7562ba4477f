#include "models/onnx/constants.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "host/base/files.h"
#include "models/onnx/external.h"
#include "weights/numbers.h"

struct onnx_external {
    const char *location, *data;
    size_t size;
    struct onnx_external *next;
};

static const char *external_field(const Onnx__Tensor *tensor, const char *key, const char *preset)
{
    for (size_t i = 0; i < tensor->n_external_data; i++) {
        const Onnx__Pair *pair = tensor->external_data[i];
        if (pair->key && pair->value && strcmp(pair->key, key) == 0)
            return pair->value;
    }
    return preset;
}

static const struct onnx_external *open_external(onnx_store *store, const char *location,
                                                 rap_error *error)
{
    struct onnx_external *file = store->files;
    while (file && strcmp(file->location, location) != 0)
        file = file->next;
    if (file)
        return file;
    rap_path real;
    if (!onnx_find_external(store->path, location, &real, error))
        return NULL;
    rap_digest both[2] = {store->digest};
    if (!(file = rap_pool_alloc(store->pool, 1, sizeof *file, error)) ||
        !(file->data =
              rap_file_read(store->pool, real.text, RAP_LARGEST_WEIGHT_FILE, &file->size, error)) ||
        !rap_digest_of(file->data, file->size, &both[1], error) ||
        !rap_digest_of(both, sizeof both, &store->digest, error))
        return NULL;
    file->location = location;
    file->next = store->files;
    return store->files = file;
}

static const char *find_bytes(onnx_store *store, const Onnx__Tensor *tensor, size_t size,
                              rap_error *error)
{
    const char *location = external_field(tensor, "location", NULL);
    if (!location && tensor->raw_data.len == size)
        return size ? (const char *)tensor->raw_data.data : "";
    if (!location) {
        rap_error_set(error, RAP_INPUT, "its size does not match its shape");
        return NULL;
    }
    const struct onnx_external *file = open_external(store, location, error);
    if (!file)
        return NULL;
    const size_t offset = strtoull(external_field(tensor, "offset", "0"), NULL, 10);
    if (offset <= file->size && size <= file->size - offset)
        return file->data + offset;
    rap_error_set(error, RAP_INPUT, "%s is truncated", location);
    return NULL;
}

/* int32_data holds the bits of each 16-bit float in a word of its own. */
static const char *narrow_to_halves(rap_pool *pool, const int32_t *words, size_t count,
                                    rap_error *error)
{
    uint16_t *halves = rap_pool_alloc(pool, count, sizeof *halves, error);
    for (size_t i = 0; halves && i < count; i++)
        halves[i] = (uint16_t)words[i];
    return (const char *)halves;
}

static double integer_at(const char *bytes, size_t i, size_t size, bool is_signed)
{
    int64_t wide = 0;
    int32_t narrow = 0;
    memcpy(size == 8 ? (void *)&wide : (void *)&narrow, bytes + i * size, size);
    return size == 8 ? (double)wide : (size == 1 && is_signed ? (int8_t)narrow : narrow);
}

/* Infinities are allowed, since masks and paddings use them. */
static bool has_nan(const float *values, size_t count)
{
    int found = 0;
    for (size_t i = 0; i < count; i++)
        found |= isnan(values[i]);
    return found;
}

bool onnx_read_tensor(onnx_store *store, const Onnx__Tensor *t, onnx_value *value, rap_error *error)
{
    static const struct {
        size_t size;
        rap_number_format format;
    } types[] = {[ONNX_FLOAT] = {4, RAP_NUMBER_F32},    [ONNX_UINT8] = {1, RAP_NUMBER_NONE},
                 [ONNX_INT8] = {1, RAP_NUMBER_NONE},    [ONNX_INT32] = {4, RAP_NUMBER_NONE},
                 [ONNX_INT64] = {8, RAP_NUMBER_NONE},   [ONNX_BOOL] = {1, RAP_NUMBER_NONE},
                 [ONNX_FLOAT16] = {2, RAP_NUMBER_F16},  [ONNX_DOUBLE] = {8, RAP_NUMBER_F64},
                 [ONNX_BFLOAT16] = {2, RAP_NUMBER_BF16}};
    if (t->n_dims > ONNX_MOST_RANK || (size_t)t->data_type >= RAP_COUNT(types) ||
        !types[t->data_type].size)
        return rap_fail(error, RAP_INPUT, "its type or number of axes is not supported");
    *value = (onnx_value){.shape.rank = (int)t->n_dims};
    for (size_t i = 0; i < t->n_dims; i++)
        value->shape.dims[i] = t->dims[i];
    const size_t count = (size_t)onnx_count(&value->shape);
    if (count == SIZE_MAX)
        return rap_fail(error, RAP_INPUT, "its shape is negative or too large");

    const rap_number_format format = types[t->data_type].format;
    size_t size = types[t->data_type].size;
    const char *bytes = NULL;
    if (count && t->n_float_data == count && t->data_type == ONNX_FLOAT)
        bytes = (const char *)t->float_data;
    else if (count && t->n_double_data == count && t->data_type == ONNX_DOUBLE)
        bytes = (const char *)t->double_data;
    else if (count && t->n_int64_data == count && t->data_type == ONNX_INT64)
        bytes = (const char *)t->int64_data;
    else if (count && t->n_int32_data == count && format == RAP_NUMBER_NONE && (size = 4))
        bytes = (const char *)t->int32_data;
    else if (count && t->n_int32_data == count && size == sizeof(uint16_t))
        bytes = narrow_to_halves(store->pool, t->int32_data, count, error);
    else
        bytes = find_bytes(store, t, count * size, error);
    if (!bytes)
        return false;

    if (format != RAP_NUMBER_NONE)
        return (value->floats = rap_numbers_as_floats(store->pool, bytes, count, format, error)) &&
               (!has_nan(value->floats, count) || rap_fail(error, RAP_INPUT, "it holds a NaN")) &&
               (value->transposed =
                    (const float **)rap_pool_alloc(store->pool, 1, sizeof(float *), error));
    double *integers = rap_pool_alloc(store->pool, count, sizeof *integers, error);
    for (size_t i = 0; integers && i < count; i++)
        integers[i] = integer_at(bytes, i, size, t->data_type == ONNX_INT8);
    return (value->integers = integers) != NULL;
}

bool onnx_read_attribute(onnx_store *store, const Onnx__Attribute *a, onnx_value *value,
                         rap_error *error)
{
    const bool floats = a->has_f || a->n_floats, list = !a->has_f && !a->has_i;
    int64_t count = list ? (int64_t)(a->n_floats + a->n_ints) : 1;
    const Onnx__Tensor plain = {.n_dims = list,
                                .dims = &count,
                                .data_type = floats ? ONNX_FLOAT : ONNX_INT64,
                                .n_float_data = list ? a->n_floats : (size_t)a->has_f,
                                .float_data = list ? a->floats : (float *)&a->f,
                                .n_int64_data = list ? a->n_ints : (size_t)a->has_i,
                                .int64_data = list ? a->ints : (int64_t *)&a->i};
    return onnx_read_tensor(store, a->t ? a->t : &plain, value, error);
}
