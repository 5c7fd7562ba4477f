#include "host/io/walk.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "host/base/files.h"

enum { MOST_FOLDERS = 1000000, MOST_IMAGES = 50000000 };

typedef struct {
    rap_pool *pool;
    const rap_monitor *monitor;
    size_t root_length; /* with its slash */
    rap_entry *entries; /* for free() */
    size_t count, room;
    size_t folders;     /* visited */
    size_t own_outputs; /* results and folders of rap's that were passed over */
} walker;

typedef struct ancestor {
    struct stat status;
    const struct ancestor *parent;
} ancestor;

/* macOS leaves "._NAME" beside each file. */
static int is_content(const struct dirent *entry)
{
    static const char *const clutter[] = {"__MACOSX", "__pycache__", "lost+found", "@eaDir"};
    const char *name = entry->d_name;
    for (size_t i = 0; i < RAP_COUNT(clutter); i++)
        if (strcmp(name, clutter[i]) == 0)
            return false;
    return name[0] != '.' || (name[1] != '_' && rap_is_image_name(name));
}

static int by_name(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static bool describe(rap_pool *pool, const char *folder, const struct dirent *entry,
                     struct rap_child *child, rap_error *error)
{
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
    child->path = rap_pool_printf(pool, error, "%s%s%s", folder, slash, entry->d_name);
    if (!child->path)
        return false;
    child->name = basename(child->path);
    child->is_folder = entry->d_type == DT_DIR;
    if (entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN) {
        child->is_folder = rap_is_folder(child->path);
        child->is_broken_link = !rap_exists(child->path);
    }
    return true;
}

bool rap_folder_children(rap_pool *pool, const char *folder, rap_listing *listing, rap_error *error)
{
    struct dirent **names = NULL;
    const int count = scandir(folder, &names, is_content, by_name);
    if (count < 0)
        return rap_fail_errno(error, folder);
    listing->count = count;
    listing->children = rap_pool_alloc(pool, count, sizeof *listing->children, error);
    bool ok = listing->children != NULL;
    for (int i = 0; i < count; i++) {
        ok = ok && describe(pool, folder, names[i], &listing->children[i], error);
        free(names[i]);
    }
    free((void *)names);
    return ok;
}

static bool holds(const char *folder, const char *name)
{
    rap_path path;
    rap_error ignored;
    return rap_path_format(&path, &ignored, "%s/%s", folder, name) && rap_exists(path.text);
}

bool rap_is_own_folder(const char *folder)
{
    return rap_has_extension(folder, ".parts") || holds(folder, "sweep.json") ||
           holds(folder, RAP_EXPORT_RECORD);
}

/* A subfolder with a label file of an export's name is a data set of its own. Nothing proves that
 * it is no class, so it counts as an empty folder. */
static bool is_passed_over(walker *w, const char *folder)
{
    if (rap_is_own_folder(folder)) {
        w->own_outputs++;
        return true;
    }
    if (!holds(folder, RAP_EXPORT_LABELS))
        return false;
    rap_notice(w->monitor, "%s has its own " RAP_EXPORT_LABELS ", so its images are left out",
               folder);
    return true;
}

static bool add_image(walker *w, const char *path, rap_error *error)
{
    if (w->count == MOST_IMAGES)
        return rap_fail(error, RAP_INPUT, "%s: over the limit of %d images", path, MOST_IMAGES);
    if (w->count == w->room) {
        rap_entry *larger = reallocarray(w->entries, 2 * w->room + 64, sizeof *larger);
        if (!larger)
            return rap_fail(error, RAP_SYSTEM, "out of memory for the list of images");
        w->entries = larger;
        w->room = 2 * w->room + 64;
    }
    w->entries[w->count++] =
        (rap_entry){.path = path, .name = path + w->root_length, .label = -1, .target = -1};
    return true;
}

static bool enter(walker *w, const char *folder, ancestor *self, rap_listing *listing,
                  rap_error *error)
{
    if (stat(folder, &self->status) != 0)
        return rap_fail_errno(error, folder);
    for (const ancestor *a = self->parent; a; a = a->parent)
        if (a->status.st_dev == self->status.st_dev && a->status.st_ino == self->status.st_ino)
            return rap_fail(error, RAP_INPUT, "%s links to a folder that holds it; remove the link",
                            folder);
    if (++w->folders > MOST_FOLDERS)
        return rap_fail(error, RAP_INPUT, "%s: over the limit of %d folders", folder, MOST_FOLDERS);
    return rap_folder_children(w->pool, folder, listing, error);
}

/* A folder's own images come before those of its subfolders, as in ImageFolder. */
static bool add_files(walker *w, const rap_listing *listing, rap_error *error)
{
    for (const struct rap_child *c = listing->children; c < listing->children + listing->count;
         c++) {
        w->own_outputs += rap_has_extension(c->name, ".h5");
        if (!c->is_folder && rap_is_image_name(c->name) && !add_image(w, c->path, error))
            return false;
    }
    return true;
}

/* Lists the subfolders in `tree`, unless it is NULL. A broken link may have been a class. */
static bool visit(walker *w, const char *folder, const ancestor *parent, rap_tree *tree,
                  rap_error *error)
{
    ancestor self = {.parent = parent};
    rap_listing listing;
    if (!enter(w, folder, &self, &listing, error) || !add_files(w, &listing, error))
        return false;
    if (tree) {
        tree->subfolders = rap_pool_alloc(w->pool, listing.count, sizeof *tree->subfolders, error);
        if (!tree->subfolders)
            return false;
    }
    for (const struct rap_child *c = listing.children; c < listing.children + listing.count; c++) {
        if (!c->is_folder && !c->is_broken_link)
            continue;
        const size_t first = w->count, own_outputs = w->own_outputs;
        if (c->is_folder && !is_passed_over(w, c->path) && !visit(w, c->path, &self, NULL, error))
            return false;
        if (tree && (w->count > first || w->own_outputs == own_outputs))
            tree->subfolders[tree->subfolder_count++] =
                (rap_subfolder){.name = c->name, .first = first, .count = w->count - first};
    }
    return true;
}

bool rap_tree_list(rap_pool *pool, const char *folder, rap_tree *tree, const rap_monitor *monitor,
                   rap_error *error)
{
    const size_t length = strlen(folder);
    walker w = {
        .pool = pool, .monitor = monitor, .root_length = length + (folder[length - 1] != '/')};
    *tree = (rap_tree){0};
    if (visit(&w, folder, NULL, tree, error))
        tree->entries = rap_pool_alloc(pool, w.count, sizeof *w.entries, error);
    if (tree->entries && w.count)
        memcpy(tree->entries, w.entries, w.count * sizeof *w.entries);
    tree->count = w.count;
    free(w.entries);
    return tree->entries != NULL;
}
