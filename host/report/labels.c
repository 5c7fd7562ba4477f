#include "host/report/labels.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "host/attack/method.h"

static bool is_one_of(const char *word, const char *const *words)
{
    while (*words && strcmp(word, *words) != 0)
        words++;
    return *words != NULL;
}

const char *rap_setting_text(rap_study *study, const char *key, json_t *value)
{
    static const char *const in_levels[] = {"eps", "step", "lean", "noise", NULL};
    const char *last = strrchr(key, '.') ? strrchr(key, '.') + 1 : key;
    if (json_is_boolean(value))
        return json_is_true(value) ? "true" : "false";
    if (json_is_integer(value))
        return rap_say(study, "%lld", json_integer_value(value));
    if (json_is_real(value))
        return is_one_of(last, in_levels)
                   ? rap_say(study, "%.10g/255", 255 * json_real_value(value))
                   : rap_say(study, "%.10g", json_real_value(value));
    const char *text = json_string_value(value);
    for (size_t i = 0; i < json_array_size(value); i++)
        text = rap_say(study, "%s%s%lld", i ? text : "", i ? "," : "",
                       json_integer_value(json_array_get(value, i)));
    return text;
}

static const char *ensemble_weights(rap_study *study, json_t *models)
{
    const char *text = "";
    bool equal = true;
    for (size_t i = 0; i < json_array_size(models); i++) {
        const double weight =
            json_number_value(json_object_get(json_array_get(models, i), "weight"));
        equal = equal && fabs(weight * (double)json_array_size(models) - 1) < 1e-12;
        text = rap_say(study, "%s%s%.10g", text, i ? "," : "", weight);
    }
    return equal ? "equal" : text;
}

static const char *target_text(const rap_run *run)
{
    const char *target = rap_text_at(run->settings, "target");
    if (!*target)
        return "file";
    return strcasecmp(target, "random") == 0 ? "random" : target;
}

/* The protocol of the ten targets defines its rate as the mean over the target classes. */
static bool pools_targets(const rap_run *run)
{
    return strcmp(rap_text_at(run->settings, "protocol"), "ten-targets") == 0 &&
           isdigit((unsigned char)*rap_text_at(run->settings, "target"));
}

/* Format 1 read some ONNX files as another function, as when it kept a final Softmax. Its runs may
 * share a table with later ones, but are not their repeats. */
static void add_importer_fact(rap_study *study, rap_run *run)
{
    size_t i = 0;
    json_t *model = NULL;
    json_array_foreach (run->models, i, model)
        if (strcmp(rap_text_at(model, "architecture"), "onnx") == 0)
            rap_study_set(study, run->facts, "onnx-import",
                          *rap_text_at(model, "identity") ? "current" : "format-1");
}

/* What only a finished run has. */
static void add_outcome_facts(rap_study *study, rap_run *run)
{
    const char *data = rap_text_at(json_object_get(run->config, "data"), "sha256");
    const char *generator = rap_text_at(run->config, "generator_identity");
    generator =
        *generator ? generator : rap_text_at(run->config, "generator_sha256"); /* format 1 */
    rap_study_set(study, run->facts, "precision", rap_text_at(run->config, "precision"));
    if (!json_object_get(run->grid, "limit"))
        rap_study_set(study, run->facts, "n", rap_say(study, "%zu", run->images));
    rap_study_set(study, run->facts, "data", rap_say(study, "%.8s", data));
    rap_study_set(study, run->facts, "predicted-labels",
                  rap_say(study, "%08" PRIx64, run->labels_hash >> 32));
    add_importer_fact(study, run);
    if (*generator && !pools_targets(run))
        rap_study_set(study, run->facts, "generator", rap_say(study, "%.8s", generator));
}

