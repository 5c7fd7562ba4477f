#include "cuda/schedule.h"

#include <limits.h>
#include <stdlib.h>

enum { VIEWS = RAP_INPUTS + RAP_OUTPUTS };

const rap_schedule rap_schedules[RAP_SCHEDULES] = {{"in order", false, 0},
                                                   {"overlapped", true, 0},
                                                   {"sliced", false, 1},
                                                   {"sliced finely", false, 2}};

typedef struct {
    char *begin, *end;
    bool written;
    size_t task;
} access_range;

static size_t image_bytes(const rap_view *view)
{
    return (size_t)view->h * view->w * view->pitch * rap_type_size(view->type);
}

static const rap_view *view_of(const rap_cuda_task *task, int i)
{
    const rap_args *args = &task->steps[i / VIEWS].args;
    return i % VIEWS < RAP_INPUTS ? &args->in[i % VIEWS] : &args->out[i % VIEWS - RAP_INPUTS];
}

static access_range access_of(const rap_cuda_task *task, int i)
{
    const rap_view *v = view_of(task, i);
    const size_t unused = (size_t)(v->pitch - v->c) * rap_type_size(v->type);
    return (access_range){v->data, (char *)v->data + v->n * image_bytes(v) - unused,
                          i % VIEWS >= RAP_INPUTS, 0};
}

static bool collide(const access_range *a, const access_range *b)
{
    return (a->written || b->written) && a->begin < b->end && b->begin < a->end;
}

/* Addresses decide, so the order is right whatever the memory plan and the members' numbers. */
bool rap_agenda_order(rap_cuda_agenda *agenda, rap_error *error)
{
    rap_cuda_task *tasks = agenda->tasks;
    size_t steps = 0, count = 0;
    bool several = false;
    for (size_t i = 0; i < agenda->count; i++) {
        steps += tasks[i].step_count;
        several = several || tasks[i].steps->member > 1;
    }
    if (!several)
        return true;
    access_range *seen = rap_alloc(steps, VIEWS * sizeof *seen, error);
    for (size_t i = 0; seen && i < agenda->count; i++) {
        const int member = tasks[i].steps->member;
        tasks[i].strand = member ? 1 + (member - 1) % (RAP_CUDA_STRANDS - 1) : 0;
        const size_t earlier = count;
        for (int v = 0; v < tasks[i].step_count * VIEWS; v++) {
            if (!view_of(&tasks[i], v)->data)
                continue;
            access_range *own = &seen[count++];
            *own = access_of(&tasks[i], v);
            own->task = i;
            for (size_t k = 0; k < earlier; k++) {
                const int strand = tasks[seen[k].task].strand;
                if (strand != tasks[i].strand && collide(own, &seen[k]))
                    tasks[i].after[strand] = rap_max(tasks[i].after[strand], seen[k].task + 1);
            }
        }
        for (int s = 0; s < RAP_CUDA_STRANDS; s++)
            if (tasks[i].after[s])
                tasks[tasks[i].after[s] - 1].awaited = true;
    }
    free(seen);
    return seen != NULL;
}

void rap_agenda_memory(const rap_cuda_agenda *agenda, char **begin, char **end)
{
    *begin = *end = NULL;
    for (const rap_cuda_task *task = agenda->tasks; task < agenda->tasks + agenda->count; task++)
        for (int v = 0; v < task->step_count * VIEWS; v++) {
            if (!view_of(task, v)->data)
                continue;
            const access_range range = access_of(task, v);
            if (view_of(task, v)->lane_bytes) {
                *begin = *begin && *begin < range.begin ? *begin : range.begin;
                *end = *end && *end > range.end ? *end : range.end;
            } else if (range.written) {
                *end = *begin;
                return;
            }
        }
}

/* The images whose input and output fit the lane's part of the cache; INT_MAX if the task cannot
 * take a slice. */
static int images_in_cache(const rap_cuda *cuda, const rap_cuda_agenda *agenda, size_t i)
{
    const rap_cuda_task *task = &agenda->tasks[i];
    if (!agenda->schedule->cache_parts || !task->takes_slices)
        return INT_MAX;
    size_t largest = 1;
    for (int v = 0; v < task->step_count * VIEWS; v++)
        if (view_of(task, v)->lane_bytes)
            largest = rap_max(largest, image_bytes(view_of(task, v)));
    const size_t share = cuda->cache_bytes / RAP_CUDA_LANES / agenda->schedule->cache_parts;
    return (int)rap_max(share / (2 * largest), 1);
}

