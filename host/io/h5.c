#include "host/io/h5.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

enum { LONGEST_CHUNK = 1 << 16 }; /* in elements of a row */

static pthread_mutex_t library = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

/* The operating system's reason for the first failure, or 0. Later calls clear HDF5's own record.
 */
static _Thread_local int system_cause;
static _Thread_local const char *refusal; /* why we would not read something that HDF5 could */

#define REFERS_OUTSIDE "it refers to data outside itself, which no result of rap does"

int rap_h5_lock(void)
{
    return pthread_mutex_lock(&library);
}

void rap_h5_unlock(const int *held)
{
    (void)held;
    pthread_mutex_unlock(&library);
}

static herr_t find_errno(unsigned depth, const H5E_error2_t *frame, void *context)
{
    (void)depth, (void)context;
    const char *const marker = "errno = ", *at = frame->desc ? strstr(frame->desc, marker) : NULL;
    if (at && !system_cause)
        system_cause = (int)strtol(at + strlen(marker), NULL, 10);
    return 0;
}

static herr_t on_failure(hid_t stack, void *context)
{
    return H5Ewalk2(stack, H5E_WALK_UPWARD, find_errno, context);
}

static herr_t check_link(hid_t group, const char *name, const H5L_info_t *link, void *context)
{
    (void)group, (void)name, (void)context;
    if (link->type == H5L_TYPE_HARD)
        return 0;
    refusal = REFERS_OUTSIDE;
    return -1;
}

hid_t rap_h5_open(const char *path, rap_h5_mode mode)
{
    /* A file that a full disk kept from closing would crash the library's own clean-up at exit. */
    H5dont_atexit();
    H5Eset_auto2(H5E_DEFAULT, on_failure, NULL);
    system_cause = 0;
    refusal = NULL;
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)) {
        refusal = "not a regular file"; /* opening a named pipe would wait for ever */
        return H5I_INVALID_HID;
    }
    /* Finished files are never changed in place, so locks would only fail on cluster file systems.
     */
    const hid_t access = H5Pcreate(H5P_FILE_ACCESS), creation = H5Pcreate(H5P_FILE_CREATE);
    H5Pset_file_locking(access, false, true);
    /* From this format on, headers and the indices of chunks have checksums. */
    H5Pset_libver_bounds(access, H5F_LIBVER_V110, H5F_LIBVER_V110);
    H5Pset_obj_track_times(creation, false);
    const hid_t file =
        mode == RAP_H5_CREATE
            ? H5Fcreate(path, H5F_ACC_TRUNC, creation, access)
            : H5Fopen(path, mode == RAP_H5_READ ? H5F_ACC_RDONLY : H5F_ACC_RDWR, access);
    H5Pclose(access);
    H5Pclose(creation);
    if (file < 0 || H5Lvisit(file, H5_INDEX_NAME, H5_ITER_NATIVE, check_link, NULL) >= 0)
        return file;
    H5Fclose(file);
    return H5I_INVALID_HID;
}

bool rap_h5_fail(const char *path, const char *otherwise, rap_error *error)
{
    const char *cause = refusal ? refusal : otherwise;
    errno = system_cause;
    system_cause = 0;
    refusal = NULL;
    return errno ? rap_fail_errno(error, path) : rap_fail(error, RAP_INPUT, "%s: %s", path, cause);
}

hid_t rap_h5_create(hid_t parent, const char *name, hid_t type, int rank, const hsize_t *shape)
{
    const hid_t creation = H5Pcreate(rank ? H5P_DATASET_CREATE : H5P_GROUP_CREATE);
    const hid_t space = H5Screate_simple(rank, shape, NULL);
    H5Pset_obj_track_times(creation, false); /* the same result is then the same file */
    if (rank) {
        hsize_t chunk[] = {1, 1, 1, 1, 1};
        for (int axis = rank >= 4 ? rank - 3 : rank - 1; axis < rank; axis++)
            chunk[axis] = rap_min(shape[axis], LONGEST_CHUNK);
        H5Pset_chunk(creation, rank, chunk);
        H5Pset_fletcher32(creation);
    }
    const hid_t object =
        rank ? H5Dcreate2(parent, name, type, space, H5P_DEFAULT, creation, H5P_DEFAULT)
             : H5Gcreate2(parent, name, H5P_DEFAULT, creation, H5P_DEFAULT);
    H5Sclose(space);
    H5Pclose(creation);
    return object;
}