/* Axes come first, so that labels keep the sweep file's order. Resolved values replace them. */
static void gather_facts(rap_study *study, rap_run *run)
{
    const char *key = NULL;
    json_t *value = NULL, *axes = json_object_get(study->index, "axes");
    run->facts = rap_study_hold(study, json_object());
    for (size_t i = 0; i < json_array_size(axes); i++)
        if (*rap_text_at(run->grid, key = rap_text_in(axes, i)))
            rap_study_set(study, run->facts, key, rap_text_at(run->grid, key));
    json_object_foreach (run->settings, key, value) {
        const char *text = rap_setting_text(study, key, value);
        rap_study_set(study, run->facts, key, text ? text : (strchr(key, '.') ? "auto" : "none"));
    }
    rap_study_set(study, run->facts, "surrogate", run->surrogate);
    if (run->targeted)
        rap_study_set(study, run->facts, "target", target_text(run));
    else
        json_object_del(run->facts, "target");
    if (json_array_size(run->models) > 1)
        rap_study_set(study, run->facts, "weights", ensemble_weights(study, run->models));
    if (run->config)
        add_outcome_facts(study, run);
}

/* The facts that a fact follows from as a matter of course, and among whose equals it is compared.
 * The loss, for one, is not worth a label if it only differs between the goals. */
static const char *scope_of(rap_study *study, const rap_run *run, const char *key)
{
    if (strcmp(key, "loss") == 0 || strcmp(key, "data") == 0)
        return rap_say(study, "%s %d", key, run->targeted);
    if (strcmp(key, "predicted-labels") == 0)
        return rap_say(study, "%s %s %s", key, rap_text_at(run->facts, "data"), run->surrogate);
    return key;
}

static double number_at(const rap_run *run, const char *key)
{
    return json_number_value(json_object_get(run->settings, key));
}

/* Whether one of RAP's settings is just what the variant's name stands for, as a start of 100 is
 * for rap-ls. */
static bool follows_from_name(const rap_run *run, const char *key)
{
    if (strcmp(key, "rap.step") == 0) {
        const double steps = number_at(run, "rap.steps");
        return number_at(run, key) == (steps > 0 ? number_at(run, "rap.eps") / steps : 0.0);
    }
    if (strcmp(key, "rap.start") != 0 && strcmp(key, "rap.steps") != 0)
        return false;
    const char *plus = strrchr(run->method, '+'), *variant = plus ? plus + 1 : run->method;
    for (const rap_method *const *method = rap_methods; *method; method++) {
        const rap_option *option = rap_option_find((*method)->options, key + strlen("rap."));
        if (option && option->preset && strcmp((*method)->name, variant) == 0)
            return strcmp(option->preset, rap_text_at(run->facts, key)) == 0;
    }
    return false;
}

/* A fact counts only among the runs that have it. The sweep's axes are listed first. */
static void find_varying(rap_study *study)
{
    json_t *first = rap_study_hold(study, json_object());
    json_t *differing = rap_study_hold(study, json_object());
    json_t *telling = rap_study_hold(study, json_object());
    json_t *value = NULL, *axes = json_object_get(study->index, "axes");
    const char *key = NULL;
    for (size_t i = 0; i < json_array_size(axes); i++)
        rap_study_set(study, telling, rap_text_in(axes, i), "");
    RAP_EACH_RUN (run, study)
        json_object_foreach (run->facts, key, value) {
            const char *scope = scope_of(study, run, key);
            if (!json_object_get(first, scope))
                rap_study_set(study, first, scope, json_string_value(value));
            else if (!json_equal(json_object_get(first, scope), value))
                rap_study_set(study, differing, key, "");
            if (!json_object_get(telling, key) && !follows_from_name(run, key))
                rap_study_set(study, telling, key, "");
        }
    study->varying = rap_study_hold(study, json_array());
    json_object_foreach (telling, key, value)
        if (json_object_get(differing, key))
            rap_study_append(study, study->varying, key);
}

/* Equal for the runs of one row. */
static const char *row_key(rap_study *study, const rap_run *run)
{
    return rap_say_labelled(
        study, rap_say(study, "%d %s %s", run->targeted, run->method, run->surrogate), run);
}

/* Gives each run that is pooled over target classes the list of its row's finished ones, so that
 * rows over other classes are labelled so. */
