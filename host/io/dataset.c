#include "host/io/dataset.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "host/base/files.h"
#include "host/base/text.h"
#include "host/io/codec.h"
#include "host/io/folder.h"
#include "host/io/join.h"
#include "host/io/names.h"

static bool check_id(const char *id, rap_error *error)
{
    if (!*id)
        return rap_fail(error, RAP_INPUT, "its id is empty");
    return rap_is_utf8(id) || rap_fail(error, RAP_INPUT, "its name is not UTF-8; rename it");
}

/* The length of the folders that all the paths start with. */
static size_t common_folder(const char *const *paths, size_t count)
{
    size_t length = basename(paths[0]) - paths[0];
    for (size_t i = 1; i < count; i++)
        while (length && (paths[0][length - 1] != '/' || strncmp(paths[0], paths[i], length) != 0))
            length--;
    return length;
}

static bool list_files(rap_pool *pool, const rap_dataset_spec *spec, rap_folder *files,
                       rap_error *error)
{
    const size_t shared = common_folder(spec->inputs, spec->input_count);
    files->count = spec->input_count;
    files->entries = rap_pool_alloc(pool, files->count, sizeof *files->entries, error);
    for (size_t i = 0; files->entries && i < files->count; i++) {
        const char *path = spec->inputs[i];
        if (!rap_exists(path))
            return rap_fail_errno(error, path);
        if (rap_is_folder(path))
            return rap_fail(error, RAP_INPUT, "%s is a folder; give one folder, or image files",
                            path);
        files->entries[i] =
            (rap_entry){.path = path, .name = path + shared, .label = -1, .target = -1};
    }
    return files->entries != NULL;
}

static bool check_unique(rap_pool *pool, const rap_entry *entries, size_t count, rap_error *error)
{
    rap_entry *copy = rap_pool_alloc(pool, count, sizeof *copy, error);
    return copy && rap_entries_sort(memcpy(copy, entries, count * sizeof *copy), count, error);
}

static bool apply_label_file(rap_dataset *dataset, rap_class_rule classes, rap_join_rule join,
                             const rap_monitor *monitor, rap_error *error)
{
    rap_pool *pool = &dataset->pool;
    rap_labels labels;
    bool ranked = false;
    if (!rap_labels_read(pool, join.file, &labels, error))
        return false;
    if (!rap_classes_number(labels.entries, labels.count, classes, &ranked, error))
        return rap_fail_in(error, "%s", join.file);
    if (!rap_labels_join(pool, &labels, dataset->entries, dataset->total, join, monitor, error))
        return false;
    dataset->entries = labels.entries;
    dataset->total = labels.count;
    dataset->base = labels.base;
    return true;
}

/* For a folder, the label file says which images take part. Files that the user named all do. */
static bool open_files(rap_dataset *dataset, const rap_dataset_spec *spec, rap_dataset_role role,
                       const rap_monitor *monitor, rap_error *error)
{
    rap_pool *pool = &dataset->pool;
    const bool folder = spec->input_count == 1 && rap_is_folder(spec->inputs[0]);
    const rap_class_rule rule = {.classes = spec->classes,
                                 .text_order = spec->text_order,
                                 .unchecked = dataset->adversarial};
    rap_folder images = {0};
    if (!(folder
              ? rap_folder_list(pool, spec->inputs[0], role == RAP_ROLE_UNLABELLED ? NULL : &rule,
                                &dataset->label_file, &images, monitor, error)
              : list_files(pool, spec, &images, error)))
        return false;
    dataset->entries = images.entries;
    dataset->total = images.count;
    dataset->by_class = images.by_class;
    if (dataset->label_file) {
        rap_join_rule join = {.file = dataset->label_file, .every_image = !folder};
        if (folder && role != RAP_ROLE_TWINS)
            join.needed_rows = spec->limit ? spec->limit : SIZE_MAX;
        if (!apply_label_file(dataset, rule, join, monitor, error))
            return false;
    } else if (!rap_entries_identify(pool, images.entries, images.count, false, error) ||
               !rap_entries_sort(images.entries, images.count, error)) {
        return false;
    }
    if (images.by_class)
        dataset->label_file = "the folders' names";
    for (const rap_entry *e = dataset->entries; e < dataset->entries + dataset->total; e++)
        if (!check_id(e->id, error))
            return rap_fail_in(error, "%s", e->path);
    return true;
}

