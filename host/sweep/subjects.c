#include "host/sweep/subjects.h"

#include <stdio.h>
#include <stdlib.h>

#include "host/base/hash.h"
#include "host/sweep/score.h"
#include "kernels/random.h"

enum { FEWEST_TO_JUDGE = 20, CHECKED_IMAGES = 24, BYTES_AT_ONCE = 16 << 20 };

bool rap_entries_as_images(rap_pool *pool, const rap_dataset *dataset, const rap_entry *entries,
                           size_t count, bool targeted, rap_images *images, rap_error *error)
{
    const char **ids = (const char **)rap_pool_alloc(pool, count, sizeof *ids, error);
    int32_t *classes = rap_pool_alloc(pool, 2 * count, sizeof *classes, error);
    if (!ids || !classes)
        return false;
    for (size_t i = 0; i < count; i++) {
        ids[i] = entries[i].id;
        classes[i] = entries[i].label;
        classes[count + i] = entries[i].target;
    }
    *images = (rap_images){count,
                           dataset->height,
                           dataset->width,
                           NULL,
                           ids,
                           classes,
                           targeted ? classes + count : NULL};
    return true;
}

/* Chains one image's name, classes and pixels onto a digest. */
static bool extend_digest(rap_digest *digest, const rap_entry *entry, bool targets,
                          const uint8_t *pixels, size_t size, rap_error *error)
{
    rap_digest image;
    char line[512];
    if (!rap_digest_of(pixels, size, &image, error))
        return false;
    snprintf(line, sizeof line, "%s %s %d %d %s", digest->hex, image.hex, entry->label,
             targets ? entry->target : -1, entry->id);
    return rap_digest_of(line, strlen(line), digest, error);
}

static bool hash_entries(const rap_dataset *dataset, const rap_entry *entries, size_t count,
                         bool targets, rap_digest *digest, const rap_monitor *monitor,
                         rap_error *error)
{
    const size_t size = rap_dataset_image_bytes(dataset),
                 most = rap_min(count, BYTES_AT_ONCE / size + 1);
    uint8_t *pixels = rap_alloc(most, size, error);
    bool ok = pixels != NULL;
    for (size_t first = 0; ok && first < count; first += most) {
        const size_t block = rap_min(most, count - first);
        ok = rap_dataset_read(dataset, entries + first, block, pixels, error) &&
             rap_progress(monitor, "reading", "images", (double)(first + block), (double)count,
                          error);
        for (size_t i = 0; ok && i < block; i++)
            ok =
                extend_digest(digest, &entries[first + i], targets, pixels + i * size, size, error);
    }
    free(pixels);
    return ok;
}

/* Takes each image with the chance that leaves the sample exactly full at the end. */
static bool sample_partners(rap_subjects *s, long seed, rap_error *error)
{
    const rap_dataset *dataset = &s->dataset;
    const size_t wanted = rap_min(dataset->total, RAP_MOST_PARTNERS);
    uint32_t key[2];
    rap_random_key(seed, 0, key);
    s->partners = rap_pool_alloc(&s->dataset.pool, wanted, sizeof *s->partners, error);
    for (size_t i = 0; s->partners && i < dataset->total; i++) {
        const uint32_t word = rap_draw(key, RAP_STREAM_POOL, 0, 0, (uint32_t)i).word[0];
        if ((size_t)rap_below(word, (int)(dataset->total - i)) < wanted - s->partner_count)
            s->partners[s->partner_count++] = dataset->entries[i];
    }
    return s->partners != NULL;
}

static bool has_file_targets(const rap_config *config)
{
    return config->targeted && !config->target;
}

bool rap_subjects_serve(const rap_subjects *s, const rap_config *opened, const rap_config *config)
{
    const bool partners = config->schedule.partners;
    return opened->size == config->size && opened->crop == config->crop &&
           opened->limit == config->limit &&
           strcmp(opened->labels ? opened->labels : "", config->labels ? config->labels : "") ==
               0 &&
           has_file_targets(opened) == has_file_targets(config) &&
           opened->schedule.partners == partners &&
           (!partners || opened->seed == config->seed || s->dataset.total <= RAP_MOST_PARTNERS);
}

bool rap_subjects_open(rap_subjects *s, const rap_job *job, const rap_config *config,
                       rap_error *error)
{
    const rap_dataset_spec spec = {job->inputs,
                                   job->input_count,
                                   config->labels,
                                   config->limit,
                                   (int)config->size,
                                   config->crop,
                                   job->images,
                                   0,
                                   config->class_order == RAP_ORDER_TEXT};
    const rap_monitor *monitor = job->monitor;
    const rap_dataset *dataset = &s->dataset;
    *s = (rap_subjects){0};
    return rap_dataset_open(&s->dataset, &spec, monitor, error) &&
           rap_check_image_size(dataset->height, dataset->width, error) &&
           hash_entries(dataset, dataset->entries, dataset->count, has_file_targets(config),
                        &s->digests.images, monitor, error) &&
           (!config->schedule.partners ||
            (sample_partners(s, config->seed, error) &&
             hash_entries(dataset, s->partners, s->partner_count, false, &s->digests.partners,
                          monitor, error)));
}

