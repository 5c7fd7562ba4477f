#include "host/io/dataset.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host/base/files.h"
#include "host/io/codec.h"
#include "host/io/folder.h"
#include "weights/json.h"

static bool check_id(const char *id, rap_error *error)
{
    json_t *text = json_string(id);
    const bool valid = rap_json_made(text, error);
    json_decref(text);
    return valid;
}

static bool index_images(rap_dataset *dataset, rap_error *error)
{
    for (rap_entry *e = dataset->entries; e < dataset->entries + dataset->total; e++) {
        if (!e->id && !(e->id = rap_image_id(&dataset->pool, e->path, error)))
            return false;
        if (!rap_exists(e->path))
            return rap_fail_errno(error, e->path);
        if (rap_is_folder(e->path))
            return rap_fail(error, RAP_INPUT, "%s is a folder; give one folder, or image files",
                            e->path);
        if (!check_id(e->id, error))
            return rap_fail_in(error, "%s", e->path);
    }
    return rap_entries_sort(dataset->entries, dataset->total, error);
}

static bool list_files(rap_dataset *dataset, const rap_dataset_spec *spec, rap_folder *files,
                       rap_error *error)
{
    files->entries = rap_pool_alloc(&dataset->pool, spec->input_count, sizeof(rap_entry), error);
    for (; files->entries && files->count < spec->input_count; files->count++)
        files->entries[files->count] =
            (rap_entry){NULL, spec->inputs[files->count], .label = -1, .target = -1};
    return files->entries != NULL;
}

static bool check_unique(rap_pool *pool, const rap_entry *entries, size_t count, rap_error *error)
{
    rap_entry *copy = rap_pool_alloc(pool, count, sizeof *copy, error);
    return copy && rap_entries_sort(memcpy(copy, entries, count * sizeof *copy), count, error);
}

/* For a folder, the label file says which images take part. Files that the user named all do. */
static bool join_labels(rap_dataset *dataset, bool folder, size_t limit, const rap_monitor *monitor,
                        rap_error *error)
{
    rap_labels labels;
    const char *file = dataset->label_file;
    if (!rap_labels_read(&dataset->pool, file, &labels, error))
        return false;
    if (!check_unique(&dataset->pool, labels.entries, labels.count, error))
        return rap_fail_in(error, "%s", file);

    size_t kept = 0, missing = 0;
    enum { MOST_NAMED = 10 };
    rap_entry first_missing = {0};
    char others[512] = "";
    for (size_t i = 0; i < labels.count; i++) {
        rap_entry row = labels.entries[i];
        rap_entry *image = rap_entries_find(dataset->entries, dataset->total, row.id);
        if (image) {
            row.path = image->path;
            image->line = row.line;
            labels.entries[kept++] = row;
        } else if (folder && i < limit) {
            const size_t used = strlen(others);
            if (missing++ == 0)
                first_missing = row;
            else if (missing <= MOST_NAMED)
                snprintf(others + used, sizeof others - used, "%s%s", used ? ", " : "; also ",
                         row.id);
        }
    }
    if (missing)
        return rap_fail(error, RAP_INPUT,
                        "%s: line %d: the image %s is missing (%zu missing in all)%s", file,
                        first_missing.line, first_missing.id, missing, others);
    for (size_t i = 0; i < dataset->total; i++) {
        if (dataset->entries[i].line)
            continue;
        if (!folder)
            return rap_fail(error, RAP_INPUT, "%s has no row for %s", file,
                            dataset->entries[i].path);
        rap_notice(monitor, "%s has no row for %zu of the images, such as %s; they are left out",
                   file, dataset->total - kept, dataset->entries[i].id);
        break;
    }
    dataset->entries = labels.entries;
    dataset->total = kept;
    dataset->base = labels.base;
    return true;
}

