/* A stored choice is a text that starts with the schedule's name and reports every candidate. */
#include "cuda/rehearsal.h"

#include <math.h>
#include <stdio.h>

#include "cuda/launch.h"
#include "host/base/files.h"
#include "host/base/hash.h"

enum { REPEATS = 3, LARGEST_FILE = 1 << 16 };
static const float least_gain = 0.01F; /* less is noise, and the plain schedule stays */

typedef struct {
    rap_cuda *cuda;
    rap_cuda_agenda *agendas;
    int lanes;
    char *memory; /* of all those lanes */
    size_t size;
    char *saved, *expected;
    int *differs;
    cudaEvent_t events[RAP_CUDA_LANES][2];
} rehearsal;

static bool adopt(rehearsal *r, const rap_schedule *schedule, rap_error *error)
{
    for (int i = 0; i < r->lanes; i++)
        r->agendas[i].schedule = schedule;
    return !schedule->overlaps || rap_cuda_open_strands(r->cuda, error);
}

static bool copy(rehearsal *r, void *to, const void *from, rap_error *error)
{
    return rap_cuda_copy(r->cuda, to, from, r->size, cudaMemcpyDeviceToDevice, error);
}

static bool compare(rehearsal *r, rap_error *error)
{
    rap_backend *backend = &r->cuda->base;
    int differs = 0;
    return backend->ops->write(backend, r->differs, &differs, sizeof differs, error) &&
           rap_cuda_ok(
               rap_cuda_compare(r->memory, r->expected, r->size, r->differs, r->cuda->lane->stream),
               "launch a kernel", error) &&
           backend->ops->read(backend, &differs, r->differs, sizeof differs, error) &&
           (!differs || rap_fail(error, RAP_SYSTEM, "wrong: its bits are not the plain order's"));
}

/* The lanes run side by side, as they will later, and so share the cache. */
static bool launch(rehearsal *r, const cudaGraphExec_t *graphs, bool timed, float *milliseconds,
                   rap_error *error)
{
    const char *const doing = "rehearse a program";
    bool ok = copy(r, r->memory, r->saved, error);
    for (int i = 0; ok && i < r->lanes; i++) {
        cudaStream_t stream = r->cuda->lanes[i].stream;
        ok = rap_cuda_ok(cudaEventRecord(r->events[i][0], stream), doing, error) &&
             rap_cuda_ok(cudaGraphLaunch(graphs[i], stream), doing, error) &&
             rap_cuda_ok(cudaEventRecord(r->events[i][1], stream), doing, error);
    }
    float longest = 0.0F;
    for (int i = 0; ok && timed && i < r->lanes; i++) {
        float time = 0.0F;
        ok = rap_cuda_ok(cudaEventSynchronize(r->events[i][1]), doing, error) &&
             rap_cuda_ok(cudaEventElapsedTime(&time, r->events[i][0], r->events[i][1]), doing,
                         error);
        longest = fmaxf(longest, time);
    }
    *milliseconds = timed ? fminf(*milliseconds, longest) : INFINITY;
    return ok;
}

static bool try_schedule(rehearsal *r, const rap_schedule *schedule, float *milliseconds,
                         rap_error *error)
{
    rap_cuda *cuda = r->cuda;
    cudaGraphExec_t graphs[RAP_CUDA_LANES] = {0};
    bool ok = adopt(r, schedule, error) && copy(r, r->memory, r->saved, error);
    for (int i = 0; ok && i < r->lanes; i++) {
        cuda->lane = &cuda->lanes[i];
        ok = rap_agenda_enqueue(cuda, &r->agendas[i], error) &&
             rap_cuda_capture(cuda, rap_agenda_enqueue, &r->agendas[i], &graphs[i], error);
    }
    cuda->lane = cuda->lanes;
    ok = ok && launch(r, graphs, false, milliseconds, error) &&
         (schedule == rap_schedules ? copy(r, r->expected, r->memory, error) : compare(r, error));
    for (int i = 0; ok && i < REPEATS; i++)
        ok = launch(r, graphs, true, milliseconds, error);
    for (int i = 0; i < r->lanes; i++)
        if (graphs[i])
            cudaGraphExecDestroy(graphs[i]);
    return ok;
}

static bool applies(rehearsal *r, const rap_schedule *schedule)
{
    rap_cuda_agenda agenda = r->agendas[0];
    agenda.schedule = schedule;
    return rap_agenda_differs(r->cuda, &agenda,
                              rap_cuda_images(r->cuda, agenda.tasks->steps->args.out[0].n));
}

