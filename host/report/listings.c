#include "host/report/listings.h"

#include <math.h>
#include <string.h>

static bool has_own_column(const char *axis)
{
    return strcmp(axis, "surrogate") == 0 || strcmp(axis, "method") == 0 ||
           strcmp(axis, "targeted") == 0;
}

/* As the sweep file has it, if it is an axis. */
static const char *written(const rap_run *run, const char *key, const char *otherwise)
{
    return *rap_text_at(run->grid, key) ? rap_text_at(run->grid, key) : otherwise;
}

static void add_row(rap_study *study, rap_table *table, const rap_run *run, const rap_verdicts *v)
{
    const rap_tally t = v ? v->tally : (rap_tally){0};
    const rap_interval interval = v ? rap_wilson(t.successes, t.n) : (rap_interval){NAN, NAN};
    const double figures[] = {(double)run->images, t.correct / t.n,
                              t.successes / t.n,   t.successes_of_correct / t.correct,
                              interval.low,        interval.high,
                              t.margins / t.n,     v ? rap_run_reference(study, run, v->name) : NAN,
                              run->gradients,      run->seconds,
                              run->linf,           run->l2,
                              run->psnr,           run->ssim};
    rap_table_add(study, table, run->surrogate);
    rap_table_add(study, table, written(run, "method", run->method));
    rap_table_add(study, table, run->targeted ? "true" : "false");
    for (size_t i = 0; i < json_array_size(study->axes); i++)
        if (!has_own_column(rap_text_in(study->axes, i)))
            rap_table_add(study, table, rap_text_at(run->grid, rap_text_in(study->axes, i)));
    rap_table_add(study, table, v ? v->name : "");
    rap_table_add(study, table, !v ? "" : (v->white_box ? "true" : "false"));
    for (size_t i = 0; i < RAP_COUNT(figures); i++)
        rap_table_add(study, table, isnan(figures[i]) ? "" : rap_say(study, "%.10g", figures[i]));
    rap_table_add(study, table, basename(run->path));
}

rap_table rap_rows_table(rap_study *study)
{
    rap_table table = rap_table_new(study, NULL, "surrogate|method|targeted", 0);
    for (size_t i = 0; i < json_array_size(study->axes); i++)
        if (!has_own_column(rap_text_in(study->axes, i)))
            rap_table_add(study, &table, rap_text_in(study->axes, i));
    rap_table_head(study, &table,
                   "name|white_box|n|clean_accuracy|success_rate|success_rate_of_correct|ci95_low|"
                   "ci95_high|mean_margin|paper|gradients_per_image|seconds_per_image|linf|l2|psnr|"
                   "ssim|file");
    for (const rap_run *run = study->runs; run < study->runs + study->count; run++)
        for (size_t k = 0; run->config && k < rap_max(run->verdict_count, 1); k++)
            add_row(study, &table, run, run->verdict_count ? &run->verdicts[k] : NULL);
    return table;
}

static const char *name_run(rap_study *study, const rap_run *run)
{
    const char *text = "";
    for (size_t i = 0; i < json_array_size(study->axes); i++) {
        const char *axis = rap_text_in(study->axes, i), *value = rap_text_at(run->grid, axis);
        if (*value)
            text = rap_say_setting(study, text, axis, value);
    }
    return *text ? text : basename(run->path);
}

rap_table rap_missing_table(rap_study *study)
{
    rap_table table = rap_table_new(study, NULL, "Cell|Lacks", 2);
    for (const rap_run *run = study->runs; run < study->runs + study->count; run++) {
        const char *lacks = run->config ? "" : "its attack";
        for (size_t k = 0; run->config && k < study->required; k++)
            if (!rap_run_verdicts(run, rap_text_in(study->victims, k)))
                lacks = rap_say(study, "%s%s%s", lacks, *lacks ? ", " : "",
                                rap_text_in(study->victims, k));
        if (*lacks) {
            rap_table_add(study, &table, name_run(study, run));
            rap_table_add(study, &table, lacks);
        }
    }
    return table;
}

/* Notes one of a fact's values. */
static void note(json_t *facts, const char *key, const char *value)
{
    if (!json_object_get(facts, key))
        json_object_set_new(facts, key, json_object());
    if (value && *value)
        json_object_set(json_object_get(facts, key), value, json_true());
}

static void note_environment(rap_study *study, json_t *facts, json_t *record)
{
    note(
        facts, "device",
        rap_say(study, "%s (%s)", rap_text_at(record, "device"), rap_text_at(record, "libraries")));
    note(facts, "rap version", rap_text_at(record, "rap"));
}

rap_table rap_provenance_table(rap_study *study)
{
    enum { MOST_VALUES = 12 };
    rap_table table = rap_table_new(study, NULL, "Setting|Value", 2);
    json_t *facts = json_object(), *value = NULL;
    const char *key = NULL;
    for (const rap_run *run = study->runs; run < study->runs + study->count; run++) {
        json_t *data = json_object_get(run->config, "data");
        json_t *others = json_object_get(run->config, "also_computed_on");
        if (!run->config)
            continue;
        json_object_foreach (run->settings, key, value)
            note(facts, key, rap_setting_text(study, key, value));
        note(facts, "precision", rap_text_at(run->config, "precision"));
        note(facts, "images",
             rap_say(study, "%zu of %lld x %lld pixels, with labels from %s", run->images,
                     json_integer_value(json_object_get(data, "width")),
                     json_integer_value(json_object_get(data, "height")),
                     rap_text_at(data, "labels")));
        note_environment(study, facts, run->config);
        for (size_t i = 0; i < json_array_size(others); i++)
            note_environment(study, facts, json_array_get(others, i));
    }
    json_object_foreach (study->weights, key, value)
        note(facts, rap_say(study, "SHA-256 of %s", key),
             json_string_length(value) ? json_string_value(value) : "none: random weights");
    json_object_foreach (facts, key, value) {
        const char *text = "", *one = NULL;
        json_t *ignored = NULL;
        size_t count = 0;
        json_object_foreach (value, one, ignored)
            if (count++ <= MOST_VALUES)
                text = rap_say(study, "%s%s%s", text, *text ? "; " : "",
                               count > MOST_VALUES ? "..." : one);
        if (*text && !has_own_column(key)) {
            rap_table_add(study, &table, rap_say(study, "%s", key));
            rap_table_add(study, &table, text);
        }
    }
    json_decref(facts);
    return table;
}