/* Returns the length of the run that starts with task `first`, and sets its images to a slice. */
static size_t find_run(const rap_cuda *cuda, const rap_cuda_agenda *agenda, size_t first,
                       int images, int *slice)
{
    size_t length = 0;
    int most = images;
    for (; length < RAP_SLICED_LAUNCHES && first + length < agenda->count; length++) {
        const int fitting = images_in_cache(cuda, agenda, first + length);
        if (fitting >= images)
            break;
        most = (int)rap_min(most, fitting);
    }
    const int parts = length > 1 ? (images + most - 1) / most : 1;
    *slice = (images + parts - 1) / parts;
    return rap_max(length, 1);
}

bool rap_agenda_differs(const rap_cuda *cuda, const rap_cuda_agenda *agenda, int images)
{
    for (size_t i = 0; i < agenda->count; i++) {
        int slice = 0;
        if (agenda->schedule->overlaps ? agenda->tasks[i].strand > 1
                                       : find_run(cuda, agenda, i, images, &slice) > 1)
            return true;
    }
    return false;
}

static bool enqueue_in_slices(rap_cuda *cuda, const rap_cuda_agenda *agenda, rap_error *error)
{
    rap_cuda_lane *lane = cuda->lane;
    bool ok = true;
    for (size_t i = 0, length = 0; ok && i < agenda->count; i += length) {
        const int images = rap_cuda_images(cuda, agenda->tasks[i].steps->args.out[0].n);
        length = find_run(cuda, agenda, i, images, &lane->slice);
        for (lane->first = 0; ok && lane->first < images; lane->first += lane->slice)
            for (size_t k = i; ok && k < i + length; k++)
                ok = agenda->tasks[k].enqueue(cuda, agenda->tasks[k].subject, error);
    }
    lane->first = 0;
    lane->slice = INT_MAX;
    return ok;
}

static bool signal_from(const rap_cuda_lane *lane, cudaEvent_t *event, rap_error *error)
{
    return rap_cuda_ok(cudaEventCreateWithFlags(event, cudaEventDisableTiming), "create an event",
                       error) &&
           rap_cuda_ok(cudaEventRecord(*event, lane->stream), "record an event", error);
}

static bool await(const rap_cuda_lane *lane, cudaEvent_t event, rap_error *error)
{
    return rap_cuda_ok(cudaStreamWaitEvent(lane->stream, event, 0), "wait for a stream", error);
}

/* The strands branch off the lane's stream and rejoin it, as a capture requires. */
static bool enqueue_overlapped(rap_cuda *cuda, const rap_cuda_agenda *agenda, rap_error *error)
{
    rap_cuda_lane *lane = cuda->lane;
    const size_t count = agenda->count + RAP_CUDA_STRANDS;
    cudaEvent_t *events = (cudaEvent_t *)rap_alloc(count, sizeof *events, error);
    if (!events)
        return false;
    cudaEvent_t *ends = events + agenda->count;
    bool ok = signal_from(lane, &ends[0], error);
    for (int s = 1; ok && s < RAP_CUDA_STRANDS; s++) {
        rap_cuda_strand(lane, s)->images = lane->images;
        ok = await(rap_cuda_strand(lane, s), ends[0], error);
    }
    for (size_t i = 0; ok && i < agenda->count; i++) {
        const rap_cuda_task *task = &agenda->tasks[i];
        cuda->lane = rap_cuda_strand(lane, task->strand);
        for (int s = 0; ok && s < RAP_CUDA_STRANDS; s++)
            ok = !task->after[s] || await(cuda->lane, events[task->after[s] - 1], error);
        ok = ok && task->enqueue(cuda, task->subject, error) &&
             (!task->awaited || signal_from(cuda->lane, &events[i], error));
    }
    cuda->lane = lane;
    rap_error later; /* after a failure too, so that waiting for the lane waits for everything */
    for (int s = 1; s < RAP_CUDA_STRANDS; s++)
        ok = signal_from(rap_cuda_strand(lane, s), &ends[s], ok ? error : &later) &&
             await(lane, ends[s], ok ? error : &later) && ok;
    for (size_t i = 0; i < count; i++)
        if (events[i])
            cudaEventDestroy(events[i]);
    free((void *)events);
    return ok;
}

bool rap_agenda_enqueue(rap_cuda *cuda, const void *subject, rap_error *error)
{
    const rap_cuda_agenda *agenda = subject;
    return agenda->schedule->overlaps ? enqueue_overlapped(cuda, agenda, error)
                                      : enqueue_in_slices(cuda, agenda, error);
}
