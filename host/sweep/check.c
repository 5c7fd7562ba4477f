#include "host/sweep/check.h"

#include <stdio.h>

#include "host/base/hash.h"
#include "host/sweep/agreement.h"
#include "weights/json.h"

enum { FIRST_BLOCK = 8 }; /* enough for a model that works; later blocks double the count */

/* What one model did on one set of clean images. */
typedef struct rap_measurement {
    uint64_t key;
    rap_agreement agreement;
    int better_size; /* the model's own, if it is only the run's size that it fails at; or 0 */
    bool normalises_levels;
    json_t *fingerprint; /* of a surrogate */
    struct rap_measurement *next;
} measurement;

static rap_images size_of(const rap_clean_images *clean)
{
    const rap_dataset *dataset = clean->dataset;
    return (rap_images){.count = rap_max(clean->count, 1),
                        .height = dataset ? dataset->height : clean->source->images.height,
                        .width = dataset ? dataset->width : clean->source->images.width};
}

/* One job has one data set, which its cells may read in several ways. */
static uint64_t key_of(const rap_clean_images *clean, const char *identity)
{
    const rap_images size = size_of(clean);
    const rap_dataset *dataset = clean->dataset;
    const double facts[] = {(double)clean->count, size.height, size.width,
                            dataset ? dataset->crop : 0.0};
    uint64_t key = rap_hash(rap_hash_text(identity), facts, sizeof facts);
    for (size_t i = 0; dataset && i < rap_min(clean->count, RAP_MOST_CHECKED); i++) {
        const rap_entry *entry =
            &dataset->entries[i * clean->count / rap_min(clean->count, RAP_MOST_CHECKED)];
        key = rap_hash(rap_hash(key, entry->id, strlen(entry->id)), &entry->label,
                       sizeof entry->label);
    }
    return key;
}

static measurement *find(const rap_checker *checker, uint64_t key)
{
    measurement *m = checker->measurements;
    while (m && m->key != key)
        m = m->next;
    return m;
}

/* A step near the golden section visits every image once, and spreads any first few over the whole
 * data set, which may be sorted by class. */
static size_t stride_for(size_t count)
{
    size_t stride = (size_t)(0.618 * (double)count) + 1;
    while (rap_gcd((int64_t)count, (int64_t)stride) != 1)
        stride++;
    return stride;
}

/* Leaves `entry->id` NULL for an image past the run's limit that cannot be read. */
static bool read_clean(const rap_clean_images *clean, size_t index, rap_entry *entry,
                       uint8_t *pixels, rap_error *error)
{
    const rap_dataset *dataset = clean->dataset;
    if (!dataset) {
        const rap_image_source *source = clean->source;
        *entry =
            (rap_entry){.id = source->images.ids[index], .label = source->images.labels[index]};
        return source->read(source->source, RAP_CLEAN, index, 1, pixels, error);
    }
    *entry = dataset->entries[index];
    if (rap_dataset_read(dataset, entry, 1, pixels, error))
        return true;
    entry->id = NULL;
    return index >= dataset->count && error->status == RAP_INPUT;
}

typedef struct {
    const rap_clean_images *clean;
    rap_victim *victim;
    size_t stride, visited;
    uint8_t *pixels;
    float *logits;
} sampler;

static bool classify_next(sampler *s, size_t wanted, rap_agreement *agreement, rap_error *error)
{
    const size_t bytes = (size_t)s->victim->height * s->victim->width * 3;
    rap_entry entries[RAP_MOST_CHECKED];
    const char *ids[RAP_MOST_CHECKED];
    int32_t predictions[RAP_MOST_CHECKED];
    size_t count = 0;
    for (const size_t end = s->visited + wanted; s->visited < end; s->visited++) {
        if (!read_clean(s->clean, s->visited * s->stride % s->clean->count, &entries[count],
                        s->pixels + count * bytes, error))
            return false;
        ids[count] = entries[count].id;
        count += ids[count] != NULL;
    }
    if (count && !rap_victim_judge(s->victim, count, s->pixels, ids, s->logits, predictions, error))
        return rap_fail_in(error, "%s", s->victim->name);
    for (size_t i = 0; i < count; i++)
        rap_agreement_add(agreement, &entries[i], s->clean->dataset && s->clean->dataset->by_class,
                          predictions[i]);
    return true;
}

/* Takes images until the verdict is clear. The points at which it looks do not depend on the
 * device's capacity, so neither does the verdict. */
