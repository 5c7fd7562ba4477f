#include "host/graph/plan.h"

#include <stdlib.h>

enum { ALIGNMENT = 256 };

static size_t footprint(const rap_tensor *tensor)
{
    return rap_round_up(rap_tensor_bytes(tensor), ALIGNMENT);
}

/* A tensor stays for `linger` more steps. Those of different members never share memory. */
static void touch(rap_tensor *tensor, int step, int linger, int member, rap_tensor **live,
                  size_t *count)
{
    if (!tensor || (tensor = rap_root(tensor))->storage != RAP_SCRATCH)
        return;
    if (!tensor->first) {
        tensor->first = step;
        tensor->member = member;
        live[(*count)++] = tensor;
    }
    tensor->last = step + linger;
}

static int largest_first(const void *a, const void *b)
{
    const rap_tensor *x = *(rap_tensor *const *)a, *y = *(rap_tensor *const *)b;
    if (footprint(x) != footprint(y))
        return footprint(x) > footprint(y) ? -1 : 1;
    return x->first - y->first;
}

/* Puts tensors[count] in the lowest gap among those before it, which are sorted by offset, and
 * moves it to its place in that order. */
static void place(rap_tensor **tensors, size_t count, size_t base)
{
    rap_tensor *tensor = tensors[count];
    tensor->offset = base;
    for (size_t i = 0; i < count && tensors[i]->offset < tensor->offset + footprint(tensor); i++)
        if (tensors[i]->member != tensor->member ||
            (tensors[i]->first <= tensor->last && tensor->first <= tensors[i]->last))
            tensor->offset = rap_max(tensor->offset, tensors[i]->offset + footprint(tensors[i]));
    for (; count > 0 && tensors[count - 1]->offset > tensor->offset; count--)
        tensors[count] = tensors[count - 1];
    tensors[count] = tensor;
}

static size_t plan_program(const rap_backend *backend, const rap_program *program,
                           rap_tensor **live, size_t base)
{
    size_t count = 0, end = base;
    const int linger = backend->reorders && backend->tiles ? RAP_SLICED_LAUNCHES - 1 : 0;
    int step = 0;
    RAP_EACH_NODE (node, program) {
        step += !node->previous || !node->previous->linked;
        const int member = backend->reorders && program->members > 1 ? node->member : 0;
        for (int i = 0; i < RAP_INPUTS; i++)
            touch(node->in[i], step, linger, member, live, &count);
        for (int i = 0; i < RAP_OUTPUTS; i++)
            touch(node->out[i], step, linger, member, live, &count);
    }
    qsort((void *)live, count, sizeof *live, largest_first);
    for (size_t i = 0; i < count; i++)
        place(live, i, base);
    for (size_t i = 0; i < count; i++)
        end = rap_max(end, live[i]->offset + footprint(live[i]));
    return end;
}

size_t rap_plan_memory(rap_graph *graph)
{
    size_t state = 0, count = 0;
    for (rap_tensor *tensor = graph->tensors; tensor; tensor = tensor->next, count++)
        if (tensor->storage == RAP_STATE) {
            tensor->offset = state;
            state += footprint(tensor);
        }
    rap_tensor **live = (rap_tensor **)rap_graph_alloc(graph, count, sizeof *live);
    size_t size = state;
    for (const rap_program *program = graph->programs; live && program; program = program->next)
        size = rap_max(size, plan_program(graph->backend, program, live, state));
    return size;
}
