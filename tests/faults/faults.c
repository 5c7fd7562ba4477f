/* For LD_PRELOAD: fails one allocation or one write of a run.
 *
 * FAULT_KIND    "memory" or "disk"
 * FAULT_AT      the point that fails, from 1. A point is a call with a stack that is new.
 * FAULT_EVERY   if set, every call is a point
 * FAULT_COUNT   a file for the number of points
 * FAULT_STACK   a file for the stack of the one that fails
 *
 * After a failed write, all later ones fail too, as on a full disk. Memory counts only when the
 * program or one of these libraries asks for it: the others end the process themselves. */
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/base/hash.h"

#define EXPORTED __attribute__((visibility("default")))
#define NEXT(name)                                                                                 \
    static __typeof__(name) *next;                                                                 \
    if (!next)                                                                                     \
    *(void **)&next = dlsym(RTLD_NEXT, #name)

static const char *const libraries[] = {"libjansson", "libpng", "libjpeg", "libyaml", "libz."};

enum { DEPTH = 10, SLOTS = 1 << 16, MOST_RANGES = 64 };

typedef struct {
    uintptr_t begin, end;
    bool is_libc;
} code_range;

static struct {
    bool memory, disk, every, full;
    long at, count;
    uint64_t seen[SLOTS];
    code_range ranges[MOST_RANGES];
    size_t range_count;
} faults;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local bool inside __attribute__((tls_model("initial-exec")));

static int note_object(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size, (void)context;
    const bool is_libc = strstr(object->dlpi_name, "/libc.so");
    bool wanted = is_libc || !*object->dlpi_name;
    for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++)
        wanted = wanted || strstr(object->dlpi_name, libraries[i]);
    for (int i = 0; wanted && i < object->dlpi_phnum && faults.range_count < MOST_RANGES; i++) {
        const uintptr_t begin = object->dlpi_addr + object->dlpi_phdr[i].p_vaddr;
        if (object->dlpi_phdr[i].p_flags & PF_X && object->dlpi_phdr[i].p_type == PT_LOAD)
            faults.ranges[faults.range_count++] =
                (code_range){begin, begin + object->dlpi_phdr[i].p_memsz, is_libc};
    }
    return 0;
}

__attribute__((constructor)) static void start(void)
{
    void *frame = NULL;
    backtrace(&frame, 1); /* loads the unwinder */
    dl_iterate_phdr(note_object, NULL);
    const char *kind = getenv("FAULT_KIND"), *at = getenv("FAULT_AT");
    faults.at = at ? strtol(at, NULL, 10) : 0;
    faults.every = getenv("FAULT_EVERY");
    faults.memory = kind && strcmp(kind, "memory") == 0;
    faults.disk = kind && strcmp(kind, "disk") == 0;
}

__attribute__((destructor)) static void finish(void)
{
    faults.memory = faults.disk = false;
    const char *path = getenv("FAULT_COUNT");
    FILE *file = path ? fopen(path, "w") : NULL;
    if (file) {
        fprintf(file, "%ld", faults.count);
        fclose(file);
    }
}

static const code_range *range_of(const void *address)
{
    for (size_t i = 0; i < faults.range_count; i++)
        if ((uintptr_t)address >= faults.ranges[i].begin &&
            (uintptr_t)address < faults.ranges[i].end)
            return &faults.ranges[i];
    return NULL;
}

/* With a `caller`, the call counts only if that, or whoever called libc, is in a wanted range. */
static bool is_the_point(const void *caller)
{
    if (inside || (caller && !range_of(caller)))
        return false;
    inside = true;
    void *frames[DEPTH];
    const int depth = backtrace(frames, DEPTH);
    inside = false;
    int own = 0;
    while (own < depth && frames[own] != caller)
        own++;
    while (own < depth && range_of(frames[own]) && range_of(frames[own])->is_libc)
        own++;
    if (caller && (own == depth || !range_of(frames[own])))
        return false;

    const uint64_t stack = rap_hash(RAP_HASH_START, (const void *)frames, depth * sizeof *frames);
    pthread_mutex_lock(&lock);
    size_t slot = stack % SLOTS;
    while (faults.seen[slot] && faults.seen[slot] != stack)
        slot = (slot + 1) % SLOTS;
    const bool fails = (faults.every || !faults.seen[slot]) && ++faults.count == faults.at;
    faults.seen[slot] = stack;
    pthread_mutex_unlock(&lock);
    const char *path = fails ? getenv("FAULT_STACK") : NULL;
    if (path) {
        const int file = creat(path, 0600);
        backtrace_symbols_fd(frames, depth, file);
        close(file);
    }
    return fails;
}

static bool lacks_memory(const void *caller)
{
    const bool fails = faults.memory && is_the_point(caller);
    errno = fails ? ENOMEM : errno;
    return fails;
}

static bool lacks_space(int file)
{
    if (!faults.disk || file == STDOUT_FILENO || file == STDERR_FILENO)
        return false;
    faults.full = faults.full || is_the_point(NULL);
    errno = faults.full ? ENOSPC : errno;
    return faults.full;
}

#define ALLOCATOR(name, parameters, arguments)                                                     \
    EXPORTED void *name parameters                                                                 \
    {                                                                                              \
        NEXT(name);                                                                                \
        return lacks_memory(__builtin_return_address(0)) ? NULL : next arguments;                  \
    }
ALLOCATOR(malloc, (size_t size), (size))
ALLOCATOR(calloc, (size_t count, size_t size), (count, size))
ALLOCATOR(realloc, (void *memory, size_t size), (memory, size))

#define WRITER(type, name, parameters, arguments, file, failure)                                   \
    EXPORTED type name parameters                                                                  \
    {                                                                                              \
        NEXT(name);                                                                                \
        return lacks_space(file) ? (failure) : next arguments;                                     \
    }
WRITER(ssize_t, write, (int file, const void *data, size_t size), (file, data, size), file, -1)
WRITER(ssize_t, pwrite, (int file, const void *data, size_t size, off_t at), (file, data, size, at),
       file, -1)
WRITER(ssize_t, pwrite64, (int file, const void *data, size_t size, off64_t at),
       (file, data, size, at), file, -1)
WRITER(ssize_t, sendfile, (int file, int from, off_t *at, size_t size), (file, from, at, size),
       file, -1)
WRITER(int, ftruncate, (int file, off_t size), (file, size), file, -1)
WRITER(int, ftruncate64, (int file, off64_t size), (file, size), file, -1)
WRITER(int, fsync, (int file), (file), file, -1)
WRITER(int, mkdir, (const char *path, mode_t mode), (path, mode), -1, -1)
WRITER(int, rename, (const char *from, const char *to), (from, to), -1, -1)
WRITER(int, link, (const char *from, const char *to), (from, to), -1, -1)

/* A stream writes from inside libc, so this points its file at a full disk. */
EXPORTED FILE *fopen(const char *path, const char *mode)
{
    NEXT(fopen);
    FILE *stream = next(path, mode);
    const int full = stream && *mode != 'r' && lacks_space(-1) ? open("/dev/full", O_WRONLY) : -1;
    if (full >= 0) {
        dup2(full, fileno(stream));
        close(full);
    }
    return stream;
}
