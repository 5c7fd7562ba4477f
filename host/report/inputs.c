#include "host/report/inputs.h"

#include <math.h>
#include <string.h>
#include <sys/stat.h>

#include "host/base/hash.h"
#include "host/sweep/sweep.h"

static void describe(rap_run *run, json_t *record)
{
    run->settings = json_object_get(record, "settings");
    run->models = json_object_get(record, "surrogates");
    run->method = rap_text_at(run->settings, "method");
    run->targeted = json_is_true(json_object_get(run->settings, "targeted"));
}

static void add_verdicts(rap_study *study, rap_run *run, const rap_images *images,
                         const rap_scores *scores)
{
    rap_verdicts *v = &run->verdicts[run->verdict_count];
    *v = (rap_verdicts){.recorded_name = rap_say(study, "%s", scores->name),
                        .sha256 = rap_say(study, "%s", scores->sha256),
                        .identity = rap_say(study, "%s", scores->identity ? scores->identity : ""),
                        .index = run->verdict_count++,
                        .white_box = scores->white_box,
                        .tally = rap_tally_of(images, scores, RAP_ADVERSARIAL),
                        .snapshot_rates =
                            rap_study_alloc(study, run->snapshots, sizeof *v->snapshot_rates),
                        .success = rap_study_alloc(study, images->count, sizeof *v->success),
                        .margin = rap_study_alloc(study, images->count, sizeof *v->margin)};
    if (!rap_study_ok(study))
        return;
    for (size_t s = 0; s < run->snapshots; s++)
        v->snapshot_rates[s] =
            rap_tally_of(images, scores, RAP_SNAPSHOTS + (int)s).successes / v->tally.n;
    for (size_t i = 0; i < images->count; i++) {
        v->success[i] = rap_succeeded(images, scores, RAP_ADVERSARIAL, i);
        v->margin[i] = scores->margin[i];
    }
}

/* The record's hash covers the pixels. Predicted labels and drawn targets are only in the arrays.
 */
static void note_images(rap_study *study, rap_run *run, const rap_images *images)
{
    const size_t n = run->images = images->count;
    run->labels_hash = rap_hash(RAP_HASH_START, images->labels, n * sizeof *images->labels);
    const char *pixels = rap_text_at(json_object_get(run->config, "data"), "sha256");
    run->inputs_hash = rap_hash(run->labels_hash, pixels, strlen(pixels));
    if (images->targets)
        run->inputs_hash = rap_hash(run->inputs_hash, images->targets, n * sizeof *images->targets);
    run->counts = rap_study_alloc(study, n, sizeof *run->counts);
    for (size_t i = 0; run->counts && i < n; i++) {
        run->inputs_hash = rap_hash(run->inputs_hash, images->ids[i], strlen(images->ids[i]) + 1);
        run->counts[i] = rap_image_counts(images, i);
        run->left_out += !run->counts[i];
    }
}

/* PSNR is of the mean squared error over all images, so that an unchanged one does not make it
 * infinite. */
static bool read_cost(rap_run *run, rap_result *result, rap_error *error)
{
    const rap_images *images = &result->images;
    const size_t n = images->count;
    float *d = rap_pool_alloc(&result->pool, n, sizeof(float[RAP_DISTORTIONS]), error);
    if (!d || !rap_result_read_cost(result, &run->seconds, d, error))
        return false;
    double squares = 0.0, counted = 0.0;
    for (size_t i = 0; i < n; i++) {
        const double l2 = d[RAP_L2 * n + i];
        run->linf = fmax(run->linf, d[RAP_LINF * n + i]);
        if (!rap_image_counts(images, i))
            continue;
        counted++;
        run->l2 += l2;
        run->ssim += d[RAP_SSIM * n + i];
        squares += l2 * l2;
    }
    run->l2 /= counted;
    run->ssim /= counted;
    run->psnr = -10 * log10(squares / (counted * images->height * images->width * 3));
    run->seconds /= (double)n;
    return true;
}

