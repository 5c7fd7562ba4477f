#include "host/io/folder.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

#include "host/base/files.h"
#include "host/io/lists.h"

/* Hidden files, such as the "._" ones that macOS leaves, are not part of a data set. */
static int is_image(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && rap_is_image_name(entry->d_name);
}

static bool is_usual(const char *name)
{
    static const char *const usual[] = {"images.csv", "dev_dataset.csv",     "labels.csv",
                                        "val.txt",    "TransF5000_val.json", RAP_DEVKIT_FILE};
    for (size_t k = 0; k < RAP_COUNT(usual); k++)
        if (strcasecmp(name, usual[k]) == 0)
            return true;
    return false;
}

static int is_table(const struct dirent *entry)
{
    return is_usual(entry->d_name) ||
           (!strchr(".~", entry->d_name[0]) && rap_has_extension(entry->d_name, ".csv"));
}

/* macOS adds "__MACOSX" to archives, and Python "__pycache__". */
static int may_be_class(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && strncmp(entry->d_name, "__", 2) != 0 &&
           entry->d_type != DT_REG;
}

static int by_name(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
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
    const int count = scandir(folder, &names, wanted, by_name);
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
static bool find_label_file(rap_pool *pool, const char *folder, const char **file, rap_error *error)
{
    listing tables;
    if (!list(pool, folder, is_table, &tables, error))
        return false;
    size_t known = 0;
    for (size_t i = 0; i < tables.count; i++)
        if (is_usual(basename(tables.paths[i])))
            tables.paths[known++] = tables.paths[i];
    if ((known ? known : tables.count) > 1)
        return rap_fail(error, RAP_INPUT,
                        "both %s and %s could be the label file; choose with --labels",
                        tables.paths[0], tables.paths[1]);
    *file = tables.count ? tables.paths[0] : NULL;
    return true;
}

/* Folders named by WordNet id or by number keep those classes, whichever others are missing. Any
 * other names are numbered in order, as torchvision's ImageFolder does. */
static bool number_classes(const listing *classes, int32_t *labels, const rap_monitor *monitor,
                           rap_error *error)
{
    const char *stray = NULL, *known = NULL;
    for (size_t i = 0; i < classes->count; i++) {
        labels[i] = rap_class_of_folder(basename(classes->paths[i]));
        *(labels[i] < 0 ? &stray : &known) = classes->paths[i];
    }
    if (stray && known)
        return rap_fail(error, RAP_INPUT,
                        "%s is neither a number nor one of ImageNet's ids, as %s is; give --labels",
                        stray, basename(known));
    if (stray)
        rap_notice(monitor, "the classes are the %zu folders, numbered in the order of their names",
                   classes->count);
    for (size_t i = 0; stray && i < classes->count; i++)
        labels[i] = (int32_t)i;
    return true;
}

/* If two classes have a file of the same name, every id starts with its class's folder. */
static bool name_images(rap_pool *pool, rap_folder *folder, rap_error *error)
{
    rap_entry *entries = folder->entries;
    for (size_t i = 0; i < folder->count; i++)
        if (!(entries[i].id = rap_image_id(pool, entries[i].path, error)))
            return false;
    rap_error repeated;
    const bool unique = rap_entries_sort(entries, folder->count, &repeated);
    for (rap_entry *e = entries; !unique && e < entries + folder->count; e++) {
        const char *end = strrchr(e->path, '/'), *start = memrchr(e->path, '/', end - e->path);
        if (!(e->id = rap_pool_printf(pool, error, "%.*s-%s", (int)(end - start - 1), start + 1,
                                      e->id)))
            return false;
    }
    return true;
}

static bool gather(rap_pool *pool, const listing *images, const int32_t *labels, size_t count,
                   rap_folder *folder, rap_error *error)
{
    size_t total = 0;
    for (size_t k = 0; k < count; k++)
        total += images[k].count;
    folder->entries = rap_pool_alloc(pool, total, sizeof *folder->entries, error);
    for (size_t k = 0; folder->entries && k < count; k++)
        for (size_t i = 0; i < images[k].count; i++)
            folder->entries[folder->count++] =
                (rap_entry){NULL, images[k].paths[i], labels ? labels[k] : -1, -1, 0, 0};
    return folder->entries != NULL;
}

static bool list_classes(rap_pool *pool, const char *path, rap_folder *folder,
                         const rap_monitor *monitor, rap_error *error)
{
    listing classes;
    if (!list(pool, path, may_be_class, &classes, error))
        return false;
    listing *images = rap_pool_alloc(pool, classes.count, sizeof *images, error);
    int32_t *labels = rap_pool_alloc(pool, classes.count, sizeof *labels, error);
    size_t kept = 0, filled = 0;
    bool ok = images && labels;
    for (size_t i = 0; ok && i < classes.count; i++)
        if (rap_is_folder(classes.paths[i])) {
            ok = list(pool, classes.paths[i], is_image, &images[kept], error);
            filled += ok && images[kept].count;
            classes.paths[kept++] = classes.paths[i];
        }
    classes.count = kept;
    if (!ok || !filled)
        return ok;
    if (!folder->by_class)
        return gather(pool, images, NULL, kept, folder, error);
    /* One folder with a name of its own is likelier to be the data set than its only class. */
    if (filled == 1 && rap_class_of_folder(basename(classes.paths[0])) < 0)
        return rap_fail(error, RAP_INPUT, "%s holds images only in one folder; name that folder",
                        path);
    return number_classes(&classes, labels, monitor, error) &&
           gather(pool, images, labels, kept, folder, error) && name_images(pool, folder, error);
}

bool rap_folder_list(rap_pool *pool, const char *path, const char **label_file, rap_folder *folder,
                     const rap_monitor *monitor, rap_error *error)
{
    listing inner, images;
    *folder = (rap_folder){0};
    if ((!*label_file && !find_label_file(pool, path, label_file, error)) ||
        !list(pool, path, is_images_folder, &inner, error))
        return false;
    if (inner.count && rap_is_folder(inner.paths[0]))
        path = inner.paths[0];
    if (!list(pool, path, is_image, &images, error))
        return false;
    folder->by_class = !images.count && !*label_file;
    return (images.count ? gather(pool, &images, NULL, 1, folder, error)
                         : list_classes(pool, path, folder, monitor, error)) &&
           (folder->count || rap_fail(error, RAP_INPUT, "%s holds no PNG or JPEG files", path));
}
