#include "host/sweep/score.h"

#include <math.h>
#include <stdlib.h>

#include "host/sweep/responses.h"
#include "host/sweep/summary.h"
#include "host/sweep/units.h"

static float margin_of(const float *logits, int classes, int32_t goal)
{
    float rival = -INFINITY;
    for (int32_t c = 0; c < classes; c++)
        rival = c != goal && logits[c] > rival ? logits[c] : rival;
    return logits[goal] - rival;
}

static bool check_classes(const rap_images *images, const rap_model *victim, rap_error *error)
{
    for (size_t i = 0; i < images->count; i++) {
        const uint32_t label = images->labels[i],
                       goal = images->targets ? (uint32_t)images->targets[i] : label;
        if (rap_max(label, goal) >= (size_t)victim->classes)
            return rap_fail(error, RAP_INPUT, "%s has %d classes, but image %s needs class %d",
                            victim->name, victim->classes, images->ids[i],
                            (int32_t)rap_max(label, goal));
    }
    return true;
}

bool rap_check_victims(const rap_images *images, const char *const *names, size_t count,
                       const rap_monitor *monitor, rap_error *error)
{
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        rap_victim victim;
        ok = rap_victim_open(&victim, names[i], images->height, images->width, monitor, error) &&
             check_classes(images, victim.model, error);
        rap_victim_close(&victim);
    }
    return ok;
}

static bool score_blocks(const rap_exam *exam, rap_victim *victim, rap_scores *scores,
                         const rap_monitor *monitor, rap_error *error)
{
    const rap_images *images = &exam->images;
    const int32_t *goals = images->targets ? images->targets : images->labels;
    const size_t capacity = victim->capacity;
    const int classes = victim->model->classes;
    rap_pool pool = {0};
    uint8_t *pixels =
        rap_pool_alloc(&pool, capacity, (size_t)images->height * images->width * 3, error);
    float *logits = rap_pool_alloc(&pool, capacity * classes, sizeof *logits, error);
    const char *task = rap_pool_printf(&pool, error, "scoring %s", scores->name);
    bool ok = pixels && logits && task;
    for (size_t first = 0; ok && first < images->count; first += capacity) {
        const size_t count = rap_min(capacity, images->count - first);
        for (rap_version v = 0; ok && v < exam->versions; v++) {
            const size_t row = v * images->count;
            int32_t *predictions = scores->prediction + row;
            float *margins = scores->margin + row;
            if (v == RAP_CLEAN && exam->known) {
                memcpy(predictions + first, exam->known->prediction + row + first,
                       count * sizeof *predictions);
                memcpy(margins + first, exam->known->margin + row + first, count * sizeof *margins);
                continue;
            }
            ok = exam->read(exam->source, v, first, count, pixels, error) &&
                 (rap_victim_judge(victim, count, pixels, images->ids + first, logits,
                                   predictions + first, error) ||
                  rap_fail_in(error, "%s", scores->name));
            for (size_t i = 0; ok && i < count; i++)
                margins[first + i] = margin_of(logits + i * classes, classes, goals[first + i]);
        }
        ok = ok && rap_progress(monitor, task, "images", (double)(first + count),
                                (double)images->count, error);
    }
    rap_pool_free(&pool);
    return ok;
}

bool rap_score(const rap_exam *exam, rap_victim *victim, const char *device, rap_pool *pool,
               rap_scores *scores, const rap_monitor *monitor, rap_error *error)
{
    const rap_images *images = &exam->images;
    if (!check_classes(images, victim->model, error) ||
        (!victim->classifier && !rap_victim_compile(victim, device, images->count, error)))
        return false;
    const rap_backend *backend = victim->classifier->engine.backend;
    return rap_scores_alloc(pool, images->count, exam->versions, scores, error) &&
           (scores->name = rap_pool_printf(pool, error, "%s", victim->name)) &&
           (scores->sha256 = rap_pool_printf(pool, error, "%s", victim->sha256)) &&
           (scores->device =
                rap_pool_printf(pool, error, "%s; %s", backend->device, backend->libraries)) &&
           score_blocks(exam, victim, scores, monitor, error);
}

static bool read_result(const void *source, rap_version version, size_t first, size_t count,
                        uint8_t *pixels, rap_error *error)
{
    return rap_result_read(source, version, first, count, pixels, error);
}

rap_exam rap_exam_of(const rap_result *result)
{
    return (rap_exam){result->images, result->versions, read_result, result, NULL};
}

bool rap_find_scores(const rap_result *result, const char *name, const char *sha256, rap_pool *pool,
                     rap_scores *scores, rap_error *error)
{
    for (size_t i = 0, count = rap_result_victim_count(result); i < count; i++) {
        if (!rap_result_read_scores(result, i, pool, scores, error))
            return false;
        if (strcmp(scores->name, name) == 0)
            return strcmp(scores->sha256, sha256) == 0 ||
                   rap_fail(error, RAP_INPUT,
                            "%s holds scores of other weights under the name %s; give these "
                            "another name",
                            result->path, name);
    }
    scores->name = NULL;
    return true;
}

/* Another process may have added the same victim meanwhile. */
static bool add_scores(rap_result *copy, const void *context, rap_error *error)
{
    const rap_scores *scores = context;
    rap_scores held;
    return rap_find_scores(copy, scores->name, scores->sha256, &copy->pool, &held, error) &&
           (held.name || rap_result_add_scores(copy, scores, error));
}

static bool obtain_scores(rap_result *result, const char *name, const char *device,
                          rap_scores *scores, const rap_monitor *monitor, rap_error *error)
{
    const rap_exam exam = rap_exam_of(result);
    rap_victim victim;
    bool ok =
        rap_victim_open(&victim, name, exam.images.height, exam.images.width, monitor, error) &&
        rap_find_scores(result, victim.name, victim.sha256, &result->pool, scores, error);
    if (ok && !scores->name) {
        ok = rap_score(&exam, &victim, device, &result->pool, scores, monitor, error);
        if (ok && rap_result_is_writable(result))
            ok = rap_result_amend(result, add_scores, scores, monitor, error);
        else if (ok)
            rap_notice(monitor, "%s is read-only, so the scores of %s are not stored in it",
                       result->path, name);
    }
    rap_victim_close(&victim);
    return ok;
}

json_t *rap_score_result(const char *path, const rap_config *config, bool per_image,
                         const rap_monitor *monitor, rap_error *error)
{
    const char *victims = config->victims;
    rap_result result;
    const char *names[RAP_MOST_MODELS];
    size_t count = 0;
    json_t *summary = NULL;
    bool ok = rap_result_open(&result, path, false, error) &&
              (!victims || rap_model_names(&result.pool, victims, names, &count, error)) &&
              (count < 2 || rap_check_victims(&result.images, names, count, monitor, error)) &&
              (summary = rap_summary_new(&result.images, result.config, error));
    count = ok && !victims && !config->responses ? rap_result_victim_count(&result) : count;
    for (size_t i = 0; ok && i < count; i++) {
        rap_scores scores;
        ok = (victims ? obtain_scores(&result, names[i], config->device, &scores, monitor, error)
                      : rap_result_read_scores(&result, i, &result.pool, &scores, error)) &&
             rap_summary_add(summary, &result.images, &scores, per_image, error);
    }
    ok = ok &&
         (!config->responses || rap_score_responses(summary, &result.images, config->responses,
                                                    config->synonyms, per_image, monitor, error));
    if (rap_result_close(&result, ok, error))
        return summary;
    json_decref(summary);
    return NULL;
}
