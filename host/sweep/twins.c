#include "host/sweep/twins.h"

#include <stdlib.h>
#include <string.h>

#include "host/io/names.h"

enum { SAMPLED_IMAGES = 16 };

/* An export's files are named by id. Another tool's keep the clean files' names and folders. */
static rap_path_match find_twin(const rap_entry *image, const rap_dataset *clean,
                                const rap_path_index *index)
{
    rap_entry *same_id = rap_entries_find(clean->entries, clean->total, image->id);
    if (same_id || clean->images)
        return (rap_path_match){.entry = same_id};
    return rap_path_index_find(index, image->path);
}

static bool check_match(const rap_entry *image, rap_path_match match, const rap_entry *other,
                        const char *name, rap_error *error)
{
    if (!match.entry)
        return rap_fail(error, RAP_INPUT, "%s has no image named %s", name, image->id);
    if (match.rival)
        return rap_fail(error, RAP_INPUT,
                        "%s could come from %s or %s; keep it in a folder of the same name",
                        image->path, match.entry->path, match.rival->path);
    return !other || rap_fail(error, RAP_INPUT, "%s and %s both come from %s; score them apart",
                              other->path, image->path, match.entry->path);
}

bool rap_twins_by_name(const rap_dataset *adversarial, rap_dataset *clean, const char *name,
                       size_t *missing, const rap_monitor *monitor, rap_error *error)
{
    rap_pool *pool = &clean->pool;
    rap_path_index index;
    rap_entry *ordered = rap_pool_alloc(pool, clean->total, sizeof *ordered, error);
    const rap_entry **made =
        (const rap_entry **)rap_pool_alloc(pool, clean->total, sizeof *made, error);
    if (!ordered || !made || !rap_entries_sort(clean->entries, clean->total, error) ||
        !rap_path_index_build(pool, clean->entries, clean->total, &index, error))
        return false;
    size_t placed = 0;
    for (size_t i = 0; i < adversarial->total; i++) {
        const rap_entry *image = &adversarial->entries[i];
        const rap_path_match match = find_twin(image, clean, &index);
        const rap_entry *other = match.entry ? made[match.entry - clean->entries] : NULL;
        if (i < adversarial->count && !check_match(image, match, other, name, error))
            return false;
        if (match.entry && !other) {
            made[match.entry - clean->entries] = image;
            ordered[placed++] = *match.entry;
        }
    }
    *missing = clean->total - placed;
    for (size_t i = 0; i < clean->total; i++)
        if (!made[i])
            ordered[placed++] = clean->entries[i];
    if (*missing)
        rap_notice(monitor,
                   "%zu of the %zu images of %s, such as %s, have no adversarial image and are "
                   "left out",
                   *missing, clean->total, name, ordered[clean->total - *missing].id);
    clean->entries = ordered;
    clean->count = adversarial->count;
    return true;
}

static uint64_t squared_distance(const uint8_t *a, const uint8_t *b, size_t size)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < size; i++)
        sum += (uint64_t)((a[i] - b[i]) * (a[i] - b[i]));
    return sum;
}

/* Counts the sampled images that are nearer to another's twin than to their own. */
static bool count_strangers(const rap_arrays *arrays, const rap_dataset *clean, size_t samples,
                            size_t *strangers, rap_error *error)
{
    const size_t size = rap_dataset_image_bytes(clean);
    rap_entry twins[SAMPLED_IMAGES];
    for (size_t i = 0; i < samples; i++)
        twins[i] = clean->entries[i * clean->count / samples];
    uint8_t *pixels = rap_alloc(samples + 1, size, error);
    if (!pixels)
        return false;
    uint8_t *image = pixels + samples * size;
    bool ok = rap_dataset_read(clean, twins, samples, pixels, error);
    *strangers = 0;
    for (size_t i = 0; ok && i < samples; i++) {
        ok = rap_arrays_read(arrays, i * clean->count / samples, 1, image, error);
        const uint64_t own = squared_distance(image, pixels + i * size, size);
        size_t k = 0;
        while (k < samples && squared_distance(image, pixels + k * size, size) >= own)
            k++;
        *strangers += k < samples;
    }
    free(pixels);
    return ok;
}

/* By class, then by folder, then by file. */
static int as_image_folder(const void *a, const void *b)
{
    const rap_entry *x = a, *y = b;
    if (x->text_label != y->text_label)
        return x->text_label < y->text_label ? -1 : 1;
    const size_t first = basename(x->name) - x->name - 1, second = basename(y->name) - y->name - 1;
    const int order = strncmp(x->name, y->name, rap_min(first, second));
    if (order || first == second)
        return order ? order : strcmp(x->name, y->name);
    return first < second ? -1 : 1;
}

/* rap takes class folders in the order of the ids, and a PyTorch script in ImageFolder's. */
static bool try_image_folder_order(const rap_arrays *arrays, rap_dataset *clean, size_t samples,
                                   size_t *strangers, rap_error *error)
{
    rap_dataset other = *clean;
    size_t other_strangers = 0;
    other.entries = rap_pool_alloc(&clean->pool, clean->total, sizeof *other.entries, error);
    if (!other.entries)
        return false;
    memcpy(other.entries, clean->entries, clean->total * sizeof *other.entries);
    qsort(other.entries, other.total, sizeof *other.entries, as_image_folder);
    if (!count_strangers(arrays, &other, samples, &other_strangers, error))
        return false;
    if (other_strangers < *strangers) {
        clean->entries = other.entries;
        *strangers = other_strangers;
    }
    return true;
}

/* Arrays that skip an image shift all later ones, so their last is then a later clean image's. */
static bool check_last(const rap_arrays *arrays, const rap_dataset *clean, const char *name,
                       rap_error *error)
{
    const size_t size = rap_dataset_image_bytes(clean), last = clean->count - 1;
    const size_t end = rap_min(clean->total, clean->count + 4 * (size_t)SAMPLED_IMAGES);
    uint8_t *pixels = rap_alloc(2, size, error);
    bool ok = pixels && rap_arrays_read(arrays, last, 1, pixels, error) &&
              rap_dataset_read(clean, &clean->entries[last], 1, pixels + size, error);
    const uint64_t own = ok ? squared_distance(pixels, pixels + size, size) : 0;
    for (size_t i = clean->count; ok && i < end; i++) {
        if (!rap_dataset_read(clean, &clean->entries[i], 1, pixels + size, error))
            ok = error->status == RAP_INPUT; /* it takes no part in the run */
        else if (squared_distance(pixels, pixels + size, size) < own / 2)
            ok = rap_fail(
                error, RAP_INPUT,
                "the arrays skip some images of %s: number %zu is nearer to %s than to %s; "
                "give --labels with just the arrays' images",
                name, last + 1, clean->entries[i].id, clean->entries[last].id);
    }
    free(pixels);
    return ok;
}

bool rap_twins_by_order(const rap_arrays *arrays, rap_dataset *clean, const char *name,
                        rap_error *error)
{
    const size_t samples = rap_min(clean->count, SAMPLED_IMAGES);
    size_t strangers = 0;
    if (!count_strangers(arrays, clean, samples, &strangers, error))
        return false;
    if (strangers && clean->by_class &&
        !try_image_folder_order(arrays, clean, samples, &strangers, error))
        return false;
    if (4 * strangers <= samples)
        return check_last(arrays, clean, name, error);
    return rap_fail(error, RAP_INPUT,
                    "the arrays are not in the order of %s: %zu of %zu sampled images are nearer "
                    "to another clean image than to their own; give --labels in the arrays' order",
                    name, strangers, samples);
}
