#include "host/io/result.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host/base/text.h"
#include "host/io/h5.h"

#define DAMAGED "it is damaged, or is not a result of rap"
#define UNWRITTEN "HDF5 cannot write it"

enum { MOST_IMAGES = 100000000, LARGEST_SIDE = 16384, MOST_SNAPSHOTS = 1000 };

static const char *const version_names[] = {"adversarial", "clean", "snapshots"};
static const char *const distortion_names[] = {"linf", "l2", "ssim"};

static json_t *stops_of(const rap_result *r)
{
    return json_object_get(json_object_get(r->config, "settings"), "snapshots");
}

static bool create_snapshots(rap_result *r)
{
    const size_t count = json_array_size(stops_of(r));
    const hsize_t shape[] = {count, r->images.count, r->images.height, r->images.width, 3};
    int stops[MOST_SNAPSHOTS];
    for (size_t s = 0; s < rap_min(count, MOST_SNAPSHOTS); s++)
        stops[s] = (int)json_integer_value(json_array_get(stops_of(r), s));
    r->versions = RAP_SNAPSHOTS + (int)count;
    int64_t *dataset = &r->datasets[RAP_SNAPSHOTS];
    return !count ||
           (count <= MOST_SNAPSHOTS &&
            (*dataset = rap_h5_create(r->file, "snapshots", H5T_STD_U8LE, 5, shape)) >= 0 &&
            rap_h5_write_attribute(*dataset, "iterations", H5T_NATIVE_INT, count, stops));
}

static bool write_metadata(rap_result *r, const char *config)
{
    const rap_images *images = &r->images;
    const hsize_t shape[] = {images->count, images->height, images->width, 3};
    for (int v = RAP_ADVERSARIAL; v <= RAP_CLEAN; v++)
        if ((r->datasets[v] = rap_h5_create(r->file, version_names[v], H5T_STD_U8LE, 4, shape)) < 0)
            return false;
    return create_snapshots(r) &&
           rap_h5_write_attribute(r->file, "format_version", H5T_NATIVE_INT, 0,
                                  &(int){RAP_FORMAT_VERSION}) &&
           rap_h5_write_text(r->file, "config", config) &&
           rap_h5_write_texts(r->file, "id", images->count, images->ids) &&
           rap_h5_write_vector(r->file, "label", H5T_NATIVE_INT32, images->count, images->labels) &&
           (!images->targets || rap_h5_write_vector(r->file, "target", H5T_NATIVE_INT32,
                                                    images->count, images->targets)) &&
           H5Oclose(rap_h5_create(r->file, "victims", H5I_INVALID_HID, 0, NULL)) >= 0;
}

bool rap_result_create(rap_result *result, const char *path, const rap_images *images,
                       json_t *config, rap_error *error)
{
    RAP_H5_LOCK;
    *result = (rap_result){
        .path = path, .images = *images, .config = json_incref(config), .writable = true};
    char *text = rap_json_text(config, JSON_INDENT(2), error);
    if (!text)
        return false;
    result->file = rap_h5_open(path, RAP_H5_CREATE);
    const bool ok = result->file >= 0 && write_metadata(result, text);
    free(text);
    return ok || rap_h5_fail(path, UNWRITTEN, error);
}

static bool open_snapshots(rap_result *r, const hsize_t *images)
{
    const size_t count = json_array_size(stops_of(r));
    hsize_t shape[5];
    r->versions = RAP_SNAPSHOTS + (int)rap_min(count, MOST_SNAPSHOTS);
    if (!count)
        return true;
    r->datasets[RAP_SNAPSHOTS] = rap_h5_open_dataset(r->file, "snapshots", 5, shape);
    return r->datasets[RAP_SNAPSHOTS] >= 0 && shape[0] == count &&
           memcmp(shape + 1, images, 4 * sizeof *images) == 0;
}

static bool open_images(rap_result *r)
{
    hsize_t shapes[2][4];
    for (int v = RAP_ADVERSARIAL; v <= RAP_CLEAN; v++)
        if ((r->datasets[v] = rap_h5_open_dataset(r->file, version_names[v], 4, shapes[v])) < 0)
            return false;
    const hsize_t *shape = shapes[0];
    r->images = (rap_images){.count = shape[0], .height = (int)shape[1], .width = (int)shape[2]};
    return memcmp(shapes[0], shapes[1], sizeof shapes[0]) == 0 && shape[0] - 1 < MOST_IMAGES &&
           shape[1] - 1 < LARGEST_SIDE && shape[2] - 1 < LARGEST_SIDE && shape[3] == 3 &&
           open_snapshots(r, shape);
}