static bool open_memory(rap_dataset *dataset, const rap_images *images, rap_error *error)
{
    if (dataset->label_file)
        return rap_fail(error, RAP_INPUT, "a label file is for image files, not images in memory");
    if (!images->pixels || !images->ids || images->height < 1 || images->width < 1 ||
        images->count >= INT_MAX)
        return rap_fail(error, RAP_INPUT, "images need pixels, a size and ids");
    rap_entry *entries = rap_pool_alloc(&dataset->pool, images->count, sizeof *entries, error);
    for (size_t i = 0; entries && i < images->count; i++) {
        const char *id = images->ids[i];
        entries[i] = (rap_entry){.id = id,
                                 .path = id,
                                 .name = id,
                                 .label = images->labels ? images->labels[i] : -1,
                                 .target = images->targets ? images->targets[i] : -1};
        if (!check_id(id, error))
            return rap_fail_in(error, "image %zu", i);
        if ((images->labels && entries[i].label < 0) || (images->targets && entries[i].target < 0))
            return rap_fail(error, RAP_INPUT, "image %s has a negative class", id);
    }
    if (!entries || !check_unique(&dataset->pool, entries, images->count, error))
        return false;
    for (size_t i = 0; i < images->count; i++)
        entries[i].line = (int)i + 1;
    dataset->entries = entries;
    dataset->total = images->count;
    dataset->label_file = images->labels ? "an array" : NULL;
    return true;
}

static bool copy_image(const rap_images *images, size_t index, rap_image *image, rap_error *error)
{
    const size_t bytes = (size_t)images->height * images->width * 3;
    if (!rap_image_alloc(image, images->height, images->width, 3, error))
        return false;
    memcpy(image->pixels, images->pixels + index * bytes, bytes);
    return true;
}

/* The caller frees the pixels whether or not this succeeds. */
static bool load(const rap_dataset *dataset, const rap_entry *entry, rap_image *image,
                 rap_error *error)
{
    const int size = dataset->size;
    *image = (rap_image){0};
    if (!(dataset->images ? copy_image(dataset->images, entry->line - 1, image, error)
                          : rap_image_read(entry->path, 0, image, error)))
        return false;
    if (!size)
        return true;
    if (dataset->crop > 0.0 && dataset->crop < 1.0)
        return rap_image_resize_crop(image, (int)lround(size / dataset->crop), size, error);
    return rap_image_resize(image, size, size, error);
}

bool rap_dataset_open_as(rap_dataset *dataset, const rap_dataset_spec *spec, rap_dataset_role role,
                         const rap_monitor *monitor, rap_error *error)
{
    const bool adversarial = role == RAP_ROLE_ADVERSARIAL || role == RAP_ROLE_UNLABELLED;
    *dataset = (rap_dataset){.label_file = spec->labels,
                             .size = adversarial ? 0 : spec->size,
                             .crop = spec->crop,
                             .adversarial = adversarial,
                             .images = spec->images};
    if ((spec->images ? spec->images->count : spec->input_count) == 0)
        return rap_fail(error, RAP_INPUT, "no images were given");
    if (!(spec->images ? open_memory(dataset, spec->images, error)
                       : open_files(dataset, spec, role, monitor, error)))
        return false;
    if (spec->text_order && !adversarial && !dataset->by_class && !dataset->entries->label_name)
        return rap_fail(error, RAP_INPUT,
                        "--class-order is for class folders and WordNet ids, and these images "
                        "have neither");
    rap_image first;
    const bool ok = load(dataset, dataset->entries, &first, error);
    dataset->count = spec->limit ? rap_min(dataset->total, spec->limit) : dataset->total;
    dataset->height = first.height;
    dataset->width = first.width;
    free(first.pixels);
    return ok;
}

