#include "host/io/dataset.h"

#include <dirent.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host/base/files.h"

static int by_id(const void *a, const void *b)
{
    return strcmp(((const rap_entry *)a)->id, ((const rap_entry *)b)->id);
}

bool rap_entries_sort(rap_entry *entries, size_t count, rap_error *error)
{
    qsort(entries, count, sizeof *entries, by_id);
    for (size_t i = 1; i < count; i++) {
        const rap_entry *a = &entries[i - 1], *b = &entries[i];
        if (by_id(a, b) != 0)
            continue;
        if (a->line)
            return rap_fail(error, RAP_INPUT, "lines %zu and %zu both name the image %s",
                            rap_min(a->line, b->line), rap_max(a->line, b->line), a->id);
        return rap_fail(error, RAP_INPUT, "%s and %s have the same name", a->path, b->path);
    }
    return true;
}

rap_entry *rap_entries_find(rap_entry *sorted, size_t count, const char *id)
{
    return bsearch(&(rap_entry){.id = id}, sorted, count, sizeof *sorted, by_id);
}

/* Hidden files, such as the "._" ones that macOS leaves, are not part of a data set. */
static int is_image(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && rap_is_image_name(entry->d_name);
}

static int is_table(const struct dirent *entry)
{
    const char *dot = strrchr(entry->d_name, '.');
    return !strchr(".~", entry->d_name[0]) && dot && strcasecmp(dot, ".csv") == 0;
}

static int is_images_folder(const struct dirent *entry)
{
    return strcasecmp(entry->d_name, "images") == 0;
}

typedef struct {
    const char **paths;
    size_t count;
} listing;

static bool list(rap_pool *pool, const char *folder, int (*wanted)(const struct dirent *),
                 listing *found, rap_error *error)
{
    struct dirent **names = NULL;
    const int count = scandir(folder, &names, wanted, NULL);
    if (count < 0)
        return rap_fail_errno(error, folder);
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
    *found =
        (listing){(const char **)rap_pool_alloc(pool, count, sizeof *found->paths, error), count};
    bool ok = found->paths != NULL;
    for (int i = 0; i < count; i++) {
        ok = ok && (found->paths[i] =
                        rap_pool_printf(pool, error, "%s%s%s", folder, slash, names[i]->d_name));
        free(names[i]);
    }
    free((void *)names);
    return ok;
}

/* A file with one of the usual names wins over other CSV files. */
static bool find_label_file(rap_dataset *dataset, const char *folder, rap_error *error)
{
    static const char *const usual[] = {"images.csv", "dev_dataset.csv", "labels.csv"};
    listing tables;
    if (!list(&dataset->pool, folder, is_table, &tables, error))
        return false;
    size_t known = 0;
    for (size_t i = 0; i < tables.count; i++)
        for (size_t k = 0; k < RAP_COUNT(usual); k++)
            if (strcasecmp(basename(tables.paths[i]), usual[k]) == 0) {
                tables.paths[known++] = tables.paths[i];
                break;
            }
    if ((known ? known : tables.count) > 1)
        return rap_fail(error, RAP_INPUT,
                        "both %s and %s could be the label file; choose with --labels",
                        tables.paths[0], tables.paths[1]);
    dataset->label_file = tables.count ? tables.paths[0] : NULL;
    return true;
}

static bool list_folder(rap_dataset *dataset, const char *folder, listing *images, rap_error *error)
{
    listing inner;
    if ((!dataset->label_file && !find_label_file(dataset, folder, error)) ||
        !list(&dataset->pool, folder, is_images_folder, &inner, error))
        return false;
    if (inner.count && rap_is_folder(inner.paths[0]))
        folder = inner.paths[0];
    return list(&dataset->pool, folder, is_image, images, error) &&
           (images->count || rap_fail(error, RAP_INPUT, "%s holds no PNG or JPEG files", folder));
}