static bool sample(const rap_clean_images *clean, rap_victim *victim, rap_agreement *agreement,
                   const rap_monitor *monitor, rap_error *error)
{
    const int classes = victim->model->classes;
    const size_t most = rap_min(clean->count, RAP_MOST_CHECKED),
                 block = rap_min(victim->capacity, most);
    rap_pool pool = {0};
    sampler s = {
        .clean = clean,
        .victim = victim,
        .stride = stride_for(clean->count),
        .pixels = rap_pool_alloc(&pool, block, (size_t)victim->height * victim->width * 3, error),
        .logits = rap_pool_alloc(&pool, block * classes, sizeof(float), error)};
    bool ok = s.pixels && s.logits;
    *agreement = (rap_agreement){.classes = classes};
    while (ok && s.visited < most && !rap_agreement_is_clear(agreement)) {
        if (s.visited >= RAP_FEWEST_TO_JUDGE && rap_better_reading(agreement) != RAP_AS_GIVEN)
            break;
        const size_t end = rap_min(rap_max(2 * s.visited, FIRST_BLOCK), most);
        while (ok && s.visited < end)
            ok =
                classify_next(&s, rap_min(block, end - s.visited), agreement, error) &&
                rap_progress(monitor, "checking", "images", (double)s.visited, (double)most, error);
    }
    rap_pool_free(&pool);
    return ok;
}

/* A model may fail at a small size through no fault of the labels. */
static bool try_own_size(const rap_clean_images *clean, rap_model *model, measurement *m,
                         const rap_monitor *monitor, rap_error *error)
{
    rap_dataset resized = *clean->dataset;
    if (resized.height == model->size && resized.width == model->size)
        return true;
    resized.size = resized.height = resized.width = model->size;
    const rap_clean_images larger = {.dataset = &resized, .enabled = true, .count = clean->count};
    rap_victim victim = rap_victim_of(model);
    rap_agreement agreement;
    const bool ok =
        rap_victim_compile(&victim, "cpu", model->size, model->size, clean->count, error) &&
        sample(&larger, &victim, &agreement, monitor, error);
    rap_victim_release(&victim);
    if (ok && !rap_agreement_fails(&agreement, true))
        m->better_size = model->size;
    else if (ok && rap_better_reading(&agreement) != RAP_AS_GIVEN)
        m->agreement = agreement;
    return ok;
}

/* On pixels from 0 to 1, such a model sees nearly the same input for every image. */
static bool normalises_levels(const rap_model *model)
{
    return model->mean[0] > 2.0F;
}

/* Random weights are at chance by design. */
static bool is_exempt(const rap_clean_images *clean, const rap_model *model)
{
    return !clean->enabled || (model && model->weights.random);
}

/* Runs a compiled victim, and remembers what it did. */
static measurement *measure(rap_checker *checker, const rap_clean_images *clean, uint64_t key,
                            rap_victim *victim, rap_error *error)
{
    measurement *m = rap_pool_alloc(&checker->pool, 1, sizeof *m, error);
    if (!m)
        return NULL;
    *m = (measurement){.key = key,
                       .agreement = {.classes = victim->model->classes},
                       .normalises_levels = clean->enabled && normalises_levels(victim->model),
                       .next = checker->measurements};
    if (!is_exempt(clean, victim->model) &&
        !sample(clean, victim, &m->agreement, checker->monitor, error))
        return NULL;
    const bool unexplained = rap_agreement_fails(&m->agreement, false) &&
                             rap_better_reading(&m->agreement) == RAP_AS_GIVEN;
    if (unexplained && clean->dataset && !victim->defence_count &&
        !try_own_size(clean, victim->model, m, checker->monitor, error))
        return NULL;
    checker->measurements = m;
    return m;
}

static void name_cause(const rap_clean_images *clean, const measurement *m, bool defended,
                       char *cause, size_t size)
{
    const rap_agreement *a = &m->agreement;
    const rap_label_reading reading = rap_better_reading(a);
    const int shift = reading == RAP_PLUS_ONE ? 1 : -1;
    int32_t class = 0;
    const bool constant = rap_constant_prediction(a, &class);
    if (reading == RAP_TEXT_ORDER)
        snprintf(cause, size,
                 "with the class folders in ImageFolder's order it would be %zu, so %s",
                 a->right[reading],
                 clean->confirmed ? "its classes are not in the other models' order"
                                  : "give --class-order text");
    else if (reading != RAP_AS_GIVEN && clean->confirmed)
        snprintf(cause, size, "its classes seem to be shifted by %+d from the labels", shift);
    else if (reading != RAP_AS_GIVEN)
        snprintf(cause, size, "%s 1 would make it %zu, so the labels seem to count from %d",
                 shift > 0 ? "adding" : "subtracting", a->right[reading],
                 (clean->dataset ? clean->dataset->base : 0) - shift);
    else if (m->better_size)
        snprintf(cause, size, "it does well at its own size, so give --size %d", m->better_size);
    else if (defended)
        snprintf(cause, size, "the model may not have been trained for that defence");
    else if (constant)
        snprintf(cause, size,
                 "it nearly always predicts class %d, so check its normalisation and weights",
                 class);
    else
        snprintf(cause, size, "%s may be in another order, or its normalisation may be wrong",
                 clean->confirmed ? "another model does well, so its own classes" : "the labels");
}

