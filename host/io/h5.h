/* The few HDF5 operations that results need. Each returns whether it worked; after a failure,
 * rap_h5_fail() says why. Whatever is written has a checksum, and whatever is read lies in the file
 * itself. */
#pragma once

#include <hdf5.h>

#include "host/base/memory.h"

/* Keeps other threads out of HDF5 until the enclosing block ends, since a site's build of it may
 * not be thread-safe. Blocks may nest. */
#define RAP_H5_LOCK __attribute__((cleanup(rap_h5_unlock), unused)) const int held = rap_h5_lock()
int rap_h5_lock(void);
void rap_h5_unlock(const int *held);

typedef enum { RAP_H5_READ, RAP_H5_UPDATE, RAP_H5_CREATE } rap_h5_mode;

/* Refuses a file that has a link to anything but its own objects. */
hid_t rap_h5_open(const char *path, rap_h5_mode mode);

/* Reports the first failure since rap_h5_open() or the last report. Always returns false. */
bool rap_h5_fail(const char *path, const char *otherwise, rap_error *error);

/* A group, or with rank > 0 a dataset. A chunk is one image (rank 4 or 5) or a piece of one row.
 * Close with H5Oclose. */
hid_t rap_h5_create(hid_t parent, const char *name, hid_t type, int rank, const hsize_t *shape);

/* Opens a dataset of this rank, and writes its shape. Close with H5Oclose. */
hid_t rap_h5_open_dataset(hid_t parent, const char *name, int rank, hsize_t *shape);

bool rap_h5_write_vector(hid_t parent, const char *name, hid_t type, size_t count,
                         const void *values);
bool rap_h5_read_vector(hid_t parent, const char *name, hid_t type, size_t count, void *values);
/* The same for `rows` vectors as one matrix. With none, there is no dataset. */
bool rap_h5_write_rows(hid_t parent, const char *name, hid_t type, size_t rows, size_t count,
                       const void *values);
bool rap_h5_read_rows(hid_t parent, const char *name, hid_t type, size_t rows, size_t count,
                      void *values);
bool rap_h5_write_texts(hid_t parent, const char *name, size_t count, const char *const *texts);
bool rap_h5_read_texts(hid_t parent, const char *name, size_t count, rap_pool *pool,
                       const char **texts);

/* A `count` of 0 means a scalar. */
bool rap_h5_write_attribute(hid_t object, const char *name, hid_t type, size_t count,
                            const void *values);
bool rap_h5_read_attribute(hid_t object, const char *name, hid_t type, void *value);

/* A text attribute, which replaces any of that name. HDF5 keeps such text in a heap that has no
 * checksum, so its CRC-32 goes beside it, in NAME_crc32. */
bool rap_h5_write_text(hid_t object, const char *name, const char *text);
char *rap_h5_read_text(hid_t object, const char *name, rap_pool *pool);
