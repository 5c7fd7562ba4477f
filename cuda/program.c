#include "cuda/program.h"

#include <limits.h>

#include "cuda/choice.h"
#include "cuda/filters.h"
#include "cuda/launch.h"
#include "cuda/linked.h"
#include "cuda/rehearsal.h"
#include "host/base/host_device.h"

struct rap_cuda_program {
    rap_cuda_agenda agendas[RAP_CUDA_LANES];
    struct {
        rap_step *steps;
        const rap_schedule *ran_under; /* the latest that it ran under without a graph */
        cudaGraphExec_t graph;
        int images; /* that the graph was captured for; 0 if its steps have changed since */
    } lanes[RAP_CUDA_LANES];
    int chosen_lanes, chosen_last; /* that the schedule was chosen for */
    struct rap_cuda_program *next;
};

static bool enqueue_kernel(rap_cuda *cuda, const void *subject, rap_error *error)
{
    const rap_step *step = subject;
    rap_args args = step->args;
    for (int i = 0; i < RAP_INPUTS + RAP_OUTPUTS; i++) {
        rap_view *view = i < RAP_INPUTS ? &args.in[i] : &args.out[i - RAP_INPUTS];
        view->n = view->lane_bytes ? rap_cuda_images(cuda, view->n) : view->n;
    }
    return rap_cuda_kernel(cuda, step->kind, &args, error);
}

static bool prepare_task(rap_cuda *cuda, const rap_step *step, rap_cuda_task *task,
                         rap_error *error)
{
    *task = (rap_cuda_task){.enqueue = enqueue_kernel,
                            .subject = step,
                            .steps = step,
                            .step_count = 1,
                            .takes_slices = step->linked};
    while (step[task->step_count - 1].linked)
        task->step_count++;
    if (step->linked)
        return rap_cuda_prepare_linked(cuda, step, task, error);
    if (!rap_step_needs_library(step->kind))
        return true;
    rap_cuda_conv *conv = rap_pool_alloc(&cuda->pool, 1, sizeof *conv, error);
    if (!conv)
        return false;
    *conv = rap_cuda_conv_of(step);
    if ((step->kind != RAP_STEP_MATMUL && !rap_cuda_bind_filters(cuda, step, conv, error)) ||
        !rap_cuda_choose(cuda, conv, error))
        return false;
    task->enqueue = rap_cuda_conv_enqueue;
    task->subject = conv;
    task->takes_slices = conv->route->library == &rap_tiled_library;
    return true;
}

static bool prepare_lane(rap_cuda *cuda, const rap_step *steps, size_t count, int lane,
                         struct rap_cuda_program *program, rap_error *error)
{
    rap_cuda_agenda *agenda = &program->agendas[lane];
    rap_step *own = rap_pool_alloc(&cuda->pool, count, sizeof *own, error);
    program->lanes[lane].steps = own;
    agenda->tasks = rap_pool_alloc(&cuda->pool, count, sizeof *agenda->tasks, error);
    bool ok = own && agenda->tasks;
    for (size_t i = 0; ok && i < count; i++) {
        own[i] = steps[i];
        own[i].args = rap_lane_args(&steps[i].args, lane, NULL);
    }
    for (size_t i = 0; ok && i < count; i += agenda->tasks[agenda->count++].step_count)
        ok = prepare_task(cuda, &own[i], &agenda->tasks[agenda->count], error);
    return ok && rap_agenda_order(agenda, error);
}

void *rap_cuda_prepare(rap_backend *backend, const rap_step *steps, size_t count, int lanes,
                       rap_error *error)
{
    rap_cuda *cuda = (rap_cuda *)backend;
    struct rap_cuda_program *program = rap_pool_alloc(&cuda->pool, 1, sizeof *program, error);
    if (!program || !rap_cuda_select(cuda, error))
        return NULL;
    program->next = cuda->programs;
    cuda->programs = program;
    for (int lane = 0; lane < lanes && lane < RAP_CUDA_LANES; lane++)
        if (!prepare_lane(cuda, steps, count, lane, program, error))
            return NULL;
    return program;
}

static bool enqueue(rap_cuda *cuda, struct rap_cuda_program *program, int i, rap_error *error)
{
    const rap_cuda_agenda *agenda = &program->agendas[i];
    cudaGraphExec_t *graph = &program->lanes[i].graph;
    const bool has_run = program->lanes[i].ran_under == agenda->schedule;
    if (*graph && (!has_run || program->lanes[i].images != cuda->lane->images)) {
        cudaGraphExecDestroy(*graph);
        *graph = NULL;
    }
    program->lanes[i].images = cuda->lane->images;
    if (!has_run) {
        const bool ok = rap_agenda_enqueue(cuda, agenda, error);
        program->lanes[i].ran_under = ok ? agenda->schedule : NULL;
        return ok;
    }
    return (*graph || rap_cuda_capture(cuda, rap_agenda_enqueue, agenda, graph, error)) &&
           rap_cuda_ok(cudaGraphLaunch(*graph, cuda->lane->stream), "launch a graph", error);
}

static bool choose_schedule(rap_cuda *cuda, struct rap_cuda_program *program, int lanes, int last,
                            rap_cursor cursor, rap_error *error)
{
    if (program->chosen_lanes == lanes && program->chosen_last == last)
        return true;
    program->chosen_lanes = 0;
    for (int i = 0; i < lanes; i++)
        if (!rap_cuda_move_cursor(&cuda->lanes[i], cursor, error))
            return false;
    if (!rap_cuda_choose_schedule(cuda, program->agendas, lanes, error))
        return false;
    program->chosen_lanes = lanes;
    program->chosen_last = last;
    return true;
}

/* The host stays a few runs ahead: the GPU never waits for it, yet progress and Ctrl-C are prompt.
 */
bool rap_cuda_run(rap_backend *backend, void *prepared, int lanes, int last, rap_cursor cursor,
                  rap_error *error)
{
    rap_cuda *cuda = (rap_cuda *)backend;
    lanes = (int)rap_min(lanes, RAP_CUDA_LANES);
    cuda->lanes[lanes - 1].images = last;
    bool ok =
        rap_cuda_select(cuda, error) && choose_schedule(cuda, prepared, lanes, last, cursor, error);
    for (int i = 0; ok && i < lanes; i++) {
        rap_cuda_lane *lane = cuda->lane = &cuda->lanes[i];
        cudaEvent_t oldest = lane->finished[lane->runs++ % RAP_RUNS_AHEAD];
        ok = rap_cuda_ok(cudaEventSynchronize(oldest), "finish a run", error) &&
             rap_cuda_move_cursor(lane, cursor, error) && enqueue(cuda, prepared, i, error) &&
             rap_cuda_ok(cudaEventRecord(oldest, lane->stream), "record an event", error);
    }
    cuda->lanes[lanes - 1].images = INT_MAX;
    cuda->lane = cuda->lanes;
    return ok;
}

void rap_cuda_amend(void *prepared, int lanes, size_t step, const rap_params *params)
{
    struct rap_cuda_program *program = prepared;
    for (int lane = 0; lane < lanes && lane < RAP_CUDA_LANES; lane++) {
        program->lanes[lane].steps[step].args.params = *params;
        program->lanes[lane].images = 0;
    }
}

void rap_cuda_destroy_programs(rap_cuda *cuda)
{
    for (; cuda->programs; cuda->programs = cuda->programs->next)
        for (int lane = 0; lane < RAP_CUDA_LANES; lane++)
            if (cuda->programs->lanes[lane].graph)
                cudaGraphExecDestroy(cuda->programs->lanes[lane].graph);
    rap_cuda_unload_choices(cuda);
}