static bool judge(const rap_clean_images *clean, const measurement *m, const char *name,
                  bool defended, rap_error *error)
{
    if (m->normalises_levels && !rap_agreement_is_clear(&m->agreement))
        return rap_fail(error, RAP_INPUT,
                        "the mean of %s is for levels from 0 to 255, but it gets pixels "
                        "from 0 to 1; divide its mean and std by 255 (--no-label-check goes on)",
                        name);
    if (!rap_agreement_fails(&m->agreement, clean->confirmed))
        return true;
    char cause[160];
    name_cause(clean, m, defended, cause, sizeof cause);
    return rap_fail(error, RAP_INPUT,
                    "%s agrees with only %zu of %zu labels on clean images (labels from %s); %s "
                    "(--no-label-check goes on)",
                    name, m->agreement.right[RAP_AS_GIVEN], m->agreement.count, clean->labels,
                    cause);
}

static measurement *measure_surrogate(rap_checker *checker, const rap_clean_images *clean,
                                      rap_model *model, rap_error *error)
{
    const uint64_t key = key_of(clean, model->identity);
    measurement *m = find(checker, key);
    if (m && m->fingerprint)
        return m;
    const rap_images size = size_of(clean);
    rap_victim victim = rap_victim_of(model);
    rap_fingerprint fingerprint;
    m = NULL;
    if (rap_victim_compile(&victim, "cpu", size.height, size.width, size.count, error) &&
        rap_fingerprint_of(victim.classifier, &fingerprint, error))
        m = measure(checker, clean, key, &victim, error);
    rap_victim_release(&victim);
    if (!m)
        return NULL;
    if (m->better_size)
        rap_notice(checker->monitor,
                   "%s is near chance at this size, though not at its own of %d pixels, so expect "
                   "a weak attack",
                   model->name, m->better_size);
    m->fingerprint = rap_fingerprint_json(&fingerprint);
    return rap_json_made(m->fingerprint, error) ? m : NULL;
}

bool rap_check_surrogates(rap_checker *checker, rap_clean_images *clean,
                          const rap_ensemble *surrogates, json_t *record, rap_error *error)
{
    const measurement *found[RAP_MOST_MODELS] = {0};
    json_t *fingerprints = json_array();
    if (json_object_set_new(record, "fingerprints", fingerprints) != 0)
        return rap_json_made(NULL, error);
    for (size_t i = 0; i < surrogates->count; i++) {
        rap_model *model = surrogates->models[i];
        const measurement *m = NULL;
        if (!model->weights.random && !(m = measure_surrogate(checker, clean, model, error)))
            return false;
        if (json_array_append(fingerprints, m ? m->fingerprint : json_null()) != 0)
            return rap_json_made(NULL, error);
        clean->confirmed = clean->confirmed || (m && rap_agreement_is_clear(&m->agreement));
        found[i] = m;
    }
    /* A weak surrogate makes a weak attack, but no rate is wrong for that. */
    for (size_t i = 0; i < surrogates->count; i++)
        if (found[i] && !found[i]->better_size &&
            !judge(clean, found[i], surrogates->models[i]->name, false, error))
            return false;
    clean->confirmed = clean->confirmed && clean->dataset->label_file;
    return json_object_set_new(record, "labels_confirmed", json_boolean(clean->confirmed)) == 0 ||
           rap_json_made(NULL, error);
}

static measurement *measure_victim(rap_checker *checker, const rap_clean_images *clean,
                                   uint64_t key, rap_cached_victim *cached, const char *device,
                                   rap_error *error)
{
    const rap_images size = size_of(clean);
    const bool compiled = cached->victim.classifier != NULL;
    measurement *m = NULL;
    if (rap_victim_prepare(cached, &size, cached->defended ? device : "cpu", checker->monitor,
                           error))
        m = measure(checker, clean, key, &cached->victim, error);
    if (!compiled)
        rap_victim_rest(cached);
    return m;
}

bool rap_check_victim(rap_checker *checker, rap_clean_images *clean, rap_cached_victim *victim,
                      const char *device, rap_error *error)
{
    if (is_exempt(clean, victim->victim.model))
        return true;
    const uint64_t key = key_of(clean, victim->identity.hex);
    const measurement *m = find(checker, key);
    m = m ? m : measure_victim(checker, clean, key, victim, device, error);
    if (!m || !judge(clean, m, victim->name, victim->defended, error))
        return false;
    if (rap_agreement_is_suspect(&m->agreement))
        rap_notice(
            checker->monitor,
            "%s agrees with only %zu of %zu labels on clean images, so it may count as fooled "
            "by anything; it takes %d images to be sure",
            victim->name, m->agreement.right[RAP_AS_GIVEN], m->agreement.count,
            RAP_FEWEST_TO_JUDGE);
    const bool predicted = clean->dataset && !clean->dataset->label_file;
    clean->confirmed = clean->confirmed || (!predicted && rap_agreement_is_clear(&m->agreement));
    return true;
}

void rap_checker_close(rap_checker *checker)
{
    for (measurement *m = checker->measurements; m; m = m->next)
        json_decref(m->fingerprint);
    rap_pool_free(&checker->pool);
    checker->measurements = NULL;
}
