#include "host/io/parts.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#define TEMPORARY_STEM "writing"
#define UNIT_FORMAT "%010zu-%010zu.h5"

static bool lock_path(const rap_parts *parts, rap_path *path, rap_error *error)
{
    return rap_path_format(path, error, "%s/lock", parts->folder.text);
}

bool rap_parts_name(rap_parts *parts, const char *result, rap_error *error)
{
    rap_path stem;
    /* Through a link, it is the file itself that gets replaced. */
    return (realpath(result, parts->result.text) ||
            rap_path_format(&parts->result, error, "%s", result)) &&
           rap_path_format(&parts->folder, error, "%s.parts", parts->result.text) &&
           rap_path_format(&stem, error, "%s/" TEMPORARY_STEM, parts->folder.text) &&
           rap_path_temporary(&parts->temporary, stem.text, error);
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

static int is_temporary(const struct dirent *entry)
{
    return strncmp(entry->d_name, TEMPORARY_STEM ".", strlen(TEMPORARY_STEM ".")) == 0 &&
           rap_has_extension(entry->d_name, ".tmp");
}

static void remove_files(const rap_parts *parts, int (*wanted)(const struct dirent *))
{
    struct dirent **names = NULL;
    rap_path path;
    rap_error ignored;
    for (int i = scandir(parts->folder.text, &names, wanted, NULL); i-- > 0; free(names[i]))
        if (rap_path_format(&path, &ignored, "%s/%s", parts->folder.text, names[i]->d_name))
            unlink(path.text);
    free((void *)names);
}

/* Sets `*again` if the folder or the lock file was removed by a holder that was just finishing. */
static bool try_lock(rap_parts *parts, rap_unit range, bool *again, rap_error *error)
{
    rap_path path;
    if (!lock_path(parts, &path, error))
        return false;
    if (mkdir(parts->folder.text, 0777) != 0 && errno != EEXIST)
        return rap_fail_errno(error, parts->result.text);
    const int file = open(path.text, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    struct stat held, named;
    *again = file < 0 && (errno == ENOENT || errno == ESTALE) &&
             (lstat(parts->folder.text, &named) != 0 || S_ISDIR(named.st_mode));
    if (file < 0)
        return *again || rap_fail_errno(error, path.text);

    /* Other errors than these two mean a file system without locks. */
    struct flock request = {
        .l_type = F_WRLCK, .l_start = (off_t)range.first, .l_len = (off_t)range.count};
    const bool taken =
        fcntl(file, F_OFD_SETLK, &request) == 0 || (errno != EAGAIN && errno != EACCES);
    *again = taken && (fstat(file, &held) != 0 || stat(path.text, &named) != 0 ||
                       held.st_ino != named.st_ino);
    parts->locked = taken && !*again;
    parts->lock = file;
    if (!parts->locked)
        close(file);
    return true;
}

bool rap_parts_lock(rap_parts *parts, rap_unit range, bool patient, const rap_monitor *monitor,
                    rap_error *error)
{
    for (bool again = true; again;) {
        if (!try_lock(parts, range, &again, error))
            return false;
        again = again || (patient && !parts->locked);
        if (again && !rap_progress(monitor, "waiting", "processes", 0, 1, error))
            return false;
        if (again)
            usleep(50000);
    }
    parts->whole = range.count == 0;
    if (parts->locked && parts->whole)
        remove_files(parts, is_temporary); /* of processes that were killed */
    return true;
}

/* This byte is held while choosing, and those after it are the claims. */
#define CHOICE_BYTE ((off_t)1 << 30)
enum { MOST_CLAIMS = 64 };

/* A failure means a file system without locks. */
static struct flock lock_bytes(const rap_parts *parts, int command, short type, off_t first,
                               off_t count)
{
    struct flock request = {.l_type = type, .l_start = CHOICE_BYTE + first, .l_len = count};
    if (fcntl(parts->lock, command, &request) != 0)
        request.l_type = F_UNLCK;
    return request;
}

void rap_parts_begin_choice(const rap_parts *parts)
{
    lock_bytes(parts, F_OFD_SETLKW, F_WRLCK, 0, 1);
}

int rap_parts_claimed(const rap_parts *parts)
{
    const struct flock other = lock_bytes(parts, F_OFD_GETLK, F_WRLCK, 1, MOST_CLAIMS);
    return other.l_type == F_RDLCK ? (int)(other.l_start - CHOICE_BYTE) : 0;
}

void rap_parts_claim(const rap_parts *parts, int number)
{
    lock_bytes(parts, F_OFD_SETLK, F_RDLCK, number, 1);
    lock_bytes(parts, F_OFD_SETLK, F_UNLCK, 0, 1);
}

bool rap_parts_list(const rap_parts *parts, rap_pool *pool, rap_unit **units, size_t *count,
                    rap_error *error)
{
    struct dirent **names = NULL;
    const int found = scandir(parts->folder.text, &names, is_unit, alphasort);
    if (found < 0 && errno != ENOENT)
        return rap_fail_errno(error, parts->folder.text);
    *count = found < 0 ? 0 : found;
    *units = rap_pool_alloc(pool, *count, sizeof **units, error);
    for (int i = 0; i < found; i++) {
        if (*units)
            (*units)[i] = parse_unit(names[i]->d_name);
        free(names[i]);
    }
    free((void *)names);
    return *units != NULL;
}

rap_unit rap_units_gap(const rap_unit **units, size_t *count, rap_unit range)
{
    size_t first = range.first, end = range.first + range.count;
    for (; *count && (*units)->first <= first; ++*units, --*count)
        first = rap_max(first, (*units)->first + (*units)->count);
    end = *count ? rap_min(end, (*units)->first) : end;
    return (rap_unit){first, end > first ? end - first : 0};
}

size_t rap_units_missing(const rap_unit *units, size_t count, rap_unit range)
{
    const size_t end = range.first + range.count;
    size_t missing = 0;
    for (rap_unit gap = rap_units_gap(&units, &count, range); gap.count;) {
        const size_t next = gap.first + gap.count;
        missing += gap.count;
        gap = rap_units_gap(&units, &count, (rap_unit){next, end - next});
    }
    return missing;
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

void rap_parts_unlock(rap_parts *parts)
{
    if (!parts->locked)
        return;
    rap_path lock;
    rap_error ignored;
    unlink(parts->temporary.text);
    if (parts->whole && lock_path(parts, &lock, &ignored))
        unlink(lock.text);
    close(parts->lock);
    if (parts->whole)
        rmdir(parts->folder.text);
    parts->locked = false;
}

void rap_parts_remove_units(const rap_parts *parts)
{
    remove_files(parts, is_unit);
}
