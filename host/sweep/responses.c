#include "host/sweep/responses.h"

#include <stdlib.h>

#include "host/base/files.h"
#include "host/io/synonyms.h"
#include "host/sweep/summary.h"
#include "models/files/config.h"

enum { TOP = 10 };

static double score_of(json_t *label)
{
    return json_number_value(json_object_get(label, "score"));
}

/* Whether one of the ten labels with the highest scores names the class. A tie goes by order. */
static bool names_class(json_t *labels, const rap_synonyms *synonyms, int32_t class)
{
    json_t *label = NULL;
    size_t i = 0;
    json_array_foreach (labels, i, label) {
        const char *text = json_string_value(json_object_get(label, "description"));
        if (!text || !rap_is_synonym(synonyms, class, text))
            continue;
        size_t ahead = 0;
        for (size_t k = 0; k < json_array_size(labels); k++) {
            const double other = score_of(json_array_get(labels, k));
            ahead += other > score_of(label) || (other == score_of(label) && k < i);
        }
        if (ahead < TOP)
            return true;
    }
    return false;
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
        json_t *response = json_array_get(responses, i),
               *found = json_object_get(response, "labelAnnotations");
        found = found ? found : json_object_get(response, "label_annotations");
        if (!json_array_size(found))
            continue;
        const size_t k = answered.count++;
        ids[k] = images->ids[i];
        labels[k] = images->labels[i];
        goals[k] = images->targets ? images->targets[i] : labels[k];
        if (!rap_is_synonym(synonyms, goals[k], NULL))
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
    rap_synonyms words;
    json_t *responses = NULL, *victims = json_object_get(summary, "victims");
    const bool ok = (synonyms || rap_fail(error, RAP_INPUT, "--responses needs --synonyms")) &&
                    rap_synonyms_read(&pool, synonyms, &words, error) &&
                    (responses = gather(images, path, error)) &&
                    judge(summary, images, responses, &words, path, per_image, &pool, error);
    const size_t answered = json_integer_value(
        json_object_get(json_array_get(victims, json_array_size(victims) - 1), "n"));
    if (ok && answered < images->count)
        rap_notice(monitor, "%zu of %zu images have no usable response, and are left out",
                   images->count - answered, images->count);
    json_decref(responses);
    rap_pool_free(&pool);
    return ok;
}
