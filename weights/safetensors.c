#include "weights/safetensors.h"

#include <stdlib.h>
#include <string.h>

#include "weights/json.h"
#include "weights/numbers.h"

enum { LONGEST_HEADER = 100000000 };

typedef struct {
    size_t begin, end;
} byte_range;

typedef struct {
    const char *data; /* after the header */
    size_t size;
    rap_pool *pool;
    rap_parameter *parameters;
    size_t parameter_count;
    byte_range *ranges;
    size_t range_count;
} reader;

typedef struct {
    const char *name;
    size_t size;
    rap_number_format format;
} element_type;

static const element_type *find_type(const char *name)
{
    static const element_type types[] = {
        {"F32", 4, RAP_NUMBER_F32},  {"F16", 2, RAP_NUMBER_F16},  {"BF16", 2, RAP_NUMBER_BF16},
        {"F64", 8, RAP_NUMBER_F64},  {"I64", 8, RAP_NUMBER_NONE}, {"I32", 4, RAP_NUMBER_NONE},
        {"I16", 2, RAP_NUMBER_NONE}, {"I8", 1, RAP_NUMBER_NONE},  {"U8", 1, RAP_NUMBER_NONE},
        {"BOOL", 1, RAP_NUMBER_NONE}};
    for (size_t i = 0; i < RAP_COUNT(types); i++)
        if (strcmp(types[i].name, name) == 0)
            return &types[i];
    return NULL;
}

/* Returns whether the shape is a list of sizes whose product, times `bytes`, fits. */
static bool read_shape(const json_t *shape, rap_parameter *parameter, size_t *bytes)
{
    parameter->rank = (int)json_array_size(shape);
    for (int i = 0; i < parameter->rank; i++) {
        const json_t *size = json_array_get(shape, i);
        if (!json_is_integer(size) || json_integer_value(size) < 0 ||
            json_integer_value(size) > INT32_MAX ||
            __builtin_mul_overflow(*bytes, json_integer_value(size), bytes))
            return false;
        if (i < 4)
            parameter->shape[i] = json_integer_value(size);
    }
    return json_is_array(shape);
}

static bool read_tensor(reader *r, const char *name, json_t *entry, rap_error *error)
{
    const char *type_name = NULL;
    json_t *shape = NULL;
    json_int_t begin = 0, end = 0;
    if (json_unpack(entry, "{s:s, s:o, s:[II!]}", "dtype", &type_name, "shape", &shape,
                    "data_offsets", &begin, &end) != 0 ||
        begin < 0 || end < begin)
        return rap_fail(error, RAP_INPUT, "the header's entry for '%s' is malformed", name);
    const element_type *type = find_type(type_name);
    if (!type)
        return rap_fail(error, RAP_INPUT, "tensor '%s' has the unsupported type %s", name,
                        type_name);
    rap_parameter parameter = {0};
    size_t bytes = type->size;
    if (!read_shape(shape, &parameter, &bytes) || bytes != (size_t)(end - begin))
        return rap_fail(error, RAP_INPUT, "the shape of '%s' does not match its size", name);
    if ((size_t)end > r->size)
        return rap_fail(error, RAP_INPUT, "the file is truncated: tensor '%s' lies past its end",
                        name);

    r->ranges[r->range_count++] = (byte_range){(size_t)begin, (size_t)end};
    if (type->format == RAP_NUMBER_NONE || bytes == 0)
        return true;
    /* Converted only after the ranges are known not to overlap, which bounds the memory. */
    if (!r->parameters)
        return true;
    parameter.name = rap_pool_printf(r->pool, error, "%s", name);
    parameter.values =
        rap_numbers_as_floats(r->pool, r->data + begin, bytes / type->size, type->format, error);
    r->parameters[r->parameter_count++] = parameter;
    return parameter.name && parameter.values;
}

static bool read_tensors(reader *r, json_t *header, rap_error *error)
{
    const char *name = NULL;
    json_t *entry = NULL;
    r->range_count = 0;
    json_object_foreach (header, name, entry)
        if (strcmp(name, "__metadata__") != 0 && !read_tensor(r, name, entry, error))
            return false;
    return true;
}

static int by_position(const void *a, const void *b)
{
    const byte_range *x = a, *y = b;
    if (x->begin != y->begin)
        return x->begin < y->begin ? -1 : 1;
    return (x->end > y->end) - (x->end < y->end);
}

static bool check_coverage(reader *r, rap_error *error)
{
    qsort(r->ranges, r->range_count, sizeof *r->ranges, by_position);
    size_t covered = 0;
    for (size_t i = 0; i < r->range_count; i++) {
        if (r->ranges[i].begin != covered)
            return rap_fail(error, RAP_INPUT, "its tensors overlap or leave a gap");
        covered = r->ranges[i].end;
    }
    return covered == r->size || rap_fail(error, RAP_INPUT, "it has bytes after its last tensor");
}

bool rap_safetensors_parse(const char *data, size_t size, rap_weights *weights, rap_error *error)
{
    uint64_t length = 0;
    if (size <= sizeof length || data[sizeof length] != '{')
        return rap_fail(error, RAP_INPUT, "not a safetensors file");
    memcpy(&length, data, sizeof length);
    if (length > LONGEST_HEADER || length > size - sizeof length)
        return rap_fail(error, RAP_INPUT, "the file is truncated or its header's length is wrong");

    json_t *header = rap_json_parse(data + sizeof length, length, JSON_REJECT_DUPLICATES, error);
    if (!header)
        return error->status == RAP_INPUT && rap_fail_in(error, "its header is not valid JSON");
    const size_t count = json_object_size(header);
    reader r = {.data = data + sizeof length + length,
                .size = size - sizeof length - length,
                .pool = &weights->pool,
                .ranges = rap_pool_alloc(&weights->pool, count, sizeof *r.ranges, error)};
    const bool ok = r.ranges && read_tensors(&r, header, error) && check_coverage(&r, error) &&
                    (r.parameters = rap_pool_alloc(r.pool, count, sizeof *r.parameters, error)) &&
                    read_tensors(&r, header, error) &&
                    rap_weights_index(weights, r.parameters, r.parameter_count, error);
    json_decref(header);
    return ok;
}
