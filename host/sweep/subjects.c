#include "host/sweep/subjects.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "host/base/hash.h"
#include "host/sweep/defence.h"
#include "kernels/random.h"

enum { LABELLED_FOR_CHECK = 32, BYTES_AT_ONCE = 16 << 20 };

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

/* Chains one image's name, classes and hash onto a digest. */
static bool extend_digest(rap_digest *digest, const rap_entry *entry, bool targets,
                          const rap_digest *image, rap_error *error)
{
    char line[256 + PATH_MAX];
    snprintf(line, sizeof line, "%s %s %d %d %s", digest->hex, image->hex, entry->label,
             targets ? entry->target : -1, entry->id);
    return rap_digest_of(line, strlen(line), digest, error);
}

/* Returns the hash of each image, from the data set's pool. */
static rap_digest *hash_entries(rap_dataset *dataset, const rap_entry *entries, size_t count,
                                bool targets, rap_digest *digest, const rap_monitor *monitor,
                                rap_error *error)
{
    const size_t size = rap_dataset_image_bytes(dataset),
                 most = rap_min(count, BYTES_AT_ONCE / size + 1);
    rap_digest *hashes = rap_pool_alloc(&dataset->pool, count, sizeof *hashes, error);
    uint8_t *pixels = rap_alloc(most, size, error);
    bool ok = hashes && pixels;
    for (size_t first = 0; ok && first < count; first += most) {
        const size_t block = rap_min(most, count - first);
        ok = rap_dataset_read(dataset, entries + first, block, pixels, error) &&
             rap_progress(monitor, "reading", "images", (double)(first + block), (double)count,
                          error);
        for (size_t i = 0; ok && i < block; i++)
            ok = rap_digest_of(pixels + i * size, size, &hashes[first + i], error) &&
                 extend_digest(digest, &entries[first + i], targets, &hashes[first + i], error);
    }
    free(pixels);
    return ok ? hashes : NULL;
}

static bool read_unchanged(const rap_dataset *dataset, const rap_entry *entries,
                           const rap_digest *hashes, size_t count, uint8_t *pixels,
                           rap_error *error)
{
    const size_t size = rap_dataset_image_bytes(dataset);
    if (!rap_dataset_read(dataset, entries, count, pixels, error))
        return false;
    for (size_t i = 0; i < count; i++) {
        rap_digest now;
        if (!rap_digest_of(pixels + i * size, size, &now, error))
            return false;
        if (strcmp(now.hex, hashes[i].hex) != 0)
            return rap_fail(error, RAP_INPUT, "the image %s changed during the run",
                            entries[i].path);
    }
    return true;
}

bool rap_subjects_read(const rap_subjects *s, size_t first, size_t count, uint8_t *pixels,
                       rap_error *error)
{
    return read_unchanged(&s->dataset, s->dataset.entries + first, s->hashes + first, count, pixels,
                          error);
}

bool rap_subjects_read_partners(const rap_subjects *s, uint8_t *pixels, rap_error *error)
{
    return read_unchanged(&s->dataset, s->partners, s->partner_hashes, s->partner_count, pixels,
                          error);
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

bool rap_subjects_serve(const rap_subjects *s, const rap_config *opened, const rap_config *config,
                        int classes)
{
    const bool partners = config->schedule.partners;
    return opened->size == config->size && opened->crop == config->crop &&
           opened->limit == config->limit && s->classes == classes &&
           opened->class_order == config->class_order &&
           strcmp(opened->labels ? opened->labels : "", config->labels ? config->labels : "") ==
               0 &&
           has_file_targets(opened) == has_file_targets(config) &&
           opened->schedule.partners == partners &&
           (!partners || opened->seed == config->seed || s->dataset.total <= RAP_MOST_PARTNERS);
}

rap_dataset_spec rap_dataset_spec_of(const rap_config *config, int classes)
{
    return (rap_dataset_spec){.labels = config->labels,
                              .limit = config->limit,
                              .size = (int)config->size,
                              .crop = config->crop,
                              .classes = classes,
                              .text_order = config->class_order == RAP_ORDER_TEXT};
}

bool rap_subjects_open(rap_subjects *s, const rap_job *job, const rap_config *config, int classes,
                       rap_error *error)
{
    rap_dataset_spec spec = rap_dataset_spec_of(config, classes);
    spec.inputs = job->inputs;
    spec.input_count = job->input_count;
    spec.images = job->images;
    rap_dataset *dataset = &s->dataset;
    *s = (rap_subjects){.classes = classes};
    if (!rap_dataset_open(dataset, &spec, job->monitor, error) ||
        !rap_check_image_size(dataset->height, dataset->width, error))
        return false;
    s->hashes = hash_entries(dataset, dataset->entries, dataset->count, has_file_targets(config),
                             &s->digests.images, job->monitor, error);
    if (!s->hashes || !config->schedule.partners)
        return s->hashes != NULL;
    if (sample_partners(s, config->seed, error))
        s->partner_hashes = hash_entries(dataset, s->partners, s->partner_count, false,
                                         &s->digests.partners, job->monitor, error);
    return s->partner_hashes != NULL;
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

bool rap_same_surrogate(const rap_config *a, const rap_config *b)
{
    return strcmp(a->surrogate, b->surrogate) == 0 &&
           strcmp(a->weights ? a->weights : "", b->weights ? b->weights : "") == 0;
}

bool rap_subjects_label(rap_subjects *s, const rap_config *config, const rap_ensemble *surrogates,
                        const rap_monitor *monitor, rap_error *error)
{
    rap_dataset *dataset = &s->dataset;
    if (dataset->label_file)
        return true;
    s->sampled = NULL;
    rap_notice(monitor, "there are no labels, so the surrogate's clean predictions serve");
    return predict(dataset, dataset->entries, dataset->count, config, surrogates, monitor, error) &&
           (!s->partner_count ||
            predict(dataset, s->partners, s->partner_count, config, surrogates, monitor, error));
}

static bool label_sample(rap_dataset *dataset, const rap_config *config,
                         const rap_ensemble *surrogates, size_t *count, const rap_monitor *monitor,
                         rap_error *error)
{
    *count = 0;
    for (size_t i = 0; i < surrogates->count; i++)
        if (surrogates->models[i]->weights.random) /* no model can agree with its predictions */
            return true;
    *count = rap_min(dataset->total, LABELLED_FOR_CHECK);
    if (predict(dataset, dataset->entries, *count, config, surrogates, monitor, error))
        return true;
    if (error->status != RAP_INPUT || *count <= dataset->count)
        return false;
    *count = dataset->count; /* an image past the limit cannot be read, and need not be */
    return predict(dataset, dataset->entries, *count, config, surrogates, monitor, error);
}

bool rap_subjects_label_sample(rap_subjects *s, const rap_config *config,
                               const rap_ensemble *surrogates, size_t *count,
                               const rap_monitor *monitor, rap_error *error)
{
    if (!s->sampled || !rap_same_surrogate(s->sampled, config)) {
        s->sampled = NULL;
        if (!label_sample(&s->dataset, config, surrogates, &s->sample_count, monitor, error))
            return false;
        s->sampled = config;
    }
    *count = s->sample_count;
    return true;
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