/* Replaces the entries' labels by the surrogate's predictions. */
static bool predict(const rap_dataset *dataset, rap_entry *entries, size_t count,
                    const rap_config *config, const rap_ensemble *surrogates,
                    const rap_monitor *monitor, rap_error *error)
{
    rap_classifier_spec spec = {
        config->device, RAP_PRECISION_FP32, dataset->height, dataset->width, false, count, NULL};
    rap_classifier *classifier =
        rap_config_shares(config, surrogates->count, &spec.shares, error)
            ? rap_classifier_create(&spec, surrogates->models, surrogates->count, error)
            : NULL;
    if (!classifier)
        return false;
    const size_t capacity = rap_engine_capacity(&classifier->engine);
    const int classes = classifier->logits->c;
    uint8_t *pixels = rap_alloc(capacity, rap_dataset_image_bytes(dataset), error);
    float *logits = rap_alloc(capacity * classes, sizeof *logits, error);
    bool ok = pixels && logits;
    for (size_t first = 0; ok && first < count; first += capacity) {
        const size_t block = rap_min(capacity, count - first);
        ok = rap_dataset_read(dataset, entries + first, block, pixels, error) &&
             rap_classifier_logits(classifier, block, pixels, logits, error) &&
             rap_progress(monitor, "classifying", "images", (double)(first + block), (double)count,
                          error);
        for (size_t i = 0; ok && i < block; i++)
            entries[first + i].label = rap_prediction(logits + i * classes, classes);
    }
    free(pixels);
    free(logits);
    rap_classifier_free(classifier);
    return ok;
}

bool rap_check_accuracy(const rap_dataset *dataset, const int32_t *labels,
                        const int32_t *predictions, size_t count, const rap_model *model,
                        rap_error *error)
{
    size_t right[3] = {0}; /* with the labels less 1, as they are, and plus 1 */
    for (size_t i = 0; i < count; i++)
        if (abs(predictions[i] - labels[i]) <= 1)
            right[predictions[i] - labels[i] + 1]++;
    const double chance = (double)count * (1.0 / model->classes + 0.05);
    if (count < FEWEST_TO_JUDGE || model->weights.random || (double)right[1] > chance)
        return true;
    const int shift = right[0] > right[2] ? -1 : 1;
    char cure[96] = "no shift by 1 would cure it, so they may be in another order";
    if ((double)right[1 + shift] > 2 * chance)
        snprintf(cure, sizeof cure, "%s 1 would make it %zu, so they seem to count from %d",
                 shift > 0 ? "adding" : "subtracting", right[1 + shift], dataset->base - shift);
    return rap_fail(
        error, RAP_INPUT,
        "%s: %s agrees with only %zu of %zu labels on clean images; %s (--no-label-check goes on)",
        dataset->label_file, model->name, right[1], count, cure);
}

/* Judges images from all over the data set, since it may be sorted by class. */
static bool check_labels_at(rap_dataset dataset, int size, const rap_config *config,
                            const rap_ensemble *surrogates, const rap_monitor *monitor,
                            rap_error *error)
{
    if (size)
        dataset.size = dataset.height = dataset.width = size;
    const size_t count = rap_min(dataset.count, CHECKED_IMAGES);
    rap_entry sample[CHECKED_IMAGES];
    int32_t labels[CHECKED_IMAGES], predictions[CHECKED_IMAGES];
    for (size_t i = 0; i < count; i++) {
        sample[i] = dataset.entries[i * dataset.count / count];
        labels[i] = sample[i].label;
    }
    if (!predict(&dataset, sample, count, config, surrogates, monitor, error))
        return false;
    for (size_t i = 0; i < count; i++)
        predictions[i] = sample[i].label;
    return rap_check_accuracy(&dataset, labels, predictions, count, surrogates->models[0], error);
}

bool rap_subjects_label(rap_subjects *s, const rap_config *config, const rap_ensemble *surrogates,
                        const rap_monitor *monitor, rap_error *error)
{
    rap_dataset *dataset = &s->dataset;
    if (!dataset->label_file) {
        rap_notice(monitor, "there are no labels, so the surrogate's clean predictions serve");
        return predict(dataset, dataset->entries, dataset->count, config, surrogates, monitor,
                       error) &&
               (!s->partner_count || predict(dataset, s->partners, s->partner_count, config,
                                             surrogates, monitor, error));
    }
    /* A model may fail at a small size through no fault of the labels, so its own size decides. */
    return !config->label_check || dataset->count < FEWEST_TO_JUDGE ||
           check_labels_at(*dataset, 0, config, surrogates, monitor, error) ||
           (error->status == RAP_INPUT && check_labels_at(*dataset, surrogates->models[0]->size,
                                                          config, surrogates, monitor, error));
}

static bool has_random_targets(const rap_config *config)
{
    return config->target && strcasecmp(config->target, "random") == 0;
}

bool rap_subjects_check(const rap_subjects *s, const rap_config *config, int classes,
                        rap_error *error)
{
    if (config->target && !has_random_targets(config) &&
        (uint32_t)rap_class_number(config->target) >= (uint32_t)classes)
        return rap_fail(error, RAP_INPUT,
                        "target must be 'random' or a class from 0 to %d, not '%s'", classes - 1,
                        config->target);
    return rap_dataset_check_classes(&s->dataset, classes, has_file_targets(config), error);
}

void rap_subjects_aim(rap_subjects *s, const rap_config *config, int classes)
{
    rap_entry *entries = s->dataset.entries;
    for (rap_entry *e = entries; config->target && e < entries + s->dataset.count; e++) {
        uint32_t key[2];
        rap_random_key(config->seed, rap_hash_text(e->id), key);
        const int other = rap_below(rap_draw(key, RAP_STREAM_TARGET, 0, 0, 0).word[0], classes - 1);
        e->target = has_random_targets(config) ? other + (other >= e->label)
                                               : rap_class_number(config->target);
    }
}
