#include "host/io/h5.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* The operating system's reason for the first failure, or 0. Later calls clear HDF5's own record.
 */
static _Thread_local int system_cause;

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

hid_t rap_h5_open(const char *path, rap_h5_mode mode)
{
    /* A file that a full disk kept from closing would crash the library's own clean-up at exit. */
    H5dont_atexit();
    H5Eset_auto2(H5E_DEFAULT, on_failure, NULL);
    /* Finished files are never changed in place, so locks would only fail on cluster file systems.
     */
    const hid_t access = H5Pcreate(H5P_FILE_ACCESS), creation = H5Pcreate(H5P_FILE_CREATE);
    H5Pset_file_locking(access, false, true);
    H5Pset_obj_track_times(creation, false);
    system_cause = 0;
    const hid_t file =
        mode == RAP_H5_CREATE
            ? H5Fcreate(path, H5F_ACC_TRUNC, creation, access)
            : H5Fopen(path, mode == RAP_H5_READ ? H5F_ACC_RDONLY : H5F_ACC_RDWR, access);
    H5Pclose(access);
    H5Pclose(creation);
    return file;
}

bool rap_h5_fail(const char *path, const char *otherwise, rap_error *error)
{
    errno = system_cause;
    system_cause = 0;
    return errno ? rap_fail_errno(error, path)
                 : rap_fail(error, RAP_INPUT, "%s: %s", path, otherwise);
}

hid_t rap_h5_create(hid_t parent, const char *name, hid_t type, int rank, const hsize_t *shape)
{
    const hid_t creation = H5Pcreate(rank ? H5P_DATASET_CREATE : H5P_GROUP_CREATE);
    const hid_t space = H5Screate_simple(rank, shape, NULL);
    H5Pset_obj_track_times(creation, false); /* the same result is then the same file */
    if (rank >= 4) {
        const hsize_t chunk[] = {1, 1, shape[rank - 3], shape[rank - 2], shape[rank - 1]};
        H5Pset_chunk(creation, rank, chunk + 5 - rank);
        H5Pset_fletcher32(creation);
    }
    const hid_t object =
        rank ? H5Dcreate2(parent, name, type, space, H5P_DEFAULT, creation, H5P_DEFAULT)
             : H5Gcreate2(parent, name, H5P_DEFAULT, creation, H5P_DEFAULT);
    H5Sclose(space);
    H5Pclose(creation);
    return object;
}

bool rap_h5_shape(hid_t parent, const char *name, int rank, hsize_t *shape)
{
    const hid_t dataset = H5Dopen2(parent, name, H5P_DEFAULT), space = H5Dget_space(dataset);
    const bool ok = H5Sget_simple_extent_ndims(space) == rank &&
                    H5Sget_simple_extent_dims(space, shape, NULL) == rank;
    H5Sclose(space);
    H5Dclose(dataset);
    return ok;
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
    if (!rap_h5_shape(parent, name, rank, stored) ||
        memcmp(stored, shape, rank * sizeof *shape) != 0)
        return false;
    const hid_t dataset = H5Dopen2(parent, name, H5P_DEFAULT);
    const bool ok = H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0;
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

static hid_t text_type(void)
{
    const hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, H5T_VARIABLE);
    H5Tset_cset(type, H5T_CSET_UTF8);
    return type;
}

/* Moves a string that HDF5 allocated into the pool. */
static const char *adopt(rap_pool *pool, const char *text)
{
    rap_error ignored;
    const char *copy = text ? rap_pool_printf(pool, &ignored, "%s", text) : NULL;
    if (text && !copy)
        system_cause = ENOMEM;
    H5free_memory((void *)text);
    return copy;
}

bool rap_h5_write_texts(hid_t parent, const char *name, size_t count, const char *const *texts)
{
    const hid_t type = text_type();
    const bool ok = rap_h5_write_vector(parent, name, type, count, (const void *)texts);
    H5Tclose(type);
    return ok;
}

bool rap_h5_read_texts(hid_t parent, const char *name, size_t count, rap_pool *pool,
                       const char **texts)
{
    const hid_t type = text_type();
    const bool read = rap_h5_read_vector(parent, name, type, count, (void *)texts);
    H5Tclose(type);
    bool ok = read;
    for (size_t i = 0; read && i < count; i++) {
        texts[i] = adopt(pool, texts[i]);
        ok = ok && texts[i];
    }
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

bool rap_h5_write_text(hid_t object, const char *name, const char *text)
{
    const hid_t type = text_type();
    const bool ok = rap_h5_write_attribute(object, name, type, 0, (const void *)&text);
    H5Tclose(type);
    return ok;
}

const char *rap_h5_read_text(hid_t object, const char *name, rap_pool *pool)
{
    const hid_t type = text_type();
    const char *text = NULL;
    const bool ok = rap_h5_read_attribute(object, name, type, (void *)&text);
    H5Tclose(type);
    return ok ? adopt(pool, text) : NULL;
}
