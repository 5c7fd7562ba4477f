#include "cuda/program.h"

#include "cuda/choice.h"
#include "cuda/filters.h"
#include "cuda/launch.h"
#include "host/base/host_device.h"

typedef struct {
    rap_step_kind kind;
    union {
        rap_args args;
        rap_cuda_conv conv;
    };
} cuda_step;

/* One for each lane, side by side. */
struct rap_cuda_program {
    bool has_run;
    cudaGraphExec_t graph;
    struct rap_cuda_program *next;
    size_t count;
    cuda_step *steps;
};

static bool prepare_conv(rap_cuda *cuda, const rap_step *step, rap_cuda_conv *conv,
                         rap_error *error)
{
    const rap_args *args = &step->args;
    *conv = (rap_cuda_conv){.shape = rap_conv_shape_of(step),
                            .operands = {[RAP_CONV_X] = args->in[RAP_IN_X].data,
                                         [RAP_CONV_WEIGHTS] = args->in[RAP_IN_MATRIX].data,
                                         [RAP_CONV_ADD] = args->in[RAP_IN_ADD].data,
                                         [RAP_CONV_GATE] = args->in[RAP_IN_GATE].data,
                                         [RAP_CONV_Y] = args->out[0].data,
                                         [RAP_CONV_MASK] = args->out[1].data}};
    return (step->kind == RAP_STEP_MATMUL || rap_cuda_bind_filters(cuda, step, conv, error)) &&
           rap_cuda_choose(cuda, conv, error);
}

static bool prepare_lane(rap_cuda *cuda, const rap_step *steps, size_t count, int lane,
                         struct rap_cuda_program *program, rap_error *error)
{
    cuda_step *to = rap_pool_alloc(&cuda->pool, count, sizeof *to, error);
    *program = (struct rap_cuda_program){.next = cuda->programs, .count = count, .steps = to};
    cuda->programs = program;
    for (size_t i = 0; to && i < count; i++) {
        rap_step step = steps[i];
        step.args = rap_lane_args(&step.args, lane, NULL);
        to[i] = (cuda_step){.kind = step.kind, .args = step.args};
        if (rap_step_needs_library(step.kind) && !prepare_conv(cuda, &step, &to[i].conv, error))
            return false;
    }
    return to != NULL;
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
    for (const cuda_step *step = program->steps; ok && step < program->steps + program->count;
         step++)
        ok = rap_step_needs_library(step->kind)
                 ? rap_cuda_conv_enqueue(cuda, &step->conv, error)
                 : rap_cuda_kernel(cuda, step->kind, &step->args, error);
    return ok;
}

static bool enqueue(rap_cuda *cuda, struct rap_cuda_program *program, rap_error *error)
{
    if (!program->has_run)
        return program->has_run = enqueue_steps(cuda, program, error);
    return (program->graph ||
            rap_cuda_capture(cuda, enqueue_steps, program, &program->graph, error)) &&
           rap_cuda_ok(cudaGraphLaunch(program->graph, cuda->lane->stream), "launch a graph", error);
}

/* The host stays a few runs ahead: the GPU never waits for it, yet progress and Ctrl-C are prompt.
 */
bool rap_cuda_run(rap_backend *backend, void *prepared, int lanes, rap_cursor cursor,
                  rap_error *error)
{
    rap_cuda *cuda = (rap_cuda *)backend;
    bool ok = rap_cuda_ok(cudaSetDevice(cuda->index), "select the GPU", error);
    for (int i = 0; ok && i < lanes; i++) {
        rap_cuda_lane *lane = cuda->lane = &cuda->lanes[i];
        cudaEvent_t oldest = lane->finished[lane->runs++ % RAP_RUNS_AHEAD];
        ok = rap_cuda_ok(cudaEventSynchronize(oldest), "finish a run", error) &&
             rap_cuda_ok(rap_cuda_set_cursor(lane->cursor, cursor, lane->stream), "launch a kernel",
                         error) &&
             enqueue(cuda, (struct rap_cuda_program *)prepared + i, error) &&
             rap_cuda_ok(cudaEventRecord(oldest, lane->stream), "record an event", error);
    }
    cuda->lane = cuda->lanes;
    return ok;
}

void rap_cuda_destroy_programs(rap_cuda *cuda)
{
    for (; cuda->programs; cuda->programs = cuda->programs->next)
        if (cuda->programs->graph)
            cudaGraphExecDestroy(cuda->programs->graph);
    rap_cuda_unload_choices(cuda);
}
