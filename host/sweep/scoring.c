#include "host/sweep/scoring.h"

#include "host/base/hash.h"
#include "host/sweep/units.h"

/* The victims that a result holds, without their arrays. */
typedef struct {
    rap_scores *victims;
    size_t count;
} stored_victims;

/* It has room for a list of new ones. Without a result it is empty. */
static bool list_stored(const rap_result *result, rap_pool *pool, stored_victims *stored,
                        rap_error *error)
{
    stored->count = result ? rap_result_victim_count(result) : 0;
    stored->victims =
        rap_pool_alloc(pool, stored->count + RAP_MOST_MODELS, sizeof(rap_scores), error);
    for (size_t i = 0; stored->victims && i < stored->count; i++)
        if (!rap_result_read_victim(result, i, pool, &stored->victims[i], error))
            return false;
    return stored->victims != NULL;
}

/* These return `count` if there is none. */
static size_t find_identity(const rap_scores *list, size_t count, const rap_cached_victim *victim)
{
    size_t i = 0;
    while (i < count && strcmp(list[i].identity, victim->identity.hex) != 0)
        i++;
    return i;
}

static size_t find_name(const rap_scores *list, size_t count, const rap_cached_victim *victim)
{
    size_t i = 0;
    while (i < count && strcmp(list[i].name, victim->name) != 0)
        i++;
    return i;
}

/* A victim's name must not stay on another model's scores, and a name that the user chose with
 * ALIAS= is always stored. Another spelling of a path is not. */
static bool is_lacking(const stored_victims *stored, const rap_cached_victim *victim)
{
    const size_t named = find_name(stored->victims, stored->count, victim);
    if (named < stored->count)
        return strcmp(stored->victims[named].identity, victim->identity.hex) != 0;
    return strlen(victim->name) < strlen(victim->asked) ||
           find_identity(stored->victims, stored->count, victim) == stored->count;
}

bool rap_scores_lacking(const rap_result *result, rap_victim_list victims, rap_scoring_left *left,
                        rap_error *error)
{
    rap_pool pool = {0};
    stored_victims stored;
    const bool ok = list_stored(victims.count ? result : NULL, &pool, &stored, error);
    *left = (rap_scoring_left){0};
    for (size_t i = 0; ok && i < victims.count; i++) {
        const bool lacking = is_lacking(&stored, victims.items[i]);
        const size_t held = find_identity(stored.victims, stored.count, victims.items[i]);
        left->lacking += lacking;
        left->unchecked += lacking || !stored.victims[held].checked;
    }
    rap_pool_free(&pool);
    return ok;
}

static bool read_result(const void *source, rap_version version, size_t first, size_t count,
                        uint8_t *pixels, rap_error *error)
{
    return rap_result_read(source, version, first, count, pixels, error);
}

rap_image_source rap_result_source(const rap_result *result)
{
    return (rap_image_source){.images = result->images,
                              .versions = result->versions,
                              .read = read_result,
                              .source = result};
}

static bool mark_white_box(json_t *record, rap_cached_victim *victim, rap_scores *scores,
                           rap_error *error)
{
    json_t *surrogates = json_object_get(record, "surrogates"), *surrogate = NULL;
    size_t i = 0;
    json_array_foreach (surrogates, i, surrogate) {
        const char *identity = json_string_value(json_object_get(surrogate, "identity"));
        json_t *fingerprint = json_array_get(json_object_get(record, "fingerprints"), i);
        scores->white_box = identity ? strcmp(identity, victim->model_identity.hex) == 0
                                     : rap_result_has_weights(record, victim->name, victim->sha256);
        if (!scores->white_box && json_is_array(fingerprint)) {
            if (!victim->has_fingerprint &&
                !rap_fingerprint_of(victim->victim.classifier, &victim->fingerprint, error))
                return rap_fail_in(error, "%s", victim->name);
            victim->has_fingerprint = true;
            scores->white_box = rap_fingerprint_matches(&victim->fingerprint, fingerprint);
        }
        if (scores->white_box)
            break;
    }
    return true;
}

/* What clean scores depend on: the images, their names and the classes in the margin. */
static uint64_t clean_key_of(const rap_result *result)
{
    const rap_images *images = &result->images;
    const char *data =
        json_string_value(json_object_get(json_object_get(result->config, "data"), "sha256"));
    return rap_hash(rap_hash_text(data ? data : result->path) + (uint64_t)images->height,
                    images->targets ? images->targets : images->labels,
                    images->count * sizeof *images->labels);
}

static bool remember_clean_scores(rap_cached_victim *victim, uint64_t key, size_t count,
                                  const rap_scores *scores, rap_error *error)
{
    rap_pool_free(&victim->latest_pool);
    victim->clean_key = 0;
    if (!rap_scores_alloc(&victim->latest_pool, count, RAP_SNAPSHOTS, &victim->latest, error))
        return false;
    memcpy(victim->latest.prediction, scores->prediction, RAP_SNAPSHOTS * count * sizeof(int32_t));
    memcpy(victim->latest.margin, scores->margin, RAP_SNAPSHOTS * count * sizeof(float));
    victim->clean_key = key;
    return true;
}

