#include "host/base/host_device.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "host/base/files.h"

void *rap_host_alloc(rap_backend *backend, size_t size, rap_error *error)
{
    /* A pass walks through more memory than small pages let the TLB cover. */
    const size_t huge_page = (size_t)2 << 20, alignment = size >= 2 * huge_page ? huge_page : 256;
    char *memory = rap_pool_alloc(&((rap_host_device *)backend)->pool, size + alignment, 1, error);
    if (!memory)
        return NULL;
    memory += -(uintptr_t)memory % alignment;
    if (alignment == huge_page)
        madvise(memory, size / huge_page * huge_page, MADV_HUGEPAGE);
    return memory;
}

bool rap_host_copy(rap_backend *backend, void *to, const void *from, size_t size, rap_error *error)
{
    (void)backend, (void)error;
    memcpy(to, from, size);
    return true;
}

/* A batch system limits a job through its control group or one above it. */
static size_t group_limit(void)
{
    rap_path group = {""}, path;
    rap_error ignored;
    FILE *file = fopen("/proc/self/cgroup", "r");
    if (file && fscanf(file, "0::%4000s", group.text) != 1)
        group.text[0] = '\0';
    if (file)
        fclose(file);
    size_t limit = SIZE_MAX;
    for (char *end = group.text + strlen(group.text); end; end = strrchr(group.text, '/')) {
        char number[32] = "";
        *end = '\0';
        if (!rap_path_format(&path, &ignored, "/sys/fs/cgroup%s/memory.max", group.text) ||
            !(file = fopen(path.text, "r")))
            continue;
        if (fscanf(file, "%31[0-9]", number) == 1)
            limit = rap_min(limit, strtoull(number, NULL, 10));
        fclose(file);
    }
    return limit;
}

/* The other half is for weights. */
size_t rap_host_memory(void)
{
    struct rlimit space = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &space);
    const size_t installed = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    return rap_min(rap_min(installed, space.rlim_cur), group_limit()) / 2;
}

static void move_to_lane(rap_view *view, int lane)
{
    if (view->data)
        view->data = (char *)view->data + lane * view->lane_bytes;
}

rap_args rap_lane_args(const rap_args *args, int lane, const rap_cursor *cursor)
{
    rap_args moved = *args;
    for (int i = 0; i < RAP_INPUTS; i++)
        move_to_lane(&moved.in[i], lane);
    for (int i = 0; i < RAP_OUTPUTS; i++)
        move_to_lane(&moved.out[i], lane);
    moved.cursor = cursor;
    return moved;
}