static bool index_images(rap_dataset *dataset, const char *const *paths, size_t count,
                         rap_error *error)
{
    dataset->entries = rap_pool_alloc(&dataset->pool, count, sizeof *dataset->entries, error);
    for (; dataset->entries && dataset->total < count; dataset->total++) {
        const char *path = paths[dataset->total], *id = rap_image_id(&dataset->pool, path, error);
        if (!id)
            return false;
        if (!rap_exists(path))
            return rap_fail_errno(error, path);
        if (rap_is_folder(path))
            return rap_fail(error, RAP_INPUT, "%s is a folder; give one folder, or image files",
                            path);
        json_t *text = json_string(id);
        const bool valid = text != NULL;
        json_decref(text);
        if (!valid)
            return rap_fail(error, RAP_INPUT, "%s: the name is not UTF-8; rename the file", path);
        dataset->entries[dataset->total] = (rap_entry){id, path, -1, -1, 0};
    }
    return dataset->entries && rap_entries_sort(dataset->entries, count, error);
}

static bool check_unique(rap_pool *pool, const rap_labels *labels, rap_error *error)
{
    rap_entry *copy = rap_pool_alloc(pool, labels->count, sizeof *copy, error);
    return copy && rap_entries_sort(memcpy(copy, labels->entries, labels->count * sizeof *copy),
                                    labels->count, error);
}

/* For a folder, the label file says which images take part. Files that the user named all do. */
static bool join_labels(rap_dataset *dataset, bool folder, size_t limit, const rap_monitor *monitor,
                        rap_error *error)
{
    rap_labels labels;
    const char *file = dataset->label_file;
    if (!rap_labels_read(&dataset->pool, file, &labels, error))
        return false;
    if (!check_unique(&dataset->pool, &labels, error))
        return rap_fail_in(error, "%s", file);

    size_t kept = 0, missing = 0;
    rap_entry first_missing = {0};
    for (size_t i = 0; i < labels.count; i++) {
        rap_entry row = labels.entries[i];
        rap_entry *image = rap_entries_find(dataset->entries, dataset->total, row.id);
        if (image) {
            row.path = image->path;
            image->line = row.line;
            labels.entries[kept++] = row;
        } else if (folder && i < limit && missing++ == 0) {
            first_missing = row;
        }
    }
    if (missing)
        return rap_fail(error, RAP_INPUT,
                        "%s: line %d: the image %s is missing (%zu missing in all)", file,
                        first_missing.line, first_missing.id, missing);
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

bool rap_dataset_open(rap_dataset *dataset, const rap_dataset_spec *spec,
                      const rap_monitor *monitor, rap_error *error)
{
    *dataset = (rap_dataset){.label_file = spec->labels, .size = spec->size};
    const size_t limit = spec->limit ? spec->limit : SIZE_MAX;
    const bool folder = spec->input_count == 1 && rap_is_folder(spec->inputs[0]);
    listing images = {0};
    if (spec->input_count == 0)
        return rap_fail(error, RAP_INPUT, "no images were given");
    if (folder ? !list_folder(dataset, spec->inputs[0], &images, error) ||
                     !index_images(dataset, images.paths, images.count, error)
               : !index_images(dataset, spec->inputs, spec->input_count, error))
        return false;
    if (dataset->label_file && !join_labels(dataset, folder, limit, monitor, error))
        return false;
    dataset->count = rap_min(dataset->total, limit);

    rap_image first;
    if (!rap_image_read(dataset->entries[0].path, spec->size, &first, error))
        return false;
    dataset->height = first.height;
    dataset->width = first.width;
    free(first.pixels);
    return true;
}

static bool read_one(const rap_dataset *dataset, const rap_entry *entry, uint8_t *pixels,
                     rap_error *error)
{
    rap_image image;
    if (!rap_image_read(entry->path, dataset->size, &image, error))
        return false;
    const bool ok = (image.height == dataset->height && image.width == dataset->width) ||
                    rap_fail(error, RAP_INPUT,
                             "%s is %dx%d pixels but %s is %dx%d; give them one size with --size",
                             entry->path, image.width, image.height, dataset->entries[0].path,
                             dataset->width, dataset->height);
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
#pragma omp critical(rap_dataset_failure)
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
    if (targets && !dataset->label_file)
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
        if (bad_label || (targets && e->target >= classes))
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
