/* The HDF5 result file, which docs/result-file.md describes. */
#pragma once

#include "host/io/scores.h"
#include "weights/json.h"

enum { RAP_FORMAT_VERSION = 2 }; /* that is written; every earlier one is read */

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
    size_t victim_count;
    int64_t file,
        datasets[RAP_SNAPSHOTS + 1]; /* HDF5's identifiers; the datasets are by rap_version */
} rap_result;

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

/* Whether a victim has the weight file of one of the surrogates in `config`. That is all that can
 * be known of white-box victims where format 1 recorded no identities. */
bool rap_result_has_weights(json_t *config, const char *name, const char *sha256);

/* Fills in everything but the arrays. */
bool rap_result_read_victim(const rap_result *result, size_t index, rap_pool *pool,
                            rap_scores *scores, rap_error *error);

/* The same with the arrays. */
bool rap_result_read_scores(const rap_result *result, size_t index, rap_pool *pool,
                            rap_scores *scores, rap_error *error);

/* `index` is the number of victims, or that of a victim whose scores then move to /superseded. */
bool rap_result_write_scores(rap_result *result, size_t index, const rap_scores *scores,
                             rap_error *error);

/* Closes the file, and returns `ok` unless writing it out fails. If `ok` is false, `error` is kept.
 */
bool rap_result_close(rap_result *result, bool ok, rap_error *error);