bool rap_dataset_open(rap_dataset *dataset, const rap_dataset_spec *spec,
                      const rap_monitor *monitor, rap_error *error)
{
    return rap_dataset_open_as(dataset, spec, RAP_ROLE_CLEAN, monitor, error);
}

static bool read_one(const rap_dataset *dataset, const rap_entry *entry, uint8_t *pixels,
                     rap_error *error)
{
    rap_image image;
    bool ok = load(dataset, entry, &image, error);
    if (ok && (image.height != dataset->height || image.width != dataset->width))
        ok = rap_fail(error, RAP_INPUT, "%s is %dx%d pixels but the first image is %dx%d; %s",
                      entry->path, image.width, image.height, dataset->width, dataset->height,
                      dataset->adversarial
                          ? "adversarial images are never resized, so score each size apart"
                          : "give them one size with --size, and --crop to keep their shapes");
    if (ok)
        memcpy(pixels, image.pixels, rap_dataset_image_bytes(dataset));
    free(image.pixels);
    return ok;
}

bool rap_dataset_read(const rap_dataset *dataset, const rap_entry *entries, size_t count,
                      uint8_t *pixels, rap_error *error)
{
    size_t failed = count; /* the first failure is the one reported, whichever thread meets it */
#pragma omp parallel for schedule(dynamic)
    for (size_t i = 0; i < count; i++) {
        rap_error cause;
        if (read_one(dataset, &entries[i], pixels + i * rap_dataset_image_bytes(dataset), &cause))
            continue;
#pragma omp critical
        if (i < failed) {
            failed = i;
            *error = cause;
        }
    }
    return failed == count;
}

static bool fail_class_folder(const rap_entry *entry, int classes, rap_error *error)
{
    return rap_fail(error, RAP_INPUT, "%s is in the class %d, but the model has %d classes; %s",
                    entry->path, entry->label, classes,
                    entry->text_label < classes
                        ? "--class-order text numbers the folders as ImageFolder does"
                        : "is one of the folders not a class?");
}

bool rap_dataset_check_classes(const rap_dataset *dataset, int classes, bool targets,
                               rap_error *error)
{
    if (targets && dataset->images && dataset->entries[0].target < 0)
        return rap_fail(error, RAP_INPUT, "it is targeted, but the images have no targets");
    if (targets && !dataset->entries[0].line && dataset->entries[0].target < 0)
        return rap_fail(error, RAP_INPUT,
                        "--targeted needs a label file with targets; an attack can "
                        "also take --target CLASS or --target random");
    for (const rap_entry *e = dataset->entries; e < dataset->entries + dataset->count; e++) {
        if (targets && e->target < 0)
            return rap_fail(error, RAP_INPUT,
                            "%s: line %d has no target; an attack can also take "
                            "--target CLASS or --target random",
                            dataset->label_file, e->line);
        const bool bad_label = e->label >= classes;
        const bool bad_target = targets && e->target >= classes;
        if (dataset->images && (bad_label || bad_target))
            return rap_fail(
                error, RAP_INPUT, "image %s has the %s %d, but the model has %d classes", e->id,
                bad_label ? "label" : "target", bad_label ? e->label : e->target, classes);
        if (bad_label && !e->line)
            return fail_class_folder(e, classes, error);
        if (bad_label || bad_target)
            return rap_fail(error, RAP_INPUT,
                            "%s: line %d: the %s %d is not one of the model's classes, %d to %d",
                            dataset->label_file, e->line, bad_label ? "label" : "target",
                            (bad_label ? e->label : e->target) + dataset->base, dataset->base,
                            classes - 1 + dataset->base);
    }
    /* One folder too many, even past the limit, means that the others' numbers may be wrong. */
    for (size_t i = dataset->count; dataset->by_class && i < dataset->total; i++)
        if (dataset->entries[i].label >= classes)
            return fail_class_folder(&dataset->entries[i], classes, error);
    return true;
}

void rap_dataset_close(rap_dataset *dataset)
{
    rap_pool_free(&dataset->pool);
}