/* External storage and virtual datasets read other files, and an unknown filter loads a plug-in.
 * Those that h5repack adds are built in. */
static bool is_self_contained(hid_t dataset)
{
    const hid_t creation = H5Dget_create_plist(dataset);
    bool inside = H5Pget_layout(creation) != H5D_VIRTUAL && H5Pget_external_count(creation) == 0;
    for (int i = 0; inside && i < H5Pget_nfilters(creation); i++)
        inside = H5Pget_filter2(creation, i, NULL, NULL, NULL, 0, NULL, NULL) < H5Z_FILTER_RESERVED;
    if (!inside && creation >= 0)
        refusal = REFERS_OUTSIDE;
    H5Pclose(creation);
    return inside;
}

hid_t rap_h5_open_dataset(hid_t parent, const char *name, int rank, hsize_t *shape)
{
    const hid_t dataset = H5Dopen2(parent, name, H5P_DEFAULT);
    const hid_t space = is_self_contained(dataset) ? H5Dget_space(dataset) : H5I_INVALID_HID;
    const bool ok = H5Sget_simple_extent_ndims(space) == rank &&
                    H5Sget_simple_extent_dims(space, shape, NULL) == rank;
    H5Sclose(space);
    if (ok)
        return dataset;
    H5Dclose(dataset);
    return H5I_INVALID_HID;
}

static bool write_array(hid_t parent, const char *name, hid_t type, int rank, const hsize_t *shape,
                        const void *values)
{
    const hid_t dataset = rap_h5_create(parent, name, type, rank, shape);
    const bool ok = H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0;
    return H5Oclose(dataset) >= 0 && ok;
}

static bool read_array(hid_t parent, const char *name, hid_t type, int rank, const hsize_t *shape,
                       void *values)
{
    hsize_t stored[2];
    const hid_t dataset = rap_h5_open_dataset(parent, name, rank, stored);
    const bool ok = dataset >= 0 && memcmp(stored, shape, rank * sizeof *shape) == 0 &&
                    H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0;
    H5Dclose(dataset);
    return ok;
}

bool rap_h5_write_vector(hid_t parent, const char *name, hid_t type, size_t count,
                         const void *values)
{
    return write_array(parent, name, type, 1, (const hsize_t[]){count}, values);
}

bool rap_h5_read_vector(hid_t parent, const char *name, hid_t type, size_t count, void *values)
{
    return read_array(parent, name, type, 1, (const hsize_t[]){count}, values);
}

bool rap_h5_write_rows(hid_t parent, const char *name, hid_t type, size_t rows, size_t count,
                       const void *values)
{
    return !rows || write_array(parent, name, type, 2, (const hsize_t[]){rows, count}, values);
}

bool rap_h5_read_rows(hid_t parent, const char *name, hid_t type, size_t rows, size_t count,
                      void *values)
{
    return !rows || read_array(parent, name, type, 2, (const hsize_t[]){rows, count}, values);
}

static hid_t text_type(size_t width)
{
    const hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, width);
    H5Tset_cset(type, H5T_CSET_UTF8);
    return type;
}

static void *allocate(rap_pool *pool, size_t count, size_t size)
{
    rap_error ignored;
    void *memory = rap_pool_alloc(pool, count, size, &ignored);
    system_cause = memory ? system_cause : ENOMEM;
    return memory;
}

/* Moves a string that HDF5 allocated into the pool. */
static char *adopt(rap_pool *pool, const char *text)
{
    char *copy = text ? allocate(pool, strlen(text) + 1, 1) : NULL;
    if (copy)
        memcpy(copy, text, strlen(text) + 1);
    H5free_memory((void *)text);
    return copy;
}

/* At a fixed width, since a checksum cannot cover strings of variable length. */
bool rap_h5_write_texts(hid_t parent, const char *name, size_t count, const char *const *texts)
{
    size_t width = 1;
    for (size_t i = 0; i < count; i++)
        width = rap_max(width, strlen(texts[i]) + 1);
    rap_pool pool = {0};
    char *rows = allocate(&pool, count, width);
    for (size_t i = 0; rows && i < count; i++)
        memcpy(rows + i * width, texts[i], strlen(texts[i]));
    const hid_t type = text_type(width);
    const bool ok = rows && rap_h5_write_vector(parent, name, type, count, rows);
    H5Tclose(type);
    rap_pool_free(&pool);
    return ok;
}

