/* The HDF5 result file, which docs/result-file.md describes. */
#pragma once

#include "host/base/memory.h"
#include "weights/json.h"

enum { RAP_FORMAT_VERSION = 1 };

/* Of an image. Snapshot s, from 0, is RAP_SNAPSHOTS + s. */
typedef int rap_version;
enum { RAP_ADVERSARIAL, RAP_CLEAN, RAP_SNAPSHOTS };

/* The measures of how far an adversarial image is from its clean one. */
enum { RAP_LINF, RAP_L2, RAP_SSIM, RAP_DISTORTIONS };

/* Ready for rap_result_close() when zeroed. */
typedef struct {
    rap_pool pool;
    const char *path;
    rap_images images; /* without pixels; `targets` is NULL unless targeted */
    json_t *config;
    bool writable;
    int versions;
    int64_t file,
        datasets[RAP_SNAPSHOTS + 1]; /* HDF5's identifiers; the datasets are by rap_version */
} rap_result;

/* One victim's verdicts on each image. */
typedef struct {
    const char *name, *sha256, *device;
    const char *identity; /* of the model with its defences; empty in scores of format 1 */
    bool white_box;       /* the model behind the defences is one of the surrogates */
    int versions;
    int32_t *prediction; /* [version][image] */
    float *margin;       /* the same; NULL for a vision service */
} rap_scores;

/* Writes everything but the pixels. `images` must outlive the result. */
bool rap_result_create(rap_result *result, const char *path, const rap_images *images,
                       json_t *config, rap_error *error);

bool rap_result_open(rap_result *result, const char *path, bool update, rap_error *error);

bool rap_result_write(rap_result *result, rap_version version, size_t first, size_t count,
                      const uint8_t *pixels, rap_error *error);
bool rap_result_read(const rap_result *result, rap_version version, size_t first, size_t count,
                     uint8_t *pixels, rap_error *error);

/* What the attack took: its seconds, and [measure][image] distortions. */
bool rap_result_write_cost(rap_result *result, double seconds, const float *distortions,
                           rap_error *error);
bool rap_result_read_cost(const rap_result *result, double *seconds, float *distortions,
                          rap_error *error);

/* Sets the result's flatness curve, for json_decref(), or NULL if it has none. */
bool rap_result_flatness(rap_result *result, json_t **curve, rap_error *error);
bool rap_result_set_flatness(rap_result *result, json_t *curve, rap_error *error);

size_t rap_result_victim_count(const rap_result *result);
bool rap_result_read_scores(const rap_result *result, size_t index, rap_pool *pool,
                            rap_scores *scores, rap_error *error);
bool rap_result_add_scores(rap_result *result, const rap_scores *scores, rap_error *error);

/* Allocates the arrays of `scores` for `count` images. */
bool rap_scores_alloc(rap_pool *pool, size_t count, int versions, rap_scores *scores,
                      rap_error *error);

/* Closes the file, and returns `ok` unless writing it out fails. If `ok` is false, `error` is kept.
 */
bool rap_result_close(rap_result *result, bool ok, rap_error *error);
