#include "host/base/files.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool rap_path_format(rap_path *path, rap_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(path->text, sizeof path->text, format, arguments);
    va_end(arguments);
    return length < (int)sizeof path->text ||
           rap_fail(error, RAP_INPUT, "the path that starts with %.100s is too long", path->text);
}

const char *rap_environment(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

bool rap_path_cache(rap_path *path, const char *name, rap_error *error)
{
    const char *cache = rap_environment("XDG_CACHE_HOME"), *home = rap_environment("HOME");
    if (cache)
        return rap_path_format(path, error, "%s/%s", cache, name);
    if (home)
        return rap_path_format(path, error, "%s/.cache/%s", home, name);
    return rap_fail(error, RAP_INPUT, "no folder for caches: set HOME or XDG_CACHE_HOME");
}

/* A program has no name in its own map, and dladdr() would give only what the user typed. */
bool rap_path_beside(rap_path *path, const void *anchor, const char *name, rap_error *error)
{
    Dl_info info;
    const struct link_map *map = NULL;
    rap_path holder;
    if (!dladdr1(anchor, &info, (void **)&map, RTLD_DL_LINKMAP) ||
        !realpath(*map->l_name ? map->l_name : "/proc/self/exe", holder.text))
        return rap_fail(error, RAP_SYSTEM, "cannot find the folder that holds %s", name);
    return rap_path_format(path, error, "%s/%s", dirname(holder.text), name);
}

bool rap_has_extension(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, extension) == 0;
}

bool rap_is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool rap_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

bool rap_make_parents(const char *path, rap_error *error)
{
    rap_path parent;
    if (!rap_path_format(&parent, error, "%s", path))
        return false;
    for (char *slash = parent.text; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(parent.text, 0777) != 0 && errno != EEXIST)
            return rap_fail_errno(error, parent.text);
        *slash = '/';
    }
    return true;
}

static char *read_open_file(rap_pool *pool, FILE *file, const char *path, size_t limit,
                            size_t *size, rap_error *error)
{
    struct stat status;
    if (fstat(fileno(file), &status) != 0 || !S_ISREG(status.st_mode)) {
        rap_error_set(error, RAP_INPUT, "%s: not a regular file", path);
        return NULL;
    }
    *size = (size_t)status.st_size;
    if (*size > limit) {
        rap_error_set(error, RAP_INPUT, "%s: %zu bytes is over the limit of %zu", path, *size,
                      limit);
        return NULL;
    }
    char *data = rap_pool_alloc(pool, *size + 1, 1, error);
    if (data && fread(data, 1, *size, file) != *size) {
        rap_error_set(error, RAP_SYSTEM, "%s: cannot read the whole file", path);
        return NULL;
    }
    return data;
}

char *rap_file_read(rap_pool *pool, const char *path, size_t limit, size_t *size, rap_error *error)
{
    /* Without O_NONBLOCK, opening a named pipe waits for a writer. */
    const int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "rb");
    if (!file) {
        rap_error_errno(error, path);
        if (descriptor >= 0)
            close(descriptor);
        return NULL;
    }
    char *data = read_open_file(pool, file, path, limit, size, error);
    fclose(file);
    return data;
}

/* open_memstream() would drop what it has no memory for, and report no error. */
static ssize_t extend_draft(void *context, const char *data, size_t size)
{
    rap_draft *draft = context;
    if (draft->size + size >= draft->room) {
        char *text = realloc(draft->text, 2 * (draft->size + size));
        if (!text)
            return 0;
        draft->text = text;
        draft->room = 2 * (draft->size + size);
    }
    memcpy(draft->text + draft->size, data, size);
    draft->text[draft->size += size] = '\0';
    return (ssize_t)size;
}

bool rap_draft_open(rap_draft *draft, rap_error *error)
{
    *draft = (rap_draft){.text = rap_alloc(1, 1, error), .room = 1};
    if (draft->text)
        draft->file = fopencookie(draft, "w", (cookie_io_functions_t){.write = extend_draft});
    if (draft->file)
        return true;
    free(draft->text);
    return rap_fail(error, RAP_SYSTEM, "out of memory for a document");
}

char *rap_draft_close(rap_draft *draft, bool ok, rap_error *error)
{
    if (!draft->file)
        return NULL;
    const bool failed = ferror(draft->file), whole = fclose(draft->file) == 0 && !failed;
    if (ok && (whole || rap_fail(error, RAP_SYSTEM, "out of memory for a document")))
        return draft->text;
    free(draft->text);
    return NULL;
}

static bool sync_path(const char *path, rap_error *error)
{
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return rap_fail_errno(error, path);
    /* EINVAL: this file system has nothing to sync for a folder. */
    const bool ok = fsync(file) == 0 || errno == EINVAL || rap_fail_errno(error, path);
    close(file);
    return ok;
}

bool rap_file_commit(const char *temporary, const char *path, rap_error *error)
{
    rap_path folder;
    return sync_path(temporary, error) && rap_path_format(&folder, error, "%s", path) &&
           (rename(temporary, path) == 0 || rap_fail_errno(error, path)) &&
           sync_path(dirname(folder.text), error);
}

bool rap_path_temporary(rap_path *temporary, const char *stem, rap_error *error)
{
    static _Atomic unsigned calls;
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    return rap_path_format(temporary, error, "%s.%s.%d.%u.tmp", stem, host, (int)getpid(), calls++);
}

static bool write_whole(const char *path, const void *data, size_t size, bool replace,
                        rap_error *error)
{
    rap_path temporary;
    if (!rap_make_parents(path, error) || !rap_path_temporary(&temporary, path, error))
        return false;
    FILE *file = fopen(temporary.text, "wb");
    if (!file)
        return rap_fail_errno(error, path);

    bool ok =
        (fwrite(data, 1, size, file) == size && fflush(file) == 0 && fsync(fileno(file)) == 0 &&
         (replace ? rename(temporary.text, path) == 0
                  : link(temporary.text, path) == 0 || errno == EEXIST)) ||
        rap_fail_errno(error, path);
    fclose(file);
    unlink(temporary.text);
    return ok;
}

bool rap_file_replace(const char *path, const void *data, size_t size, rap_error *error)
{
    return write_whole(path, data, size, true, error);
}

bool rap_file_publish(const char *path, const void *data, size_t size, rap_error *error)
{
    return write_whole(path, data, size, false, error);
}
