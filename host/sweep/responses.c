#include "host/sweep/responses.h"

#include <stdlib.h>

#include "host/base/files.h"
#include "host/io/csv.h"
#include "host/io/synonyms.h"
#include "host/sweep/summary.h"
#include "models/files/config.h"

enum { TOP = 10 };

/* The spellings of Google's service, in JSON and from its Python client, and of its peers. */
static const char *const list_keys[] = {"labelannotations", "labels", "tags", NULL};
static const char *const text_keys[] = {"description", "name", "label", NULL};
static const char *const score_keys[] = {"score", "confidence", NULL};

static json_t *member_of(json_t *object, const char *const *keys)
{
    const char *key = NULL;
    json_t *value = NULL;
    for (; *keys; keys++)
        json_object_foreach (object, key, value)
            if (rap_csv_is_heading(key, *keys))
                return value;
    return NULL;
}

static const char *text_of(json_t *label)
{
    return json_string_value(json_is_string(label) ? label : member_of(label, text_keys));
}

static double score_of(json_t *label)
{
    return json_number_value(member_of(label, score_keys));
}

/* A label that cannot be read must not pass for one that names another class. */
static bool check_labels(json_t *labels, const char *id, rap_error *error)
{
    const bool scored = member_of(json_array_get(labels, 0), score_keys);
    json_t *label = NULL;
    size_t i = 0;
    json_array_foreach (labels, i, label) {
        const char *text = text_of(label);
        json_t *score = member_of(label, score_keys);
        if (!text || !*text)
            return rap_fail(error, RAP_INPUT, "label %zu of %s has no \"description\"", i + 1, id);
        if (scored ? !json_is_number(score) : score != NULL)
            return rap_fail(error, RAP_INPUT,
                            "the labels of %s must each have a number as \"score\", or none", id);
    }
    return true;
}

/* Whether one of the ten labels with the highest scores names the class. A tie goes by order. */
static bool names_class(json_t *labels, const rap_synonyms *synonyms, int32_t class)
{
    json_t *label = NULL, *best = NULL;
    size_t i = 0, best_index = 0, ahead = 0;
    json_array_foreach (labels, i, label)
        if ((!best || score_of(label) > score_of(best)) &&
            rap_is_synonym(synonyms, class, text_of(label))) {
            best = label;
            best_index = i;
        }
    json_array_foreach (labels, i, label)
        ahead += score_of(label) > score_of(best) ||
                 (score_of(label) == score_of(best) && i < best_index);
    return best && ahead < TOP;
}

/* Returns a new reference to a list of responses. A bare response is a list of one. */
static json_t *read_responses(const char *path, size_t expected, rap_error *error)
{
    json_t *file = rap_json_read(path, RAP_LARGEST_CONFIG, error),
           *inner = json_object_get(file, "responses");
    json_t *list = inner ? json_incref(inner) : json_pack(json_is_array(file) ? "O" : "[O]", file);
    const bool ok = file && (json_array_size(list) == expected ||
                             rap_fail(error, RAP_INPUT, "%s holds %zu responses, not %zu", path,
                                      json_array_size(list), expected));
    json_decref(file);
    if (!ok)
        json_decref(list);
    return ok ? list : NULL;
}

static json_t *gather(const rap_images *images, const char *path, rap_error *error)
{
    if (!rap_is_folder(path))
        return read_responses(path, images->count, error);
    json_t *all = json_array();
    for (size_t i = 0; i < images->count; i++) {
        rap_path file;
        json_t *one = NULL;
        const bool ok = rap_path_format(&file, error, "%s/%s.json", path, images->ids[i]) &&
                        (!rap_exists(file.text) || (one = read_responses(file.text, 1, error))) &&
                        (json_array_append(all, one ? json_array_get(one, 0) : json_null()) == 0 ||
                         rap_fail(error, RAP_SYSTEM, "out of memory"));
        json_decref(one);
        if (!ok) {
            json_decref(all);
            return NULL;
        }
    }
    return all;
}

/* A missing, empty or failed response says nothing of its image, which is left out. */
static bool judge(json_t *summary, const rap_images *images, json_t *responses,
                  const rap_synonyms *synonyms, const char *path, bool per_image, rap_pool *pool,
                  rap_error *error)
{
    const char **ids = (const char **)rap_pool_alloc(pool, images->count, sizeof *ids, error);
    int32_t *labels = rap_pool_alloc(pool, 3 * images->count, sizeof *labels, error);
    if (!ids || !labels)
        return false;
    int32_t *goals = labels + images->count;
    rap_images answered = {.ids = ids, .labels = labels, .targets = images->targets ? goals : NULL};
    const rap_scores scores = {.name = path, .versions = 1, .prediction = goals + images->count};
    for (size_t i = 0; i < images->count; i++) {
        json_t *response = json_array_get(responses, i), *found = member_of(response, list_keys);
        if (!json_array_size(found))
            continue;
        if (!check_labels(found, images->ids[i], error))
            return rap_fail_in(error, "%s", path);
        const size_t k = answered.count++;
        ids[k] = images->ids[i];
        labels[k] = images->labels[i];
        goals[k] = images->targets ? images->targets[i] : labels[k];
        if (!rap_has_synonyms(synonyms, goals[k]))
            return rap_fail(error, RAP_INPUT,
                            "the synonym file has no line for class %d, which %s needs", goals[k],
                            ids[k]);
        scores.prediction[k] = names_class(found, synonyms, goals[k]) ? goals[k] : -1;
    }
    return (answered.count ||
            rap_fail(error, RAP_INPUT, "%s has no labelAnnotations for any image", path)) &&
           rap_summary_add(summary, &answered, &scores, per_image, error);
}

bool rap_score_responses(json_t *summary, const rap_images *images, const char *path,
                         const char *synonyms, bool per_image, const rap_monitor *monitor,
                         rap_error *error)
{
    rap_pool pool = {0};
    rap_synonyms words = {0};
    json_t *responses = NULL, *victims = json_object_get(summary, "victims");
    const bool ok = (synonyms || rap_fail(error, RAP_INPUT, "--responses needs --synonyms")) &&
                    rap_synonyms_read(synonyms, &words, error) &&
                    (responses = gather(images, path, error)) &&
                    judge(summary, images, responses, &words, path, per_image, &pool, error);
    const size_t answered = json_integer_value(
        json_object_get(json_array_get(victims, json_array_size(victims) - 1), "n"));
    if (ok && answered < images->count)
        rap_notice(monitor, "%zu of %zu images have no usable response, and are left out",
                   images->count - answered, images->count);
    json_decref(responses);
    rap_synonyms_close(&words);
    rap_pool_free(&pool);
    return ok;
}