static json_t *read_json(rap_result *r, const char *attribute, rap_error *error)
{
    const char *text = rap_h5_read_text(r->file, attribute, &r->pool);
    json_t *value = text ? rap_json_parse(text, strlen(text), 0, error) : NULL;
    if (!value && (!text || error->status == RAP_INPUT))
        rap_h5_fail(r->path, DAMAGED, error);
    return value;
}

static bool read_metadata(rap_result *r, rap_error *error)
{
    if (!(r->config = read_json(r, "config", error)))
        return false;
    H5G_info_t victims;
    if (!open_images(r) || H5Gget_info_by_name(r->file, "victims", &victims, H5P_DEFAULT) < 0)
        return rap_h5_fail(r->path, DAMAGED, error);
    r->victim_count = victims.nlinks;
    const size_t count = r->images.count;
    const char **ids = (const char **)rap_pool_alloc(&r->pool, count, sizeof *ids, error);
    int32_t *classes = rap_pool_alloc(&r->pool, 2 * count, sizeof *classes, error);
    if (!ids || !classes)
        return false;
    const bool targeted = H5Lexists(r->file, "target", H5P_DEFAULT) > 0;
    r->images.ids = ids;
    r->images.labels = classes;
    r->images.targets = targeted ? classes + count : NULL;
    return (rap_h5_read_texts(r->file, "id", count, &r->pool, ids) &&
            rap_h5_read_vector(r->file, "label", H5T_NATIVE_INT32, count, classes) &&
            (!targeted ||
             rap_h5_read_vector(r->file, "target", H5T_NATIVE_INT32, count, classes + count))) ||
           rap_h5_fail(r->path, DAMAGED, error);
}

bool rap_result_open(rap_result *result, const char *path, bool update, rap_error *error)
{
    RAP_H5_LOCK;
    *result = (rap_result){.path = path,
                           .writable = update,
                           .file = rap_h5_open(path, update ? RAP_H5_UPDATE : RAP_H5_READ)};
    int version = 0;
    if (result->file < 0 ||
        !rap_h5_read_attribute(result->file, "format_version", H5T_NATIVE_INT, &version))
        return rap_h5_fail(path, DAMAGED, error);
    if (version < 1 || version > RAP_FORMAT_VERSION)
        return rap_fail(error, RAP_INPUT,
                        "%s has format version %d, and this rap reads versions 1 to %d", path,
                        version, RAP_FORMAT_VERSION);
    return read_metadata(result, error);
}

/* Writes `from` if it is given, and otherwise reads into `to`. */
static bool transfer(const rap_result *r, rap_version version, size_t first, size_t count,
                     const uint8_t *from, uint8_t *to)
{
    const int skip = version < RAP_SNAPSHOTS; /* the axis that only snapshots have */
    const hid_t dataset = r->datasets[skip ? version : RAP_SNAPSHOTS];
    const hsize_t start[] = {skip ? 0 : version - RAP_SNAPSHOTS, first, 0, 0, 0},
                  shape[] = {1, count, r->images.height, r->images.width, 3};
    const hid_t memory = H5Screate_simple(5 - skip, shape + skip, NULL);
    const hid_t stored = H5Dget_space(dataset);
    const bool ok =
        H5Sselect_hyperslab(stored, H5S_SELECT_SET, start + skip, NULL, shape + skip, NULL) >= 0 &&
        (from ? H5Dwrite(dataset, H5T_NATIVE_UINT8, memory, stored, H5P_DEFAULT, from)
              : H5Dread(dataset, H5T_NATIVE_UINT8, memory, stored, H5P_DEFAULT, to)) >= 0;
    H5Sclose(memory);
    H5Sclose(stored);
    return ok;
}

bool rap_result_write(rap_result *result, rap_version version, size_t first, size_t count,
                      const uint8_t *pixels, rap_error *error)
{
    RAP_H5_LOCK;
    return transfer(result, version, first, count, pixels, NULL) ||
           rap_h5_fail(result->path, UNWRITTEN, error);
}

bool rap_result_read(const rap_result *result, rap_version version, size_t first, size_t count,
                     uint8_t *pixels, rap_error *error)
{
    RAP_H5_LOCK;
    return transfer(result, version, first, count, NULL, pixels) ||
           rap_h5_fail(result->path, "its images are damaged", error);
}