static bool compute(const rap_scoring *s, const rap_image_source *source, const rap_result *result,
                    rap_cached_victim *victim, rap_pool *pool, rap_scores *scores, rap_error *error)
{
    if (!rap_victim_prepare(victim, &source->images, s->device, s->monitor, error))
        return false;
    if (s->checker && !rap_check_victim(s->checker, s->clean, victim, s->device, error))
        return false;
    const uint64_t key = result ? clean_key_of(result) : 0;
    const bool known = key && key == victim->clean_key;
    if (!rap_score(source, &victim->victim, known ? &victim->latest : NULL, pool, scores,
                   s->monitor, error))
        return false;
    if (s->keep_compiled && !known &&
        !remember_clean_scores(victim, key, source->images.count, scores, error))
        return false;
    const rap_backend *backend = victim->victim.classifier->engine.backend;
    scores->checked = s->label_check;
    scores->device = rap_pool_printf(pool, error, "%s; %s", backend->device, backend->libraries);
    return scores->device && (!result || mark_white_box(result->config, victim, scores, error));
}

static bool reuse(const rap_scoring *s, const rap_result *result, size_t index,
                  rap_cached_victim *victim, rap_pool *pool, rap_scores *scores, rap_error *error)
{
    return rap_result_read_scores(result, index, pool, scores, error) &&
           (scores->checked || !s->checker ||
            rap_check_victim(s->checker, s->clean, victim, s->device, error));
}

bool rap_score_victims(const rap_scoring *scoring, const rap_image_source *source,
                       const rap_result *result, rap_scored *scored, rap_error *error)
{
    stored_victims stored;
    if (!list_stored(result, &scored->pool, &stored, error))
        return false;
    for (; scored->count < scoring->victims.count; scored->count++) {
        rap_cached_victim *victim = scoring->victims.items[scored->count];
        rap_scores *scores = &scored->scores[scored->count];
        const size_t twin = find_identity(scored->scores, scored->count, victim),
                     held = find_identity(stored.victims, stored.count, victim);
        bool ok = true;
        if (twin < scored->count)
            *scores = scored->scores[twin];
        else if (held < stored.count)
            ok = reuse(scoring, result, held, victim, &scored->pool, scores, error);
        else
            ok = compute(scoring, source, result, victim, &scored->pool, scores, error);
        if (!scoring->keep_compiled)
            rap_victim_rest(victim);
        if (!ok)
            return false;
        scores->name = victim->name;
        scores->identity = victim->identity.hex;
        scores->sha256 = victim->sha256;
    }
    return true;
}

/* Names are taken from other models' scores first, since that can leave a victim without any. */
bool rap_scores_store(rap_result *result, const rap_scoring *scoring, const rap_scored *scored,
                      rap_error *error)
{
    stored_victims stored;
    if (!list_stored(result, &result->pool, &stored, error))
        return false;
    for (int appending = 0; appending < 2; appending++)
        for (size_t i = 0; i < scored->count; i++) {
            const rap_cached_victim *victim = scoring->victims.items[i];
            const size_t index = find_name(stored.victims, stored.count, victim);
            if (!is_lacking(&stored, victim) || (index == stored.count && !appending))
                continue;
            if (index < stored.count && *stored.victims[index].identity && !scoring->keep_compiled)
                rap_notice(scoring->monitor,
                           "%s is not the model that was scored under that name, so its scores "
                           "replace those",
                           victim->name);
            if (!rap_result_write_scores(result, index, &scored->scores[i], error))
                return false;
            stored.victims[index] = scored->scores[i];
            stored.count += index == stored.count;
        }
    return true;
}

typedef struct {
    const rap_scoring *scoring;
    const rap_scored *scored;
} amendment;

/* Another process may have added the same victims meanwhile. */
static bool store_in_copy(rap_result *copy, const void *context, rap_error *error)
{
    const amendment *a = context;
    return rap_scores_store(copy, a->scoring, a->scored, error);
}

bool rap_score_finished(const rap_scoring *scoring, const rap_result *result, rap_scored *scored,
                        rap_error *error)
{
    const rap_image_source source = rap_result_source(result);
    const bool whole = rap_score_victims(scoring, &source, result, scored, error);
    const rap_victim_list done = {.items = scoring->victims.items, .count = scored->count};
    rap_error later, *cause = whole ? error : &later; /* the first failure is the one reported */
    rap_scoring_left left;
    if (!rap_scores_lacking(result, done, &left, cause))
        return false;
    if (!left.lacking)
        return whole;
    if (!rap_result_is_writable(result)) {
        rap_notice(scoring->monitor, "%s is read-only, so the new scores are not stored in it",
                   result->path);
        return whole;
    }
    const amendment change = {.scoring = scoring, .scored = scored};
    return rap_result_amend(result, store_in_copy, &change, scoring->monitor, cause) && whole;
}
