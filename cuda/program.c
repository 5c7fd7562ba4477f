#include "cuda/program.h"

#include <stdlib.h>

#include "cuda/choice.h"
#include "cuda/launch.h"

struct rap_cuda_filter {
    uint64_t key;
    void *weights, *bias;
    float *exact_bias;
    struct rap_cuda_filter *next;
};

typedef struct {
    rap_step_kind kind;
    union {
        rap_args args;
        rap_cuda_conv conv;
    };
} cuda_step;

struct rap_cuda_program {
    bool has_run;
    cudaGraphExec_t graph;
    struct rap_cuda_program *next;
    size_t count;
    cuda_step steps[];
};

static void *upload(rap_backend *backend, const void *values, size_t size, rap_error *error)
{
    void *device = backend->ops->alloc(backend, size, error);
    return device && backend->ops->write(backend, device, values, size, error) ? device : NULL;
}

static bool upload_filter(rap_backend *backend, const rap_filter *filter, rap_type type,
                          struct rap_cuda_filter *to, rap_error *error)
{
    const size_t count = rap_filter_count(filter), size = rap_type_size(type);
    void *packed = rap_alloc(count, size, error);
    if (!packed)
        return false;
    rap_filter_pack(filter, type, packed);
    bool ok = (to->weights = upload(backend, packed, count * size, error)) != NULL;
    if (ok && filter->bias) {
        for (int c = 0; c < filter->outputs; c++)
            rap_put(packed, type, c, filter->bias[c]);
        ok = (to->bias = upload(backend, packed, filter->outputs * size, error)) &&
             (to->exact_bias =
                  upload(backend, filter->bias, filter->outputs * sizeof(float), error));
    }
    free(packed);
    return ok;
}

/* Programs for other input sizes share the copy. */
static const struct rap_cuda_filter *find_filter(rap_cuda *cuda, const rap_step *step,
                                                 rap_error *error)
{
    const rap_type type = step->args.out[0].type;
    const uint64_t key = rap_filter_key(&step->filter) + type;
    struct rap_cuda_filter *filter = cuda->filters;
    while (filter && filter->key != key)
        filter = filter->next;
    if (filter)
        return filter;
    filter = rap_pool_alloc(&cuda->pool, 1, sizeof *filter, error);
    if (!filter || !upload_filter(&cuda->base, &step->filter, type, filter, error))
        return NULL;
    filter->key = key;
    filter->next = cuda->filters;
    return cuda->filters = filter;
}

static bool prepare_conv(rap_cuda *cuda, const rap_step *step, rap_cuda_conv *conv,
                         rap_error *error)
{
    const struct rap_cuda_filter matrix = {.weights = step->args.in[RAP_IN_MATRIX].data};
    const struct rap_cuda_filter *filter =
        matrix.weights ? &matrix : find_filter(cuda, step, error);
    if (!filter)
        return false;
    *conv = (rap_cuda_conv){.shape = rap_conv_shape_of(step),
                            .operands = {[RAP_CONV_X] = step->args.in[RAP_IN_X].data,
                                         [RAP_CONV_WEIGHTS] = filter->weights,
                                         [RAP_CONV_BIAS] = filter->bias,
                                         [RAP_CONV_ADD] = step->args.in[RAP_IN_ADD].data,
                                         [RAP_CONV_GATE] = step->args.in[RAP_IN_GATE].data,
                                         [RAP_CONV_Y] = step->args.out[0].data},
                            .exact_bias = filter->exact_bias};
    return rap_cuda_choose(cuda, conv, error);
}

void *rap_cuda_prepare(rap_backend *backend, const rap_step *steps, size_t count, int lanes,
                       rap_error *error)
{
    (void)lanes;
    rap_cuda *cuda = (rap_cuda *)backend;
    struct rap_cuda_program *program =
        rap_pool_alloc(&cuda->pool, 1, sizeof *program + count * sizeof *program->steps, error);
    if (!program || !rap_cuda_ok(cudaSetDevice(cuda->index), "select the GPU", error))
        return NULL;
    for (size_t i = 0; i < count; i++) {
        program->steps[i] = (cuda_step){.kind = steps[i].kind, .args = steps[i].args};
        if (rap_step_needs_library(steps[i].kind) &&
            !prepare_conv(cuda, &steps[i], &program->steps[i].conv, error))
            return NULL;
    }
    program->count = count;
    program->next = cuda->programs;
    return cuda->programs = program;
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
           rap_cuda_ok(cudaGraphLaunch(program->graph, cuda->stream), "launch a graph", error);
}

/* The host stays a few runs ahead: the GPU never waits for it, yet progress and Ctrl-C are prompt.
 */
bool rap_cuda_run(rap_backend *backend, void *prepared, int lanes, rap_cursor cursor,
                  rap_error *error)
{
    (void)lanes;
    rap_cuda *cuda = (rap_cuda *)backend;
    cudaEvent_t oldest = cuda->finished[cuda->runs++ % RAP_RUNS_AHEAD];
    return rap_cuda_ok(cudaSetDevice(cuda->index), "select the GPU", error) &&
           rap_cuda_ok(cudaEventSynchronize(oldest), "finish a run", error) &&
           rap_cuda_ok(rap_cuda_set_cursor(cuda->cursor, cursor, cuda->stream), "launch a kernel",
                       error) &&
           enqueue(cuda, prepared, error) &&
           rap_cuda_ok(cudaEventRecord(oldest, cuda->stream), "record an event", error);
}

void rap_cuda_destroy_programs(rap_cuda *cuda)
{
    for (; cuda->programs; cuda->programs = cuda->programs->next)
        if (cuda->programs->graph)
            cudaGraphExecDestroy(cuda->programs->graph);
    rap_cuda_unload_choices(cuda);
}
