#include "host/io/arrays.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "host/base/files.h"
#include "weights/numbers.h"

enum { LONGEST_HEADER = 4096 };

struct rap_array {
    const char *path;
    size_t count, offset, size; /* images; where they start; bytes of one number */
    rap_number_format format;   /* none for bytes */
    bool channels_first;
    long height, width, channels;
};

bool rap_is_array_name(const char *name)
{
    return rap_has_extension(name, ".npy");
}

static bool read_at(const char *path, size_t offset, void *data, size_t size, size_t *got,
                    rap_error *error)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return rap_fail(error, RAP_INPUT, "%s: not a regular file", path);
    FILE *file = fopen(path, "rb");
    if (!file)
        return rap_fail_errno(error, path);
    *got = fseeko(file, (off_t)offset, SEEK_SET) == 0 ? fread(data, 1, size, file) : 0;
    fclose(file);
    return true;
}

static bool is_channels(long length)
{
    return length == 1 || length == 3;
}

/* (N, H, W) is grey, and is read as (N, H, W, 1). */
static bool parse_shape(const char *header, struct rap_array *array)
{
    long dims[4] = {0, 0, 0, 1};
    char *at = strstr(header, "'shape': (");
    if (!at)
        return false;
    at = strchr(at, '(');
    int rank = 0;
    for (; rank < 4 && *at == (rank ? ',' : '('); rank++) {
        dims[rank] = strtol(at + 1, &at, 10);
        if (dims[rank] < 1 || dims[rank] > (rank ? 65536 : INT32_MAX))
            return false;
    }
    /* One colour image without the axis N would pass for grey ones. */
    if (*at != ')' || rank < 3 || (rank == 3 && dims[2] == 3) ||
        is_channels(dims[1]) == is_channels(dims[3]))
        return false;
    array->count = dims[0];
    array->channels_first = is_channels(dims[1]);
    array->channels = dims[array->channels_first ? 1 : 3];
    array->height = dims[1 + array->channels_first];
    array->width = dims[2 + array->channels_first];
    return true;
}

static bool read_header(struct rap_array *array, rap_error *error)
{
    static const struct {
        const char *name;
        size_t size;
        rap_number_format format;
    } types[] = {{"'|u1'", 1, RAP_NUMBER_NONE},
                 {"'<f2'", 2, RAP_NUMBER_F16},
                 {"'<f4'", 4, RAP_NUMBER_F32},
                 {"'<f8'", 8, RAP_NUMBER_F64}};
    uint8_t start[LONGEST_HEADER + 1] = {0};
    size_t got = 0;
    if (!read_at(array->path, 0, start, LONGEST_HEADER, &got, error))
        return false;
    const size_t text = start[6] == 1 ? 10 : 12;
    array->offset = text + start[8] + ((size_t)start[9] << 8);
    if (memcmp(start, "\x93NUMPY", 6) != 0 || array->offset > got)
        return rap_fail(error, RAP_INPUT, "%s: not a .npy file", array->path);
    start[array->offset] = 0;
    const char *header = (const char *)start + text;
    for (size_t i = 0; i < RAP_COUNT(types); i++)
        if (strstr(header, types[i].name)) {
            array->size = types[i].size;
            array->format = types[i].format;
        }
    return (array->size && strstr(header, "'fortran_order': False") &&
            parse_shape(header, array)) ||
           rap_fail(error, RAP_INPUT,
                    "%s: not bytes or floats in C order, of the shape (N, C, H, W) or (N, H, W, C) "
                    "with 1 or 3 channels, or (N, H, W)",
                    array->path);
}

/* batch_2 comes before batch_10, whatever order the shell gave. */
static int by_number(const void *a, const void *b)
{
    return strverscmp(((const struct rap_array *)a)->path, ((const struct rap_array *)b)->path);
}

bool rap_arrays_open(rap_pool *pool, const char *const *paths, size_t path_count, double scale,
                     rap_arrays *arrays, rap_error *error)
{
    *arrays = (rap_arrays){rap_pool_alloc(pool, path_count, sizeof *arrays->files, error),
                           path_count, .scale = scale};
    if (!arrays->files)
        return false;
    for (size_t i = 0; i < path_count; i++) {
        struct rap_array *file = &arrays->files[i];
        file->path = paths[i];
        if (!read_header(file, error))
            return false;
        if (file->height != arrays->files[0].height || file->width != arrays->files[0].width)
            return rap_fail(error, RAP_INPUT, "the images of %s and %s differ in size", paths[0],
                            paths[i]);
        if (file->format != RAP_NUMBER_NONE && scale == 0)
            return rap_fail(error, RAP_INPUT,
                            "%s holds floats; say whether white is 1 or 255 with --scale",
                            paths[i]);
        arrays->count += file->count;
    }
    arrays->height = (int)arrays->files[0].height;
    arrays->width = (int)arrays->files[0].width;
    qsort(arrays->files, path_count, sizeof *arrays->files, by_number);
    return true;
}

static bool read_image(const struct rap_array *file, size_t index, double scale, rap_pool *pool,
                       uint8_t *pixels, rap_error *error)
{
    const size_t area = (size_t)file->height * file->width, channels = file->channels;
    const size_t size = channels * area * file->size;
    size_t got = 0;
    const uint8_t *bytes = rap_pool_alloc(pool, size, 1, error);
    if (!bytes ||
        !read_at(file->path, file->offset + index * size, (void *)bytes, size, &got, error))
        return false;
    if (got != size)
        return rap_fail(error, RAP_INPUT, "%s is truncated", file->path);
    const float *floats =
        file->size > 1 ? rap_numbers_as_floats(pool, bytes, channels * area, file->format, error)
                       : NULL;
    if (file->size > 1 && !floats)
        return false;
    bool fractions = false;
    double largest = 0;
    for (size_t i = 0; i < 3 * area; i++) {
        const size_t pixel = i / 3, c = channels == 3 ? i % 3 : 0;
        const size_t from = file->channels_first ? c * area + pixel : pixel * channels + c;
        const double exact = floats ? floats[from] * 255.0 / scale : bytes[from],
                     level = rint(exact);
        if (!(level >= 0 && level <= 255))
            return rap_fail(error, RAP_INPUT,
                            "%s: image %zu holds %g, which is not from 0 to --scale %g", file->path,
                            index, exact * scale / 255, scale);
        fractions = fractions || level != exact;
        largest = fmax(largest, exact);
        pixels[i] = (uint8_t)level;
    }
    return !fractions || largest > 1 ||
           rap_fail(error, RAP_INPUT, "%s: image %zu would be black; is --scale %g right?",
                    file->path, index, scale);
}

bool rap_arrays_read(const rap_arrays *arrays, size_t first, size_t count, uint8_t *pixels,
                     rap_error *error)
{
    const struct rap_array *file = arrays->files;
    bool ok = true;
    for (size_t i = 0, index = first; ok && i < count; i++, index++) {
        for (; index >= file->count; file++)
            index -= file->count;
        rap_pool pool = {0};
        ok = read_image(file, index, arrays->scale, &pool,
                        pixels + i * 3 * arrays->height * arrays->width, error);
        rap_pool_free(&pool);
    }
    return ok;
}
