#include "host/io/parts.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#define UNIT_FORMAT "%010zu-%010zu.h5"

static bool lock_path(const rap_parts *parts, rap_path *path, rap_error *error)
{
    return rap_path_format(path, error, "%s/lock", parts->folder.text);
}

bool rap_parts_open(rap_parts *parts, const char *result, rap_error *error)
{
    rap_path lock;
    /* Through a link, it is the file itself that gets replaced. */
    if ((!realpath(result, parts->result.text) &&
         !rap_path_format(&parts->result, error, "%s", result)) ||
        !rap_path_format(&parts->folder, error, "%s.parts", parts->result.text) ||
        !rap_path_format(&parts->temporary, error, "%s/writing.tmp", parts->folder.text) ||
        !lock_path(parts, &lock, error))
        return false;
    if (mkdir(parts->folder.text, 0777) != 0 && errno != EEXIST)
        return rap_fail_errno(error, result);
    parts->lock = open(lock.text, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (parts->lock < 0)
        return rap_fail_errno(error, lock.text);

    /* A lock file with no name left was removed by a process that was just finishing. Other errors
     * than EWOULDBLOCK mean a file system without locks. */
    struct stat status;
    parts->locked = (flock(parts->lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) &&
                    fstat(parts->lock, &status) == 0 && status.st_nlink > 0;
    if (!parts->locked)
        close(parts->lock);
    return parts->locked || rap_fail(error, RAP_INPUT, "another process is writing %s", result);
}

static rap_unit parse_unit(const char *name)
{
    char *end = NULL, expected[64];
    rap_unit unit = {.first = strtoull(name, &end, 10)};
    unit.count = *end == '-' ? strtoull(end + 1, NULL, 10) : 0;
    snprintf(expected, sizeof expected, UNIT_FORMAT, unit.first, unit.count);
    return strcmp(name, expected) == 0 ? unit : (rap_unit){0};
}

static int is_unit(const struct dirent *entry)
{
    return parse_unit(entry->d_name).count > 0;
}

bool rap_parts_list(const rap_parts *parts, rap_pool *pool, rap_unit **units, size_t *count,
                    rap_error *error)
{
    struct dirent **names = NULL;
    const int found = scandir(parts->folder.text, &names, is_unit, alphasort);
    if (found < 0)
        return rap_fail_errno(error, parts->folder.text);
    *count = found;
    *units = rap_pool_alloc(pool, found, sizeof **units, error);
    for (int i = 0; i < found; i++) {
        if (*units)
            (*units)[i] = parse_unit(names[i]->d_name);
        free(names[i]);
    }
    free((void *)names);
    return *units != NULL;
}

bool rap_parts_unit_path(const rap_parts *parts, rap_unit unit, rap_path *path, rap_error *error)
{
    return rap_path_format(path, error, "%s/" UNIT_FORMAT, parts->folder.text, unit.first,
                           unit.count);
}

static bool copy_contents(int from, const char *path, rap_error *error)
{
    struct stat status;
    unlink(path);
    const int to = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (to < 0)
        return rap_fail_errno(error, path);
    ssize_t sent =
        fstat(from, &status) == 0 && fchmod(to, (status.st_mode & 0777) | S_IWUSR) == 0 ? 1 : -1;
    while (sent > 0)
        sent = sendfile(to, from, NULL, (size_t)1 << 30);
    bool ok = sent == 0 || rap_fail_errno(error, path);
    if (close(to) != 0 && ok)
        ok = rap_fail_errno(error, path);
    return ok;
}

bool rap_parts_copy_result(const rap_parts *parts, rap_error *error)
{
    const int from = open(parts->result.text, O_RDONLY | O_CLOEXEC);
    if (from < 0)
        return rap_fail_errno(error, parts->result.text);
    const bool ok = copy_contents(from, parts->temporary.text, error);
    close(from);
    return ok;
}

void rap_parts_close(rap_parts *parts)
{
    if (!parts->locked)
        return;
    rap_path lock;
    rap_error ignored;
    unlink(parts->temporary.text);
    if (lock_path(parts, &lock, &ignored))
        unlink(lock.text);
    close(parts->lock);
    rmdir(parts->folder.text);
    parts->locked = false;
}
