#include "host/report/study.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>

#include "host/base/hash.h"
#include "host/sweep/sweep.h"

static bool is_ok(const rap_study *study)
{
    return study->error.status == RAP_OK;
}

void *rap_study_alloc(rap_study *study, size_t count, size_t size)
{
    return is_ok(study) ? rap_pool_alloc(&study->pool, count, size, &study->error) : NULL;
}

const char *rap_say(rap_study *study, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = rap_study_alloc(study, (size_t)length + 1, 1);
    va_start(arguments, format);
    if (text)
        vsnprintf(text, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return text ? text : "";
}

const char *rap_say_setting(rap_study *study, const char *text, const char *key, const char *value)
{
    return rap_say(study, "%s%s%s=%s", text, *text ? ", " : "", key, value);
}

const char *rap_text_at(json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

const char *rap_text_in(json_t *list, size_t index)
{
    const char *text = json_string_value(json_array_get(list, index));
    return text ? text : "";
}

const char *rap_setting_text(rap_study *study, const char *key, json_t *value)
{
    const char *last = strrchr(key, '.') ? strrchr(key, '.') + 1 : key;
    const double number = json_number_value(value);
    if (json_is_boolean(value))
        return json_is_true(value) ? "true" : "false";
    if (!json_is_number(value))
        return json_string_value(value);
    if (json_is_integer(value))
        return rap_say(study, "%lld", json_integer_value(value));
    return strcmp(last, "eps") == 0 || strcmp(last, "step") == 0
               ? rap_say(study, "%.6g/255", 255 * number)
               : rap_say(study, "%.6g", number);
}

static void check(rap_study *study, int status)
{
    if (status != 0 && is_ok(study))
        rap_json_made(NULL, &study->error);
}

/* Takes over a reference. */
static json_t *hold(rap_study *study, json_t *tree)
{
    check(study, json_array_append_new(study->held, tree));
    return is_ok(study) ? tree : NULL;
}

static void describe(rap_study *study, rap_run *run, json_t *record)
{
    run->settings = json_object_get(record, "settings");
    run->models = json_object_get(record, "surrogates");
    run->method = rap_text_at(run->settings, "method");
    run->targeted = json_is_true(json_object_get(run->settings, "targeted"));
    run->surrogate = rap_record_surrogates(run->models, &study->pool, &study->error);
}

/* Two weights under one name would be taken for one model. */
static void note_weights(rap_study *study, const rap_run *run, const char *name, const char *sha256)
{
    json_t *known = json_object_get(study->weights, name);
    if (!known)
        check(study, json_object_set_new(study->weights, name, json_string(sha256)));
    else if (strcmp(json_string_value(known), sha256) != 0 && is_ok(study))
        rap_error_set(&study->error, RAP_INPUT,
                      "%s has other weights under the name %s than an earlier result, so they "
                      "cannot be in one report",
                      run->path, name);
}

static bool is_white_box(const rap_run *run, const rap_scores *scores)
{
    for (size_t i = 0; i < json_array_size(run->models); i++) {
        json_t *model = json_array_get(run->models, i);
        const char *sha256 = rap_text_at(model, "sha256");
        if (*sha256 ? strncmp(sha256, scores->sha256, strlen(sha256)) == 0
                    : strcmp(rap_text_at(model, "name"), scores->name) == 0)
            return true;
    }
    return false;
}

static void add_verdicts(rap_study *study, rap_run *run, const rap_images *images,
                         const rap_scores *scores)
{
    rap_verdicts *v = &run->verdicts[run->verdict_count++];
    *v = (rap_verdicts){rap_say(study, "%s", scores->name),
                        rap_say(study, "%s", scores->sha256),
                        is_white_box(run, scores),
                        rap_tally_of(images, scores, RAP_ADVERSARIAL),
                        rap_study_alloc(study, run->snapshots, sizeof *v->snapshot_rates),
                        rap_study_alloc(study, images->count, sizeof *v->success),
                        rap_study_alloc(study, images->count, sizeof *v->margin)};
    for (size_t s = 0; is_ok(study) && s < run->snapshots; s++)
        v->snapshot_rates[s] =
            rap_tally_of(images, scores, RAP_SNAPSHOTS + (int)s).successes / v->tally.n;
    for (size_t i = 0; is_ok(study) && i < images->count; i++) {
        v->success[i] = rap_succeeded(images, scores, RAP_ADVERSARIAL, i);
        v->margin[i] = scores->margin[i];
    }
    note_weights(study, run, v->name, v->sha256);
    size_t k = 0;
    while (k < json_array_size(study->victims) &&
           strcmp(rap_text_in(study->victims, k), v->name) != 0)
        k++;
    if (k == json_array_size(study->victims))
        check(study, json_array_append_new(study->victims, json_string(v->name)));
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
    double squares = 0.0;
    run->subjects = RAP_HASH_START;
    for (size_t i = 0; i < n; i++) {
        const double l2 = d[RAP_L2 * n + i];
        run->linf = fmax(run->linf, d[RAP_LINF * n + i]);
        run->l2 += l2 / (double)n;
        run->ssim += d[RAP_SSIM * n + i] / (double)n;
        squares += l2 * l2;
        run->subjects = rap_hash(run->subjects, images->ids[i], strlen(images->ids[i]) + 1);
    }
    run->psnr = -10 * log10(squares / ((double)n * images->height * images->width * 3));
    run->seconds /= (double)n;
    return true;
}

static void read_run(rap_study *study, rap_run *run)
{
    rap_result result;
    rap_error *error = &study->error;
    bool ok = rap_result_open(&result, run->path, false, error) && read_cost(run, &result, error);
    const size_t victims = ok ? rap_result_victim_count(&result) : 0;
    if (ok) {
        describe(study, run, run->config = hold(study, json_incref(result.config)));
        if (rap_result_flatness(&result, &run->flatness, error) && run->flatness)
            run->flatness = hold(study, run->flatness);
        run->images = result.images.count;
        run->snapshots = result.versions - RAP_SNAPSHOTS;
        run->gradients = json_number_value(json_object_get(result.config, "gradients_per_image"));
        run->verdicts = rap_study_alloc(study, victims, sizeof *run->verdicts);
    }
    for (size_t i = 0; i < json_array_size(run->models); i++) {
        json_t *model = json_array_get(run->models, i);
        note_weights(study, run, rap_text_at(model, "name"), rap_text_at(model, "sha256"));
    }
    for (size_t i = 0; is_ok(study) && i < victims; i++) {
        rap_scores scores;
        if (rap_result_read_scores(&result, i, &result.pool, &scores, error))
            add_verdicts(study, run, &result.images, &scores);
    }
    rap_result_close(&result, is_ok(study), error);
}

/* A method's setting counts only among the runs whose method has it. */
static bool varies(const rap_study *study, const char *axis)
{
    json_t *first = NULL;
    for (const rap_run *run = study->runs; run < study->runs + study->count; run++) {
        json_t *value = json_object_get(run->settings, axis);
        if (!value && strchr(axis, '.'))
            continue;
        value = value ? value : json_object_get(run->grid, axis);
        if (!value || (first && !json_equal(first, value)))
            return true;
        first = value;
    }
    return false;
}

static void list_sweep(rap_study *study, const char *folder)
{
    const char *path = rap_say(study, "%s/" RAP_SWEEP_INDEX, folder);
    json_t *index = is_ok(study) ? rap_json_read(path, RAP_LARGEST_INDEX, &study->error) : NULL;
    json_t *cells = NULL;
    int version = 0;
    if (study->error.status == RAP_SYSTEM)
        return;
    if (!index ||
        json_unpack(hold(study, index), "{si, so, so, so, so}", "format_version", &version, "axes",
                    &study->axes, "victims", &study->victims, "reference", &study->reference,
                    "cells", &cells) != 0 ||
        version < 1 || version > RAP_FORMAT_VERSION || !json_array_size(cells) ||
        !json_is_array(study->victims)) {
        rap_error_set(
            &study->error, RAP_INPUT,
            "%s is missing, damaged or of a later format; give a sweep's folder or results", path);
        return;
    }
    study->title = json_string_value(json_object_get(index, "title"));
    study->required = json_array_size(study->victims);
    study->runs = rap_study_alloc(study, json_array_size(cells), sizeof *study->runs);
    for (; is_ok(study) && study->count < json_array_size(cells); study->count++) {
        rap_run *run = &study->runs[study->count];
        json_t *cell = json_array_get(cells, study->count);
        run->path = rap_say(study, "%s/cells/%s", folder, basename(rap_text_at(cell, "file")));
        run->grid = json_object_get(cell, "grid");
        describe(study, run, cell);
    }
    study->varying = hold(study, json_array());
    for (size_t i = 0; i < json_array_size(study->axes); i++)
        check(study, varies(study, rap_text_in(study->axes, i)) &&
                         json_array_append(study->varying, json_array_get(study->axes, i)));
}

bool rap_study_list(rap_study *study, const char *const *inputs, size_t count, rap_error *error)
{
    *study = (rap_study){.held = json_array()};
    study->weights = hold(study, json_object());
    if (count == 1 && rap_is_folder(inputs[0])) {
        list_sweep(study, inputs[0]);
    } else {
        study->victims = hold(study, json_array());
        study->runs = rap_study_alloc(study, count, sizeof *study->runs);
        for (; is_ok(study) && study->count < count; study->count++)
            study->runs[study->count].path = inputs[study->count];
    }
    if (!is_ok(study))
        *error = study->error;
    return is_ok(study);
}

/* Every setting of a result as text, with what else could tell two results apart. */
static json_t *all_settings(rap_study *study, const rap_run *run)
{
    json_t *all = hold(study, json_object()), *value = NULL;
    const char *key = NULL, *weights = "";
    json_object_foreach (run->settings, key, value) {
        const char *text = rap_setting_text(study, key, value);
        check(study, text && json_object_set_new(all, key, json_string(text)));
    }
    for (size_t i = 0; json_array_size(run->models) > 1 && i < json_array_size(run->models); i++)
        weights =
            rap_say(study, "%s%s%.3g", weights, i ? "," : "",
                    json_number_value(json_object_get(json_array_get(run->models, i), "weight")));
    const char *data = rap_text_at(json_object_get(run->config, "data"), "sha256");
    check(study,
          json_object_update_new(all, json_pack("{ss, ss*, ss, ss}", "surrogate", run->surrogate,
                                                "weights", *weights ? weights : NULL, "precision",
                                                rap_text_at(run->config, "precision"), "data",
                                                rap_say(study, "%.6s", data))));
    return all;
}

/* The axes of separate results are the settings in which two with the same goal differ. */
static void find_axes(rap_study *study)
{
    json_t *first[2] = {hold(study, json_object()), hold(study, json_object())};
    json_t *varying = hold(study, json_object()), *value = NULL;
    const char *key = NULL;
    for (rap_run *run = study->runs; is_ok(study) && run < study->runs + study->count; run++) {
        run->grid = all_settings(study, run);
        json_object_foreach (run->grid, key, value) {
            json_t *known = json_object_get(first[run->targeted], key);
            if (!known || !json_equal(known, value))
                check(study, json_object_set(known ? varying : first[run->targeted], key, value));
        }
    }
    study->varying = study->axes = hold(study, json_array());
    json_object_foreach (varying, key, value)
        check(study, json_array_append_new(study->axes, json_string(key)));
    study->required = json_array_size(study->victims);
}

bool rap_study_open(rap_study *study, const char *const *inputs, size_t count,
                    const rap_monitor *monitor, rap_error *error)
{
    if (!rap_study_list(study, inputs, count, error))
        return false;
    for (size_t i = 0; is_ok(study) && i < study->count; i++)
        if (rap_progress(monitor, "reading", "results", (double)i + 1, (double)study->count,
                         &study->error) &&
            (!study->axes || rap_exists(study->runs[i].path)))
            read_run(study, &study->runs[i]);
    if (!study->axes && is_ok(study))
        find_axes(study);
    if (!is_ok(study))
        *error = study->error;
    return is_ok(study);
}

const rap_verdicts *rap_run_verdicts(const rap_run *run, const char *victim)
{
    for (size_t i = 0; i < run->verdict_count; i++)
        if (strcmp(run->verdicts[i].name, victim) == 0)
            return &run->verdicts[i];
    return NULL;
}

double rap_run_reference(const rap_study *study, const rap_run *run, const char *victim)
{
    for (size_t i = 0; i < json_array_size(study->reference); i++) {
        json_t *row = json_array_get(study->reference, i);
        if (strcmp(rap_text_at(row, "method"), run->method) == 0 &&
            json_is_true(json_object_get(row, "targeted")) == run->targeted &&
            strcasecmp(rap_text_at(row, "victim"), victim) == 0 &&
            strcasecmp(rap_text_at(row, "surrogate"), run->surrogate) == 0)
            return json_number_value(json_object_get(row, "success_rate"));
    }
    return NAN;
}

bool rap_study_close(rap_study *study, bool ok, rap_error *error)
{
    if (ok && !is_ok(study))
        *error = study->error;
    json_decref(study->held);
    rap_pool_free(&study->pool);
    return ok && is_ok(study) && rap_json_whole(error);
}