static bool try_all(rehearsal *r, rap_pool *pool, const char *path, rap_error *error)
{
    const rap_schedule *best = rap_schedules;
    float least = INFINITY;
    const char *report = "";
    bool ok = copy(r, r->saved, r->memory, error);
    for (const rap_schedule *s = rap_schedules; ok && s < rap_schedules + RAP_SCHEDULES; s++) {
        if (s != rap_schedules && !applies(r, s))
            continue;
        rap_error cause;
        float time = INFINITY;
        const bool passed = try_schedule(r, s, &time, s == rap_schedules ? error : &cause);
        if (!passed && s == rap_schedules)
            return false;
        if (passed && time < least * (1.0F - least_gain))
            best = s, least = time;
        report = passed ? rap_pool_printf(pool, error, "%s%s: %.3f ms\n", report, s->name, time)
                        : rap_pool_printf(pool, error, "%s%s: dropped: %s\n", report, s->name,
                                          cause.message);
        ok = report && copy(r, r->memory, r->saved, error);
    }
    const char *text = ok ? rap_pool_printf(pool, error, "%s\n%s", best->name, report) : NULL;
    return text && rap_file_replace(path, text, strlen(text), error) && adopt(r, best, error);
}

/* With no memory to spare for two copies, the plain schedule stays. */
static bool rehearse(rehearsal *r, rap_pool *pool, const char *path, rap_error *error)
{
    rap_error ignored;
    if (!rap_cuda_ok(cudaMalloc((void **)&r->saved, 2 * r->size + sizeof *r->differs), "allocate",
                     &ignored))
        return true;
    r->expected = r->saved + r->size;
    r->differs = (int *)(r->expected + r->size);
    bool ok = true;
    for (int i = 0; ok && i < 2 * r->lanes; i++)
        ok = rap_cuda_ok(cudaEventCreate(&r->events[i / 2][i % 2]), "create an event", error);
    ok = ok && try_all(r, pool, path, error);
    for (int i = 0; i < 2 * r->lanes && r->events[i / 2][i % 2]; i++)
        cudaEventDestroy(r->events[i / 2][i % 2]);
    cudaFree(r->saved);
    return ok;
}

/* Numbers of images that are within a factor of two share a choice. */
static bool find_path(const rehearsal *r, rap_path *path, rap_error *error)
{
    const rap_cuda_agenda *agenda = r->agendas;
    const int images = rap_cuda_images(r->cuda, agenda->tasks->steps->args.out[0].n);
    const int load[] = {r->lanes, __builtin_clz((unsigned)images)};
    uint64_t hash = rap_hash(r->cuda->signature, load, sizeof load);
    for (size_t i = 0; i < agenda->count; i++) {
        const rap_step *step = agenda->tasks[i].steps;
        const rap_view *v = &step->args.out[0];
        const int facts[] = {step->kind, step->member, step->coarse, v->n,
                             v->h,       v->w,         v->c,         v->type};
        hash = rap_hash(hash, facts, sizeof facts);
    }
    char name[64];
    snprintf(name, sizeof name, "rap/schedules/%016llx", (unsigned long long)hash);
    return rap_path_cache(path, name, error);
}

/* NULL if there is none, or it is damaged. */
static const rap_schedule *stored(rap_pool *pool, const char *path)
{
    rap_error ignored;
    size_t size = 0;
    char *text = rap_file_read(pool, path, LARGEST_FILE, &size, &ignored);
    if (!text)
        return NULL;
    text[strcspn(text, "\n")] = '\0';
    for (int s = 0; s < RAP_SCHEDULES; s++)
        if (strcmp(rap_schedules[s].name, text) == 0)
            return &rap_schedules[s];
    return NULL;
}

bool rap_cuda_choose_schedule(rap_cuda *cuda, rap_cuda_agenda *agendas, int lanes, rap_error *error)
{
    rehearsal r = {.cuda = cuda, .agendas = agendas, .lanes = lanes};
    char *end = NULL, *last_begin = NULL;
    rap_agenda_memory(&agendas[0], &r.memory, &end);
    bool has_choice = false;
    for (int s = 1; r.memory != end && s < RAP_SCHEDULES; s++)
        has_choice = has_choice || applies(&r, &rap_schedules[s]);
    if (!adopt(&r, rap_schedules, error) || !has_choice)
        return true;

    /* Tensors start and end on such boundaries, but a slice of their channels need not. */
    rap_agenda_memory(&agendas[lanes - 1], &last_begin, &end);
    r.memory -= (uintptr_t)r.memory % RAP_COMPARED_BYTES;
    r.size = rap_round_up((size_t)(end - r.memory), RAP_COMPARED_BYTES);
    rap_path path;
    if (!find_path(&r, &path, error))
        return false;
    rap_pool pool = {0};
    const rap_schedule *schedule = stored(&pool, path.text);
    const bool ok = schedule ? adopt(&r, schedule, error) : rehearse(&r, &pool, path.text, error);
    rap_pool_free(&pool);
    return ok;
}
