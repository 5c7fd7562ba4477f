#include "host/sweep/score.h"

#include <math.h>

static float margin_of(const float *logits, int classes, int32_t goal)
{
    float rival = -INFINITY;
    for (int32_t c = 0; c < classes; c++)
        rival = c != goal && logits[c] > rival ? logits[c] : rival;
    return logits[goal] - rival;
}

static bool check_classes(const rap_images *images, const rap_victim *victim, rap_error *error)
{
    for (size_t i = 0; i < images->count; i++) {
        const uint32_t label = images->labels[i],
                       goal = images->targets ? (uint32_t)images->targets[i] : label;
        if (rap_max(label, goal) >= (size_t)victim->model->classes)
            return rap_fail(error, RAP_INPUT, "%s has %d classes, but image %s needs class %d",
                            victim->name, victim->model->classes, images->ids[i],
                            (int32_t)rap_max(label, goal));
    }
    return true;
}

typedef struct {
    const rap_image_source *source;
    rap_victim *victim;
    uint8_t *pixels; /* [capacity][height][width][3] */
    float *logits;   /* [capacity][classes] */
} scorer;

static bool score_block(const scorer *s, rap_version version, size_t first, size_t count,
                        rap_scores *scores, rap_error *error)
{
    const rap_images *images = &s->source->images;
    const int32_t *goals = images->targets ? images->targets : images->labels;
    const int classes = s->victim->model->classes;
    const size_t at = version * images->count + first;
    if (!s->source->read(s->source->source, version, first, count, s->pixels, error))
        return false;
    if (!rap_victim_judge(s->victim, count, s->pixels, images->ids + first, s->logits,
                          scores->prediction + at, error))
        return rap_fail_in(error, "%s", s->victim->name);
    for (size_t i = 0; i < count; i++)
        scores->margin[at + i] = margin_of(s->logits + i * classes, classes, goals[first + i]);
    return true;
}

bool rap_score(const rap_image_source *source, rap_victim *victim, const rap_scores *known,
               rap_pool *pool, rap_scores *scores, const rap_monitor *monitor, rap_error *error)
{
    const rap_images *images = &source->images;
    const size_t total = images->count, capacity = victim->capacity;
    if (!check_classes(images, victim, error) ||
        !rap_scores_alloc(pool, total, source->versions, scores, error))
        return false;
    if (known) {
        const size_t row = RAP_CLEAN * total;
        memcpy(scores->prediction + row, known->prediction + row, total * sizeof(int32_t));
        memcpy(scores->margin + row, known->margin + row, total * sizeof(float));
    }
    rap_pool buffers = {0};
    const scorer s = {.source = source,
                      .victim = victim,
                      .pixels = rap_pool_alloc(&buffers, capacity,
                                               (size_t)images->height * images->width * 3, error),
                      .logits = rap_pool_alloc(&buffers, capacity * victim->model->classes,
                                               sizeof(float), error)};
    const char *task = rap_pool_printf(&buffers, error, "scoring %s", victim->name);
    bool ok = s.pixels && s.logits && task;
    for (size_t first = 0; ok && first < total; first += capacity) {
        const size_t count = rap_min(capacity, total - first);
        for (rap_version v = 0; ok && v < source->versions; v++)
            ok = (v == RAP_CLEAN && known) || score_block(&s, v, first, count, scores, error);
        ok = ok &&
             rap_progress(monitor, task, "images", (double)(first + count), (double)total, error);
    }
    rap_pool_free(&buffers);
    return ok;
}
