#include "cuda/linked.h"

#include "cuda/filters.h"
#include "cuda/hopper.h"
#include "cuda/tiled.h"

typedef struct {
    rap_cuda_conv conv;
    rap_tiling tiling;
    const rap_args *norm; /* of a dense layer */
} layer;

static bool prepare_layer(rap_cuda *cuda, const rap_step *step, bool from_registers, layer *l,
                          rap_error *error)
{
    l->conv = rap_cuda_conv_of(step);
    l->conv.shape.from_registers = from_registers;
    return (rap_tiling_of(&l->conv.shape, &l->tiling) ||
            rap_fail(error, RAP_SYSTEM, "a linked convolution has no tiling")) &&
           rap_cuda_bind_filters(cuda, step, &l->conv, error);
}

static rap_tile_ending ending_of(const rap_cuda *cuda, const layer *l)
{
    return rap_tiled_ending(cuda, &l->conv.shape, &l->tiling, l->conv.operands);
}

static bool make_args(rap_cuda *cuda, const layer *l, rap_tile_args *args, rap_error *error)
{
    return rap_tiled_args(cuda, &l->conv.shape, &l->tiling, RAP_LINKED_ROWS, l->conv.operands, args,
                          error);
}

static bool launched(cudaError_t status, rap_error *error)
{
    return rap_cuda_ok(status, "launch a kernel", error);
}

static bool enqueue_chain(rap_cuda *cuda, const void *subject, rap_error *error)
{
    const layer *first = subject, *wide = first + 1;
    rap_chain_args args = {.wide = ending_of(cuda, wide),
                           .last = ending_of(cuda, wide + 1),
                           .wide_columns = wide->tiling.padded_columns};
    return make_args(cuda, first, &args.first, error) &&
           rap_tiled_addend(cuda, &wide->conv.shape, wide->conv.operands[RAP_CONV_ADD],
                            RAP_LINKED_ROWS, &args.first, error) &&
           launched(rap_launch_chain(&args, cuda->multiprocessors, cuda->lane->stream), error);
}

static bool prepare_chain(rap_cuda *cuda, const rap_step *steps, rap_cuda_task *task,
                          rap_error *error)
{
    enum { LENGTH = 3 };
    layer *layers = rap_pool_alloc(&cuda->pool, LENGTH, sizeof *layers, error);
    bool ok = layers != NULL;
    for (int i = 0; ok && i < LENGTH; i++)
        ok = prepare_layer(cuda, &steps[i], i > 0, &layers[i], error);
    task->enqueue = enqueue_chain;
    task->subject = layers;
    return ok;
}

static bool enqueue_dense(rap_cuda *cuda, const void *subject, rap_error *error)
{
    const layer *l = subject;
    const rap_args *norm = l->norm;
    rap_dense_args args = {
        .input = {.mask = rap_tiled_mask(cuda, &l->conv.shape, norm->out[1].data),
                  .c = norm->out[0].c,
                  .relu = true},
        .scale = norm->in[RAP_IN_SCALE].data,
        .shift = norm->in[RAP_IN_SHIFT].data};
    return make_args(cuda, l, &args.conv, error) &&
           launched(rap_launch_dense(&args, cuda->multiprocessors, cuda->lane->stream), error);
}

static bool prepare_dense(rap_cuda *cuda, const rap_step *steps, rap_cuda_task *task,
                          rap_error *error)
{
    layer *l = rap_pool_alloc(&cuda->pool, 1, sizeof *l, error);
    if (!l || !prepare_layer(cuda, &steps[1], true, l, error))
        return false;
    l->norm = &steps[0].args;
    l->conv.operands[RAP_CONV_X] = l->norm->in[RAP_IN_X].data;
    l->conv.shape.input_pitch = l->norm->in[RAP_IN_X].pitch;
    task->enqueue = enqueue_dense;
    task->subject = l;
    return true;
}

static bool enqueue_stem(rap_cuda *cuda, const void *subject, rap_error *error)
{
    rap_stem_args args = *(const rap_stem_args *)subject;
    args.cells = rap_cuda_slice(cuda, args.cells);
    args.pooled = rap_cuda_slice(cuda, args.pooled);
    args.positions = rap_cuda_slice(cuda, args.positions);
    return launched(rap_launch_stem(&args, cuda->multiprocessors, cuda->lane->stream), error);
}

static bool prepare_stem(rap_cuda *cuda, const rap_step *steps, rap_cuda_task *task,
                         rap_error *error)
{
    const bool forward = steps[0].kind == RAP_STEP_CONV;
    const rap_step *step = &steps[!forward];
    const rap_args *pool = &steps[forward].args;
    rap_cuda_conv conv = rap_cuda_conv_of(step);
    rap_stem_args *args = rap_pool_alloc(&cuda->pool, 1, sizeof *args, error);
    if (!args || !rap_cuda_bind_filters(cuda, step, &conv, error))
        return false;
    *args = (rap_stem_args){.cells = forward ? step->args.in[0] : step->args.out[0],
                            .pooled = forward ? pool->out[0] : pool->in[0],
                            .positions = forward ? pool->out[1] : pool->in[1],
                            .weights = conv.operands[RAP_CONV_WEIGHTS],
                            .bias = conv.operands[RAP_CONV_EXACT_BIAS]};
    task->enqueue = enqueue_stem;
    task->subject = args;
    return true;
}

bool rap_cuda_prepare_linked(rap_cuda *cuda, const rap_step *steps, rap_cuda_task *task,
                             rap_error *error)
{
    if (steps[0].kind == RAP_STEP_POINTWISE)
        return prepare_dense(cuda, steps, task, error);
    return steps[1].linked ? prepare_chain(cuda, steps, task, error)
                           : prepare_stem(cuda, steps, task, error);
}
