#include "host/io/folder.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "host/base/files.h"
#include "host/io/imagenet.h"
#include "host/io/lists.h"
#include "host/io/walk.h"

static bool is_among(const char *name, const char *const *names)
{
    while (*names && strcasecmp(name, *names) != 0)
        names++;
    return *names != NULL;
}

static const char *child_named(const rap_listing *listing, const char *name, bool folder)
{
    for (const struct rap_child *c = listing->children; c < listing->children + listing->count; c++)
        if (c->is_folder == folder && strcasecmp(c->name, name) == 0)
            return c->path;
    return NULL;
}

static bool is_usual(const struct rap_child *file)
{
    static const char *const usual[] = {
        "images.csv",        "dev_dataset.csv",     "labels.csv",
        "val.txt",           "TransF5000_val.json", "LOC_val_solution.csv",
        "GT-final_test.csv", RAP_DEVKIT_FILE,       NULL};
    return is_among(file->name, usual);
}

/* A report that `rap report` saved into the data set's folder. */
static bool is_report(const char *path)
{
    static const char header[] = "surrogate,method,targeted,";
    char start[sizeof header] = "";
    const int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return false;
    const bool found = read(file, start, sizeof start - 1) > 0 && strcmp(start, header) == 0;
    close(file);
    return found;
}

static bool is_table(const struct rap_child *file)
{
    return file->name[0] != '~' && rap_has_extension(file->name, ".csv") && !is_report(file->path);
}

/* Leaves a `*file` that is set. */
static bool find_label_file(const rap_listing *listing, bool (*fits)(const struct rap_child *file),
                            const char **file, rap_error *error)
{
    if (*file)
        return true;
    for (const struct rap_child *c = listing->children; c < listing->children + listing->count;
         c++) {
        if (c->is_folder || !fits(c))
            continue;
        if (*file)
            return rap_fail(error, RAP_INPUT,
                            "both %s and %s could be the label file; choose with --labels", *file,
                            c->path);
        *file = c->path;
    }
    return true;
}

static size_t count_filled(const rap_tree *tree)
{
    size_t filled = 0;
    for (size_t k = 0; k < tree->subfolder_count; k++)
        filled += tree->subfolders[k].count > 0;
    return filled;
}

/* The images at the top come first. */
static size_t count_at_top(const rap_tree *tree)
{
    return tree->subfolder_count ? tree->subfolders[0].first : tree->count;
}

static bool check_not_splits(const char *path, const rap_tree *tree, rap_error *error)
{
    static const char *const training[] = {"train", "training", NULL};
    static const char *const held_out[] = {"val", "valid", "validation", "test", "testing", NULL};
    const char *first = NULL, *second = NULL;
    for (size_t k = 0; k < tree->subfolder_count; k++) {
        const char *name = tree->subfolders[k].name;
        first = is_among(name, training) ? name : first;
        second = is_among(name, held_out) ? name : second;
    }
    return !first || !second ||
           rap_fail(error, RAP_INPUT,
                    "%s holds the splits %s and %s, not classes; name one of them", path, first,
                    second);
}

/* A folder without images may be a class or not. Only the model's number of classes can tell, and
 * it matters only if a rank depends on it. */
static bool number_folders(const rap_tree *tree, rap_class_rule rule, rap_entry *classes,
                           bool *ranked, rap_error *error)
{
    const bool all_count = tree->subfolder_count == (size_t)rule.classes;
    const char *empty = NULL, *doubtful = NULL;
    for (size_t k = 0; k < tree->subfolder_count; k++) {
        const rap_subfolder *sub = &tree->subfolders[k];
        classes[k].label_name = sub->count || all_count ? sub->name : NULL;
        if (!classes[k].label_name)
            empty = sub->name;
        else
            doubtful = empty;
    }
    if (!rap_classes_number(classes, tree->subfolder_count, rule, ranked, error))
        return false;
    if (*ranked && doubtful && count_filled(tree) != (size_t)rule.classes)
        return rap_fail(
            error, RAP_INPUT,
            "the folder %s gives no images, and as a class it would shift the labels after it; "
            "remove it, or give --labels",
            doubtful);
    return true;
}

/* One missing folder shifts the ranks after it, and leaves enough labels right to pass for a weak
 * model. Against ImageNet's classes, other names fail the check on clean images. */
static bool check_ranks(const char *path, int32_t folders, rap_class_rule rule,
                        const rap_monitor *monitor, rap_error *error)
{
    const bool checked_later = rap_is_imagenet_count(rule.classes) && !rule.unchecked &&
                               folders < RAP_IMAGENET_CLASSES / 2;
    if (folders < rule.classes && !rule.text_order && !checked_later)
        return rap_fail(error, RAP_INPUT,
                        "%s has %d class folders, but the model has %d classes; add the missing "
                        "folders, even empty, or give --class-order text if these are its first",
                        path, folders, rule.classes);
    rap_notice(monitor, "the classes are the %d folders, numbered in the order of their names",
               folders);
    return true;
}

