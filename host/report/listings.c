#include "host/report/listings.h"

#include <math.h>
#include <string.h>

static bool has_own_column(const char *key)
{
    static const char *const keys[] = {"surrogate", "method", "targeted", "n", "file"};
    for (size_t i = 0; i < RAP_COUNT(keys); i++)
        if (strcmp(key, keys[i]) == 0)
            return true;
    return false;
}

/* As the sweep file has it, if it is an axis. */
static const char *written(const rap_run *run, const char *key)
{
    const char *text = rap_text_at(*rap_text_at(run->grid, key) ? run->grid : run->facts, key);
    return strcmp(text, "none") == 0 ? "" : text;
}

/* An object whose keys are the sweep's axes, and then all else in which the runs differ. */
static json_t *setting_columns(rap_study *study)
{
    json_t *columns = rap_study_hold(study, json_object());
    json_t *const lists[] = {json_object_get(study->index, "axes"), study->varying};
    for (size_t k = 0; k < RAP_COUNT(lists); k++)
        for (size_t i = 0; i < json_array_size(lists[k]); i++)
            if (!has_own_column(rap_text_in(lists[k], i)))
                rap_study_set(study, columns, rap_text_in(lists[k], i), "");
    return columns;
}

static void add_row(rap_study *study, rap_table *table, json_t *columns, const rap_run *run,
                    const rap_verdicts *v)
{
    const rap_tally t = v ? v->tally : (rap_tally){0};
    const rap_interval interval = t.n > 0 ? rap_wilson(t.successes, t.n) : (rap_interval){NAN, NAN};
    const double figures[] = {(double)(run->images - run->left_out),
                              t.correct / t.n,
                              t.successes / t.n,
                              t.successes_of_correct / t.correct,
                              interval.low,
                              interval.high,
                              t.margins / t.n,
                              v ? rap_run_reference(study, run, v->name) : NAN,
                              run->gradients,
                              run->seconds,
                              run->linf,
                              run->l2,
                              run->psnr,
                              run->ssim};
    const char *key = NULL;
    json_t *ignored = NULL;
    rap_table_add(study, table, run->surrogate);
    rap_table_add(study, table, written(run, "method"));
    rap_table_add(study, table, run->targeted ? "true" : "false");
    json_object_foreach (columns, key, ignored)
        rap_table_add(study, table, written(run, key));
    rap_table_add(study, table, v ? v->name : "");
    rap_table_add(study, table, !v ? "" : (v->white_box ? "true" : "false"));
    for (size_t i = 0; i < RAP_COUNT(figures); i++)
        rap_table_add(study, table, isnan(figures[i]) ? "" : rap_say(study, "%.10g", figures[i]));
    rap_table_add(study, table,
                  json_object_get(run->facts, "file") && !study->index ? run->path
                                                                       : basename(run->path));
    rap_table_add(study, table, rap_say(study, "%d", rap_run_budget(run)));
    rap_table_add(study, table, rap_say(study, "%zu", run->left_out));
}

rap_table rap_rows_table(rap_study *study)
{
    rap_table table = rap_table_new(study, NULL, "surrogate|method|targeted", 0);
    json_t *columns = setting_columns(study), *ignored = NULL;
    const char *key = NULL;
    json_object_foreach (columns, key, ignored)
        rap_table_add(study, &table, key);
    rap_table_head(study, &table,
                   "name|white_box|n|clean_accuracy|success_rate|success_rate_of_correct|ci95_low|"
                   "ci95_high|mean_margin|paper|gradients_per_image|seconds_per_image|linf|l2|psnr|"
                   "ssim|file|budget|left_out");
    RAP_EACH_RUN (run, study)
        for (size_t k = 0; run->config && k < rap_max(run->verdict_count, 1); k++)
            add_row(study, &table, columns, run, run->verdict_count ? &run->verdicts[k] : NULL);
    return table;
}

static const char *name_run(rap_study *study, const rap_run *run)
{
    json_t *axes = json_object_get(study->index, "axes");
    const char *text = "";
    for (size_t i = 0; i < json_array_size(axes); i++) {
        const char *axis = rap_text_in(axes, i), *value = rap_text_at(run->grid, axis);
        if (*value)
            text = rap_say_setting(study, text, axis, value);
    }
    return *text ? text : run->path;
}

static const char *lacks(rap_study *study, const rap_run *run)
{
    if (run->damage)
        return rap_say(study, "a file that can be read (%s)", run->damage);
    if (!run->config)
        return "its attack";
    const char *text = "";
    for (size_t k = 0; k < study->required; k++)
        if (!rap_run_verdicts(run, rap_text_in(study->victims, k)))
            text =
                rap_say(study, "%s%s%s", text, *text ? ", " : "", rap_text_in(study->victims, k));
    return text;
}

rap_table rap_missing_table(rap_study *study)
{
    rap_table table = rap_table_new(study, NULL, "Cell|Lacks", 2);
    RAP_EACH_RUN (run, study) {
        const char *text = lacks(study, run);
        if (*text) {
            rap_table_add(study, &table, name_run(study, run));
            rap_table_add(study, &table, text);
        }
    }
    return table;
}

/* Notes one of a fact's values. */
static void note(json_t *facts, const char *key, const char *value)
{
    if (!json_object_get(facts, key))
        json_object_set_new_nocheck(facts, key, json_object());
    if (value && *value)
        json_object_set_nocheck(json_object_get(facts, key), value, json_true());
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
    RAP_EACH_RUN (run, study) {
        json_t *data = json_object_get(run->config, "data");
        json_t *others = json_object_get(run->config, "also_computed_on");
        if (!run->config)
            continue;
        json_object_foreach (run->settings, key, value)
            note(facts, key, rap_setting_text(study, key, value));
        note(facts, "budget in force", rap_say(study, "%d of 255 levels", rap_run_budget(run)));
        note(facts, "precision", rap_text_at(run->config, "precision"));
        note(facts, "images",
             rap_say(study, "%zu of %lld x %lld pixels, with labels from %s (data=%s)", run->images,
                     json_integer_value(json_object_get(data, "width")),
                     json_integer_value(json_object_get(data, "height")),
                     rap_text_at(data, "labels"), rap_text_at(run->facts, "data")));
        note_environment(study, facts, run->config);
        for (size_t i = 0; i < json_array_size(others); i++)
            note_environment(study, facts, json_array_get(others, i));
    }
    json_object_foreach (study->models, key, value)
        note(facts, key, json_string_value(value));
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