/* `error` is for faults of the file, and the study keeps its own. */
static bool read_result(rap_study *study, rap_run *run, rap_result *result, rap_error *error)
{
    if (!rap_result_open(result, run->path, false, error) || !read_cost(run, result, error) ||
        !rap_result_flatness(result, &run->flatness, error))
        return false;
    if (run->flatness)
        run->flatness = rap_study_hold(study, run->flatness);
    run->config = rap_study_hold(study, json_incref(result->config));
    describe(run, run->config);
    note_images(study, run, &result->images);
    run->snapshots = result->versions - RAP_SNAPSHOTS;
    run->gradients = json_number_value(json_object_get(run->config, "gradients_per_image"));
    const size_t victims = rap_result_victim_count(result);
    run->verdicts = rap_study_alloc(study, victims, sizeof *run->verdicts);
    for (size_t i = 0; rap_study_ok(study) && i < victims; i++) {
        rap_scores scores = {0};
        if (!rap_result_read_scores(result, i, &result->pool, &scores, error))
            return false;
        add_verdicts(study, run, &result->images, &scores);
    }
    return true;
}

static void read_run(rap_study *study, rap_run *run)
{
    rap_result result = {0};
    rap_error cause = {0};
    rap_run filled = *run;
    const bool ok = read_result(study, &filled, &result, &cause);
    if (rap_result_close(&result, ok, &cause))
        *run = filled;
    else if (study->index && cause.status == RAP_INPUT)
        run->damage = rap_say(study, "%s", cause.message);
    else if (rap_study_ok(study))
        study->error = cause;
}

static bool is_index(json_t *index)
{
    const json_int_t version = json_integer_value(json_object_get(index, "format_version"));
    return version >= 1 && version <= RAP_FORMAT_VERSION &&
           json_array_size(json_object_get(index, "cells")) > 0 &&
           json_is_array(json_object_get(index, "axes")) &&
           json_is_array(json_object_get(index, "victims"));
}

static void list_cells(rap_study *study, const char *path)
{
    json_t *index = rap_json_read(path, RAP_LARGEST_INDEX, &study->error);
    if (study->error.status == RAP_SYSTEM || (index && !rap_study_hold(study, index)))
        return;
    if (!is_index(index)) {
        rap_error_set(
            &study->error, RAP_INPUT,
            "%s is missing, damaged or of a later format; give a sweep's folder or results", path);
        return;
    }
    json_t *cells = json_object_get(index, "cells");
    const int folder_length = (int)(basename(path) - path);
    study->index = index;
    study->title = json_string_value(json_object_get(index, "title"));
    study->reference = json_object_get(index, "reference");
    study->runs = rap_study_alloc(study, json_array_size(cells), sizeof *study->runs);
    for (; rap_study_ok(study) && study->count < json_array_size(cells); study->count++) {
        rap_run *run = &study->runs[study->count];
        json_t *cell = json_array_get(cells, study->count);
        run->path = rap_say(study, "%.*scells/%s", folder_length, path,
                            basename(rap_text_at(cell, "file")));
        run->grid = json_object_get(cell, "grid");
        describe(run, cell);
        run->listed_models = run->models;
    }
}

/* A file that is given twice, under any spelling, is one run. */
static void list_results(rap_study *study, const char *const *inputs, size_t count)
{
    json_t *seen = rap_study_hold(study, json_object());
    study->runs = rap_study_alloc(study, count, sizeof *study->runs);
    for (size_t i = 0; rap_study_ok(study) && i < count; i++) {
        struct stat status;
        if (stat(inputs[i], &status) == 0) {
            const char *inode =
                rap_say(study, "%ju %ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
            if (json_object_get(seen, inode))
                continue;
            rap_study_set(study, seen, inode, "");
        }
        study->runs[study->count++].path = inputs[i];
    }
}

void rap_study_read(rap_study *study, const char *const *inputs, size_t count,
                    const rap_monitor *monitor)
{
    if (count == 1 && rap_is_folder(inputs[0])) {
        const char *path = rap_say(study, "%s/" RAP_SWEEP_INDEX, inputs[0]);
        if (rap_study_ok(study))
            list_cells(study, path);
    } else if (count == 1 && rap_has_extension(inputs[0], ".json")) {
        list_cells(study, inputs[0]);
    } else {
        list_results(study, inputs, count);
    }
    for (size_t i = 0; rap_study_ok(study) && i < study->count; i++) {
        if (!rap_progress(monitor, "reading", "results", (double)i + 1, (double)study->count,
                          &study->error))
            return;
        if (!study->index || rap_exists(study->runs[i].path))
            read_run(study, &study->runs[i]);
    }
}