bool rap_result_write_cost(rap_result *result, double seconds, const float *distortions,
                           rap_error *error)
{
    RAP_H5_LOCK;
    const size_t count = result->images.count;
    bool ok = rap_h5_write_attribute(result->file, "seconds", H5T_NATIVE_DOUBLE, 0, &seconds);
    for (size_t m = 0; ok && m < RAP_DISTORTIONS; m++)
        ok = rap_h5_write_vector(result->file, distortion_names[m], H5T_NATIVE_FLOAT, count,
                                 distortions + m * count);
    return ok || rap_h5_fail(result->path, UNWRITTEN, error);
}

bool rap_result_read_cost(const rap_result *result, double *seconds, float *distortions,
                          rap_error *error)
{
    RAP_H5_LOCK;
    const size_t count = result->images.count;
    bool ok = rap_h5_read_attribute(result->file, "seconds", H5T_NATIVE_DOUBLE, seconds);
    for (size_t m = 0; ok && m < RAP_DISTORTIONS; m++)
        ok = rap_h5_read_vector(result->file, distortion_names[m], H5T_NATIVE_FLOAT, count,
                                distortions + m * count);
    return ok || rap_h5_fail(result->path, DAMAGED, error);
}

bool rap_result_flatness(rap_result *result, json_t **curve, rap_error *error)
{
    RAP_H5_LOCK;
    *curve = NULL;
    return H5Aexists(result->file, "flatness") == 0 ||
           (*curve = read_json(result, "flatness", error));
}

bool rap_result_set_flatness(rap_result *result, json_t *curve, rap_error *error)
{
    RAP_H5_LOCK;
    char *text = rap_json_text(curve, JSON_COMPACT, error);
    if (!text)
        return false;
    const bool ok = rap_h5_write_text(result->file, "flatness", text);
    free(text);
    return ok || rap_h5_fail(result->path, UNWRITTEN, error);
}

size_t rap_result_victim_count(const rap_result *result)
{
    return result->victim_count;
}

/* A victim's datasets. */
static const char *const score_names[2][RAP_SNAPSHOTS + 1] = {
    {"prediction", "clean_prediction", "snapshot_prediction"},
    {"margin", "clean_margin", "snapshot_margin"}};

static bool transfer_scores(hid_t group, const rap_scores *scores, size_t count, bool write)
{
    const size_t rows = scores->versions - RAP_SNAPSHOTS;
    bool ok = true;
    for (int margins = 0; margins < 2; margins++)
        for (int v = 0; ok && v <= RAP_SNAPSHOTS; v++) {
            const char *name = score_names[margins][v];
            const hid_t type = margins ? H5T_NATIVE_FLOAT : H5T_NATIVE_INT32;
            void *values = margins ? (void *)(scores->margin + v * count)
                                   : (void *)(scores->prediction + v * count);
            if (v < RAP_SNAPSHOTS)
                ok = write ? rap_h5_write_vector(group, name, type, count, values)
                           : rap_h5_read_vector(group, name, type, count, values);
            else
                ok = write ? rap_h5_write_rows(group, name, type, rows, count, values)
                           : rap_h5_read_rows(group, name, type, rows, count, values);
        }
    return ok;
}

typedef struct {
    char text[48];
} group_name;

static group_name name_group(const char *parent, size_t index)
{
    group_name name;
    snprintf(name.text, sizeof name.text, "%s/%zu", parent, index);
    return name;
}

static hid_t open_victim(const rap_result *r, size_t index)
{
    const group_name name = name_group("victims", index);
    return H5Gopen2(r->file, name.text, H5P_DEFAULT);
}

bool rap_result_has_weights(json_t *config, const char *name, const char *sha256)
{
    json_t *surrogate = NULL;
    size_t i = 0;
    json_array_foreach (json_object_get(config, "surrogates"), i, surrogate) {
        const char *own_name = json_string_value(json_object_get(surrogate, "name")),
                   *own = json_string_value(json_object_get(surrogate, "sha256"));
        if (!own_name || !own)
            continue;
        if (*own ? strncmp(own, sha256, strlen(own)) == 0 : strcmp(own_name, name) == 0)
            return true;
    }
    return false;
}