static bool label_by_class(rap_pool *pool, const char *path, const rap_tree *tree,
                           rap_class_rule rule, const rap_monitor *monitor, rap_error *error)
{
    rap_entry *classes = rap_pool_alloc(pool, tree->subfolder_count, sizeof *classes, error);
    bool ranked = false;
    if (!classes || !check_not_splits(path, tree, error))
        return false;
    if (!number_folders(tree, rule, classes, &ranked, error))
        return rap_fail_in(error, "%s", path);
    /* One folder with a name of its own is likelier to be the data set than its only class. */
    if (ranked && count_filled(tree) == 1 && tree->subfolder_count != (size_t)rule.classes)
        return rap_fail(error, RAP_INPUT, "%s holds images only in one folder; name that folder",
                        path);
    int32_t rank = 0;
    for (size_t k = 0; k < tree->subfolder_count; k++) {
        const rap_subfolder *sub = &tree->subfolders[k];
        for (size_t i = sub->first; i < sub->first + sub->count; i++) {
            tree->entries[i].label = classes[k].label;
            tree->entries[i].text_label = rank;
        }
        rank += classes[k].label_name != NULL;
    }
    return !ranked || check_ranks(path, rank, rule, monitor, error);
}

/* As in ImageFolder, pictures beside the class folders have no class. */
static bool take_classes(rap_pool *pool, const char *path, const rap_tree *tree,
                         rap_class_rule rule, rap_folder *folder, const rap_monitor *monitor,
                         rap_error *error)
{
    const size_t strays = count_at_top(tree), classed = tree->count - strays;
    if (strays && (strays >= classed || count_filled(tree) < 2))
        return rap_fail(error, RAP_INPUT,
                        "%s has %zu images at its top and %zu in subfolders, such as %s; name the "
                        "files or the folder that you mean, or give --labels",
                        path, strays, classed, tree->entries[strays].name);
    if (strays)
        rap_notice(monitor,
                   "%zu of the images, such as %s, are in no class folder and are left out", strays,
                   tree->entries[0].path);
    *folder = (rap_folder){.entries = tree->entries + strays, .count = classed, .by_class = true};
    return label_by_class(pool, path, tree, rule, monitor, error);
}

/* Without a label file to choose, a folder named "images" must not hide the others. */
static bool check_alone(rap_pool *pool, const char *path, const char *inner, size_t inner_count,
                        rap_error *error)
{
    rap_tree whole;
    if (!rap_tree_list(pool, path, &whole, NULL, error))
        return false;
    const size_t strays = count_at_top(&whole);
    if (whole.count > inner_count + strays || strays >= inner_count)
        return rap_fail(error, RAP_INPUT,
                        "%s has images both in %s and outside it; name the folder that you mean, "
                        "or give --labels",
                        path, inner);
    return true;
}

/* Lists the folder "images" if that has any, and moves `*path` there; or else the whole folder. */
static bool find_images(rap_pool *pool, const char **path, const rap_listing *top,
                        const char **label_file, rap_tree *tree, const rap_monitor *monitor,
                        rap_error *error)
{
    const char *inner = child_named(top, "images", true);
    *tree = (rap_tree){0};
    if (inner && !rap_is_own_folder(inner) && !rap_tree_list(pool, inner, tree, monitor, error))
        return false;
    if (!tree->count)
        return rap_tree_list(pool, *path, tree, monitor, error);
    rap_listing inside;
    if (!*label_file && (!rap_folder_children(pool, inner, &inside, error) ||
                         !find_label_file(&inside, is_usual, label_file, error)))
        return false;
    if (!*label_file && !check_alone(pool, *path, inner, tree->count, error))
        return false;
    *path = inner;
    return true;
}

bool rap_folder_list(rap_pool *pool, const char *path, const rap_class_rule *rule,
                     const char **label_file, rap_folder *folder, const rap_monitor *monitor,
                     rap_error *error)
{
    rap_listing top;
    rap_tree tree;
    if (!rap_folder_children(pool, path, &top, error))
        return false;
    if (child_named(&top, RAP_EXPORT_RECORD, false) && !child_named(&top, RAP_EXPORT_LABELS, false))
        return rap_fail(error, RAP_INPUT,
                        "%s is an export without its " RAP_EXPORT_LABELS
                        ", so it may be unfinished; export it again",
                        path);
    if (!find_label_file(&top, is_usual, label_file, error) ||
        !find_label_file(&top, is_table, label_file, error) ||
        !find_images(pool, &path, &top, label_file, &tree, monitor, error))
        return false;
    if (!tree.count)
        return rap_fail(error, RAP_INPUT, "%s holds no image files", path);
    /* People sort Tiny-ImageNet's validation images into class folders and leave this file. */
    if (!*label_file && count_at_top(&tree))
        *label_file = child_named(&top, "val_annotations.txt", false);
    *folder = (rap_folder){.entries = tree.entries, .count = tree.count};
    if (*label_file || !rule || count_at_top(&tree) == tree.count)
        return true;
    return take_classes(pool, path, &tree, *rule, folder, monitor, error);
}