/* As format 1 stored them. */
static bool read_variable_texts(hid_t parent, const char *name, size_t count, rap_pool *pool,
                                const char **texts)
{
    const hid_t type = text_type(H5T_VARIABLE);
    const bool read = rap_h5_read_vector(parent, name, type, count, (void *)texts);
    H5Tclose(type);
    bool ok = read;
    for (size_t i = 0; read && i < count; i++) {
        texts[i] = adopt(pool, texts[i]);
        ok = ok && texts[i];
    }
    return ok;
}

bool rap_h5_read_texts(hid_t parent, const char *name, size_t count, rap_pool *pool,
                       const char **texts)
{
    const hid_t dataset = H5Dopen2(parent, name, H5P_DEFAULT), stored = H5Dget_type(dataset);
    const bool variable = H5Tis_variable_str(stored) > 0;
    const size_t width = H5Tget_size(stored) + 1;
    H5Tclose(stored);
    H5Dclose(dataset);
    if (variable)
        return read_variable_texts(parent, name, count, pool, texts);
    char *rows = width <= PATH_MAX + 1 ? allocate(pool, count, width) : NULL;
    const hid_t type = text_type(width);
    const bool ok = rows && rap_h5_read_vector(parent, name, type, count, rows);
    H5Tclose(type);
    for (size_t i = 0; ok && i < count; i++)
        texts[i] = rows + i * width;
    return ok;
}

bool rap_h5_write_attribute(hid_t object, const char *name, hid_t type, size_t count,
                            const void *values)
{
    const hid_t space = H5Screate_simple(count > 0, (const hsize_t[]){count}, NULL);
    const hid_t attribute = H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    const bool ok = H5Awrite(attribute, type, values) >= 0;
    H5Sclose(space);
    return H5Aclose(attribute) >= 0 && ok;
}

bool rap_h5_read_attribute(hid_t object, const char *name, hid_t type, void *value)
{
    const hid_t attribute = H5Aopen(object, name, H5P_DEFAULT), space = H5Aget_space(attribute);
    const bool ok =
        H5Sget_simple_extent_npoints(space) == 1 && H5Aread(attribute, type, value) >= 0;
    H5Sclose(space);
    H5Aclose(attribute);
    return ok;
}

typedef struct {
    char text[64];
} attribute_name;

static attribute_name checksum_name(const char *name)
{
    attribute_name checksum;
    snprintf(checksum.text, sizeof checksum.text, "%s_crc32", name);
    return checksum;
}

static uint32_t checksum_of(const char *text)
{
    return (uint32_t)crc32_z(0, (const Bytef *)text, strlen(text));
}

static bool replace_attribute(hid_t object, const char *name, hid_t type, const void *value)
{
    return (H5Aexists(object, name) <= 0 || H5Adelete(object, name) >= 0) &&
           rap_h5_write_attribute(object, name, type, 0, value);
}

bool rap_h5_write_text(hid_t object, const char *name, const char *text)
{
    const hid_t type = text_type(H5T_VARIABLE);
    const attribute_name checksum = checksum_name(name);
    const bool ok =
        replace_attribute(object, name, type, (const void *)&text) &&
        replace_attribute(object, checksum.text, H5T_NATIVE_UINT32, &(uint32_t){checksum_of(text)});
    H5Tclose(type);
    return ok;
}

char *rap_h5_read_text(hid_t object, const char *name, rap_pool *pool)
{
    const hid_t type = text_type(H5T_VARIABLE);
    const char *stored = NULL;
    const bool read = rap_h5_read_attribute(object, name, type, (void *)&stored);
    H5Tclose(type);
    char *text = read ? adopt(pool, stored) : NULL;
    const attribute_name checksum = checksum_name(name);
    if (!text || H5Aexists(object, checksum.text) == 0) /* format 1 has none */
        return text;
    uint32_t expected = 0;
    const bool whole = rap_h5_read_attribute(object, checksum.text, H5T_NATIVE_UINT32, &expected) &&
                       expected == checksum_of(text);
    return whole ? text : NULL;
}