static bool read_victim(const rap_result *r, hid_t group, rap_pool *pool, rap_scores *scores)
{
    char *name = rap_h5_read_text(group, "name", pool);
    *scores = (rap_scores){.name = name,
                           .sha256 = rap_h5_read_text(group, "sha256", pool),
                           .device = rap_h5_read_text(group, "device", pool),
                           .identity = ""};
    if (!name || !scores->sha256 || !scores->device)
        return false;
    if (!rap_is_utf8(name)) /* format 1 stored any name */
        rap_make_printable(name, '?');
    if (H5Aexists(group, "identity") == 0) {
        scores->white_box = rap_result_has_weights(r->config, name, scores->sha256);
        return true;
    }
    int white_box = 0, checked = 0;
    scores->identity = rap_h5_read_text(group, "identity", pool);
    const bool ok = rap_h5_read_attribute(group, "white_box", H5T_NATIVE_INT, &white_box) &&
                    rap_h5_read_attribute(group, "checked", H5T_NATIVE_INT, &checked);
    scores->checked = checked;
    scores->white_box = white_box;
    return ok && scores->identity;
}

bool rap_result_read_victim(const rap_result *result, size_t index, rap_pool *pool,
                            rap_scores *scores, rap_error *error)
{
    RAP_H5_LOCK;
    const hid_t group = open_victim(result, index);
    const bool ok = read_victim(result, group, pool, scores);
    H5Gclose(group);
    return ok || rap_h5_fail(result->path, "its scores are damaged", error);
}

bool rap_result_read_scores(const rap_result *result, size_t index, rap_pool *pool,
                            rap_scores *scores, rap_error *error)
{
    RAP_H5_LOCK;
    const size_t count = result->images.count;
    if (!rap_result_read_victim(result, index, pool, scores, error) ||
        !rap_scores_alloc(pool, count, result->versions, scores, error))
        return false;
    const hid_t group = open_victim(result, index);
    const bool ok = transfer_scores(group, scores, count, false);
    H5Gclose(group);
    return ok || rap_h5_fail(result->path, "its scores are damaged", error);
}

static bool supersede(const rap_result *r, const char *victim)
{
    H5G_info_t earlier;
    if (H5Lexists(r->file, "superseded", H5P_DEFAULT) == 0 &&
        H5Oclose(rap_h5_create(r->file, "superseded", H5I_INVALID_HID, 0, NULL)) < 0)
        return false;
    if (H5Gget_info_by_name(r->file, "superseded", &earlier, H5P_DEFAULT) < 0)
        return false;
    const group_name name = name_group("superseded", earlier.nlinks);
    return H5Lmove(r->file, victim, r->file, name.text, H5P_DEFAULT, H5P_DEFAULT) >= 0;
}

bool rap_result_write_scores(rap_result *result, size_t index, const rap_scores *scores,
                             rap_error *error)
{
    RAP_H5_LOCK;
    const group_name name = name_group("victims", index);
    if (index < result->victim_count && !supersede(result, name.text))
        return rap_h5_fail(result->path, UNWRITTEN, error);
    result->victim_count = rap_max(result->victim_count, index + 1);
    const hid_t group = rap_h5_create(result->file, name.text, H5I_INVALID_HID, 0, NULL);
    const bool ok =
        rap_h5_write_text(group, "name", scores->name) &&
        rap_h5_write_text(group, "identity", scores->identity) &&
        rap_h5_write_text(group, "sha256", scores->sha256) &&
        rap_h5_write_text(group, "device", scores->device) &&
        rap_h5_write_attribute(group, "white_box", H5T_NATIVE_INT, 0, &(int){scores->white_box}) &&
        rap_h5_write_attribute(group, "checked", H5T_NATIVE_INT, 0, &(int){scores->checked}) &&
        transfer_scores(group, scores, result->images.count, true);
    return (H5Oclose(group) >= 0 && ok) || rap_h5_fail(result->path, UNWRITTEN, error);
}

bool rap_result_close(rap_result *result, bool ok, rap_error *error)
{
    RAP_H5_LOCK;
    /* HDF5 1.14 crashes when it closes a file that a write has failed on, so such a file is left
     * open. It is a temporary one, which its owner unlinks. */
    bool closed =
        !result->writable || result->file <= 0 ||
        ((ok || error->status != RAP_SYSTEM) && H5Fflush(result->file, H5F_SCOPE_LOCAL) >= 0);
    for (int v = RAP_ADVERSARIAL; v <= RAP_SNAPSHOTS; v++)
        closed = closed && (result->datasets[v] <= 0 || H5Dclose(result->datasets[v]) >= 0);
    closed = closed && (result->file <= 0 || H5Fclose(result->file) >= 0);
    ok = ok && (closed || rap_h5_fail(result->path, UNWRITTEN, error));
    json_decref(result->config);
    rap_pool_free(&result->pool);
    *result = (rap_result){0};
    return ok;
}