static bool open_files(rap_dataset *dataset, const rap_dataset_spec *spec, size_t limit,
                       const rap_monitor *monitor, rap_error *error)
{
    const bool folder = spec->input_count == 1 && rap_is_folder(spec->inputs[0]);
    rap_folder images = {0};
    if (!(folder ? rap_folder_list(&dataset->pool, spec->inputs[0], &dataset->label_file, &images,
                                   monitor, error)
                 : list_files(dataset, spec, &images, error)))
        return false;
    dataset->entries = images.entries;
    dataset->total = images.count;
    if (!index_images(dataset, error) ||
        (dataset->label_file && !join_labels(dataset, folder, limit, monitor, error)))
        return false;
    dataset->by_class = images.by_class;
    if (images.by_class)
        dataset->label_file = "the folders' names";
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
        entries[i] = (rap_entry){id,
                                 id,
                                 images->labels ? images->labels[i] : -1,
                                 images->targets ? images->targets[i] : -1,
                                 0,
                                 0};
        if (!check_id(id, error) || (!*id && !rap_fail(error, RAP_INPUT, "its id is empty")))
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

static bool load(const rap_dataset *dataset, const rap_entry *entry, int size, rap_image *image,
                 rap_error *error)
{
    const rap_images *images = dataset->images;
    if (!images)
        return rap_image_read(entry->path, size, image, error);
    const size_t bytes = (size_t)images->height * images->width * 3;
    if (!rap_image_alloc(image, images->height, images->width, 3, error))
        return false;
    memcpy(image->pixels, images->pixels + (entry->line - 1) * bytes, bytes);
    if (!size || rap_image_resize(image, size, size, error))
        return true;
    free(image->pixels);
    return false;
}

bool rap_dataset_open(rap_dataset *dataset, const rap_dataset_spec *spec,
                      const rap_monitor *monitor, rap_error *error)
{
    *dataset = (rap_dataset){
        .label_file = spec->labels, .size = spec->size, .crop = spec->crop, .images = spec->images};
    const size_t limit = spec->limit ? spec->limit : SIZE_MAX;
    if ((spec->images ? spec->images->count : spec->input_count) == 0)
        return rap_fail(error, RAP_INPUT, "no images were given");
    rap_image first;
    if (!(spec->images ? open_memory(dataset, spec->images, error)
                       : open_files(dataset, spec, limit, monitor, error)) ||
        !load(dataset, dataset->entries, spec->size, &first, error))
        return false;
    dataset->count = rap_min(dataset->total, limit);
    dataset->height = first.height;
    dataset->width = first.width;
    free(first.pixels);
    return true;
}

static bool read_one(const rap_dataset *dataset, const rap_entry *entry, uint8_t *pixels,
                     rap_error *error)
{
    rap_image image;
    const int size = (int)lround(dataset->size / dataset->crop), spare = size - dataset->size;
    if (!load(dataset, entry, size, &image, error))
        return false;
    const bool ok = size || (image.height == dataset->height && image.width == dataset->width) ||
                    rap_fail(error, RAP_INPUT,
                             "%s is %dx%d pixels but %s is %dx%d; give them one size with --size",
                             entry->path, image.width, image.height, dataset->entries[0].path,
                             dataset->width, dataset->height);
    const size_t row = (size_t)dataset->width * 3, margin = spare / 2;
    for (size_t y = 0; ok && y < (size_t)dataset->height; y++)
        memcpy(pixels + y * row, image.pixels + ((y + margin) * image.width + margin) * 3, row);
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

bool rap_dataset_check_classes(const rap_dataset *dataset, int classes, bool targets,
                               rap_error *error)
{
    if (targets && dataset->images && !dataset->images->targets)
        return rap_fail(error, RAP_INPUT, "it is targeted, but the images have no targets");
    if (targets && !dataset->entries[0].line)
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
            return rap_fail(error, RAP_INPUT, "%s is in the class %d, but the model has %d classes",
                            e->path, e->label, classes);
        if (bad_label || bad_target)
            return rap_fail(error, RAP_INPUT,
                            "%s: line %d: the %s %d is not one of the model's classes, %d to %d",
                            dataset->label_file, e->line, bad_label ? "label" : "target",
                            (bad_label ? e->label : e->target) + dataset->base, dataset->base,
                            classes - 1 + dataset->base);
    }
    return true;
}

void rap_dataset_close(rap_dataset *dataset)
{
    rap_pool_free(&dataset->pool);
}
