#include "cuda/program.h"

#include <limits.h>

#include "cuda/choice.h"
#include "cuda/filters.h"
#include "cuda/launch.h"
#include "cuda/linked.h"
#include "host/base/host_device.h"

/* One for each lane, side by side. */
struct rap_cuda_program {
    bool has_run;
    cudaGraphExec_t graph;
    int images; /* that the graph was captured for; 0 if its steps have changed since */
    struct rap_cuda_program *next;
    size_t count;
    rap_cuda_task *tasks;
    rap_step *steps;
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
    *task = (rap_cuda_task){enqueue_kernel, step};
    if (step->linked)
        return rap_cuda_prepare_linked(cuda, step, task, error);
    if (!rap_step_needs_library(step->kind))
        return true;
    rap_cuda_conv *conv = rap_pool_alloc(&cuda->pool, 1, sizeof *conv, error);
    if (!conv)
        return false;
    *conv = rap_cuda_conv_of(step);
    *task = (rap_cuda_task){rap_cuda_conv_enqueue, conv};
    return (step->kind == RAP_STEP_MATMUL || rap_cuda_bind_filters(cuda, step, conv, error)) &&
           rap_cuda_choose(cuda, conv, error);
}

static bool prepare_lane(rap_cuda *cuda, const rap_step *steps, size_t count, int lane,
                         struct rap_cuda_program *program, rap_error *error)
{
    rap_step *own = program->steps = rap_pool_alloc(&cuda->pool, count, sizeof *own, error);
    program->tasks = rap_pool_alloc(&cuda->pool, count, sizeof *program->tasks, error);
    program->next = cuda->programs;
    cuda->programs = program;
    bool ok = own && program->tasks;
    for (size_t i = 0; ok && i < count; i++) {
        own[i] = steps[i];
        own[i].args = rap_lane_args(&steps[i].args, lane, NULL);
    }
    for (size_t i = 0; ok && i < count; i++)
        if (i == 0 || !own[i - 1].linked)
            ok = prepare_task(cuda, &own[i], &program->tasks[program->count++], error);
    return ok;
}

void *rap_cuda_prepare(rap_backend *backend, const rap_step *steps, size_t count, int lanes,
                       rap_error *error)
{
    rap_cuda *cuda = (rap_cuda *)backend;
    struct rap_cuda_program *programs = rap_pool_alloc(&cuda->pool, lanes, sizeof *programs, error);
    bool ok = programs && rap_cuda_ok(cudaSetDevice(cuda->index), "select the GPU", error);
    for (int lane = 0; ok && lane < lanes; lane++)
        ok = prepare_lane(cuda, steps, count, lane, &programs[lane], error);
    return ok ? programs : NULL;
}

static bool enqueue_steps(rap_cuda *cuda, const void *subject, rap_error *error)
{
    const struct rap_cuda_program *program = subject;
    bool ok = true;
    for (size_t i = 0; ok && i < program->count; i++)
        ok = program->tasks[i].enqueue(cuda, program->tasks[i].subject, error);
    return ok;
}

static bool enqueue(rap_cuda *cuda, struct rap_cuda_program *program, rap_error *error)
{
    if (!program->has_run)
        return program->has_run = enqueue_steps(cuda, program, error);
    if (program->graph && program->images != cuda->lane->images) {
        cudaGraphExecDestroy(program->graph);
        program->graph = NULL;
    }
    program->images = cuda->lane->images;
    return (program->graph ||
            rap_cuda_capture(cuda, enqueue_steps, program, &program->graph, error)) &&
           rap_cuda_ok(cudaGraphLaunch(program->graph, cuda->lane->stream), "launch a graph",
                       error);
}

/* The host stays a few runs ahead: the GPU never waits for it, yet progress and Ctrl-C are prompt.
 */
bool rap_cuda_run(rap_backend *backend, void *prepared, int lanes, int last, rap_cursor cursor,
                  rap_error *error)
{
    rap_cuda *cuda = (rap_cuda *)backend;
    bool ok = rap_cuda_ok(cudaSetDevice(cuda->index), "select the GPU", error);
    for (int i = 0; ok && i < lanes && i < RAP_CUDA_LANES; i++) {
        rap_cuda_lane *lane = cuda->lane = &cuda->lanes[i];
        lane->images = i + 1 == lanes ? last : INT_MAX;
        cudaEvent_t oldest = lane->finished[lane->runs++ % RAP_RUNS_AHEAD];
        ok = rap_cuda_ok(cudaEventSynchronize(oldest), "finish a run", error) &&
             rap_cuda_ok(rap_cuda_set_cursor(lane->cursor, cursor, lane->stream), "launch a kernel",
                         error) &&
             enqueue(cuda, (struct rap_cuda_program *)prepared + i, error) &&
             rap_cuda_ok(cudaEventRecord(oldest, lane->stream), "record an event", error);
        lane->images = INT_MAX;
    }
    cuda->lane = cuda->lanes;
    return ok;
}

void rap_cuda_amend(void *prepared, int lanes, size_t step, const rap_params *params)
{
    struct rap_cuda_program *programs = prepared;
    for (int lane = 0; lane < lanes; lane++) {
        programs[lane].steps[step].args.params = *params;
        programs[lane].images = 0;
    }
}

void rap_cuda_destroy_programs(rap_cuda *cuda)
{
    for (; cuda->programs; cuda->programs = cuda->programs->next)
        if (cuda->programs->graph)
            cudaGraphExecDestroy(cuda->programs->graph);
    rap_cuda_unload_choices(cuda);
}