static void list_pooled_targets(rap_study *study)
{
    json_t *lists = rap_study_hold(study, json_object());
    json_t *seen = rap_study_hold(study, json_object());
    RAP_EACH_RUN (run, study) {
        if (!run->config || !pools_targets(run))
            continue;
        const char *row = row_key(study, run), *list = rap_text_at(lists, row);
        const char *pair = rap_say(study, "%s %s", target_text(run), row);
        if (!json_object_get(seen, pair))
            rap_study_set(study, lists, row,
                          rap_say(study, "%s%s%s", list, *list ? "," : "", target_text(run)));
        rap_study_set(study, seen, pair, "");
    }
    RAP_EACH_RUN (run, study)
        if (pools_targets(run)) {
            const char *list = rap_text_at(lists, row_key(study, run));
            if (*list)
                rap_study_set(study, run->facts, "targets", list);
        }
}

/* Two files that no fact tells apart are not repeats. Each gets a row under its own name. */
static void name_equal_files(rap_study *study)
{
    json_t *files = rap_study_hold(study, json_object());
    const char **keys = (const char **)rap_study_alloc(study, study->count, sizeof *keys);
    for (size_t i = 0; keys && i < study->count; i++) {
        const rap_run *run = &study->runs[i];
        keys[i] = rap_say(study, "%s %s %s", rap_text_at(run->facts, "seed"),
                          rap_text_at(run->facts, "target"), row_key(study, run));
        if (run->config)
            rap_study_set(study, files, keys[i], json_object_get(files, keys[i]) ? "several" : "");
    }
    bool any = false;
    for (size_t i = 0; keys && i < study->count; i++)
        if (*rap_text_at(files, keys[i])) {
            rap_study_set(study, study->runs[i].facts, "file", study->runs[i].path);
            any = true;
        }
    if (any)
        rap_study_append(study, study->varying, "file");
}

void rap_study_find_differences(rap_study *study)
{
    RAP_EACH_RUN (run, study)
        gather_facts(study, run);
    find_varying(study);
    list_pooled_targets(study);
    find_varying(study);
    name_equal_files(study);
}

bool rap_is_label_key(const rap_run *run, const char *key)
{
    static const char *const elsewhere[] = {"surrogate", "targeted", "method", "seed", NULL};
    if (is_one_of(key, elsewhere) || (strcmp(key, "target") == 0 && pools_targets(run)))
        return false;
    return *rap_text_at(run->facts, key) != '\0';
}

const char *rap_label_without(rap_study *study, const rap_run *run, json_t *keys,
                              const char *const *omitted)
{
    const char *text = "";
    for (size_t i = 0; i < json_array_size(keys); i++) {
        const char *key = rap_text_in(keys, i);
        const bool of_rap = strncmp(key, "rap.", strlen("rap.")) == 0;
        if (is_one_of(key, omitted) || (of_rap && is_one_of("rap.", omitted)))
            continue;
        if (rap_is_label_key(run, key))
            text = rap_say_setting(study, text, key, rap_text_at(run->facts, key));
    }
    return text;
}

const char *rap_label_of(rap_study *study, const rap_run *run)
{
    return rap_label_without(study, run, study->varying, (const char *const[]){NULL});
}

const char *rap_say_labelled(rap_study *study, const char *text, const rap_run *run)
{
    const char *label = rap_label_of(study, run);
    return *label ? rap_say(study, "%s, %s", text, label) : text;
}

const char *rap_run_title(rap_study *study, const rap_run *run)
{
    const char *title = rap_say(study, "%s %s from %s", run->targeted ? "Targeted" : "Untargeted",
                                run->method, run->surrogate);
    title = rap_say_labelled(study, title, run);
    for (size_t i = 0; i < json_array_size(study->varying); i++) {
        const char *key = rap_text_in(study->varying, i);
        if (strcmp(key, "seed") == 0 || (strcmp(key, "target") == 0 && pools_targets(run)))
            title = rap_say_setting(study, title, key, rap_text_at(run->facts, key));
    }
    return title;
}
