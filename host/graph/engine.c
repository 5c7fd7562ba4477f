#include "host/graph/engine.h"

#include <stdlib.h>

#include "host/graph/compact.h"
#include "host/graph/extend.h"
#include "host/graph/ops.h"
#include "host/graph/passes.h"
#include "host/graph/plan.h"

const char *const rap_precision_names[] = {"auto",        "fp32", "bf16", "fp8-search",
                                           "int8-search", "int8", NULL};

bool rap_engine_start(rap_engine *engine, rap_backend *backend, rap_precision precision,
                      rap_error *error)
{
    *engine = (rap_engine){.backend = backend, .graph = {.backend = backend}};
    if (!backend)
        return false;
    if (precision == RAP_PRECISION_FP8_SEARCH && !backend->has_fp8)
        return rap_fail(error, RAP_INPUT,
                        "fp8-search needs an sm_90 GPU and a build with CUDA 12.9 or newer, and "
                        "the device is %s",
                        backend->device);
    if (precision >= RAP_PRECISION_INT8_SEARCH && !backend->has_int8)
        return rap_fail(error, RAP_INPUT, "%s needs a CPU with AVX2, and the device is %s",
                        rap_precision_names[precision], backend->device);
    if (precision == RAP_PRECISION_BF16 && !backend->has_bf16)
        return rap_fail(error, RAP_INPUT, "%s has no bf16 arithmetic; use --precision fp32",
                        backend->device);
    const bool half = precision != RAP_PRECISION_FP32 && backend->has_bf16;
    engine->precision = precision ? precision : (half ? RAP_PRECISION_BF16 : RAP_PRECISION_FP32);
    engine->graph.precision = half ? RAP_BF16 : RAP_F32;
    return true;
}

/* oneDNN's fast convolutions take only dense tensors and cuDNN's would copy a channel slice out of
 * sight, so a convolution's views get copies of their own, as do those of a dense operator. */
static void densify_operands(rap_graph *graph)
{
    RAP_EACH_NODE (node, graph->program) {
        if (!node->op->dense && !rap_step_needs_library(node->op->kind))
            continue;
        for (int i = 0; i < RAP_INPUTS; i++)
            if (node->in[i] && !rap_is_dense(node->in[i]) &&
                !(i == RAP_IN_ADD && node->params.parts & RAP_PART_JOIN)) {
                rap_tensor *dense = rap_scratch_like(graph, node->in[i]);
                rap_insert(graph, node, rap_plain_op(RAP_STEP_POINTWISE), node->in[i], dense);
                node->in[i] = dense;
            }
        if (!rap_is_dense(node->out[0])) {
            rap_tensor *dense = rap_scratch_like(graph, node->out[0]);
            rap_insert(graph, node->next, rap_plain_op(RAP_STEP_POINTWISE), dense, node->out[0]);
            node->out[0] = dense;
        }
    }
}

static bool choose_batch(rap_engine *engine, size_t image_bytes, size_t pixels, size_t most_images,
                         rap_error *error)
{
    /* Divisors of the usual data sets' sizes, so that little padding is computed. */
    static const size_t sizes[] = {250, 100, 50, 25, 20, 10, 5, 4, 2, 1};
    const rap_backend *backend = engine->backend;
    size_t elements = 1, group_bytes = 0;
    for (const rap_tensor *t = engine->graph.tensors; t; t = t->next) {
        elements = rap_max(elements, (size_t)t->h * t->w * t->c);
        group_bytes += rap_is_bank(t) ? rap_tensor_bytes(t) * -t->count * engine->graph.group : 0;
    }
    if (group_bytes && group_bytes + image_bytes > backend->memory)
        return rap_fail(error, RAP_SYSTEM,
                        "a group of %d images needs %.1f MB, and %s has %.1f MB to spare; make the "
                        "groups or the images smaller",
                        engine->graph.group, (double)(group_bytes + image_bytes) / 1e6,
                        backend->device, (double)backend->memory / 1e6);
    if (image_bytes > backend->memory)
        return rap_fail(error, RAP_SYSTEM, "one image needs %.1f MB, and %s has %.1f MB to spare",
                        (double)image_bytes / 1e6, backend->device, (double)backend->memory / 1e6);

    const size_t memory = backend->memory - group_bytes;
    const size_t most = rap_min(rap_max(backend->batch_pixels / pixels, 1),
                                rap_min(memory / image_bytes, INT32_MAX / elements));
    size_t batch = 1; /* 8-bit integers have one scale for a micro-batch, which must be one image */
    for (size_t i = 0;
         engine->precision < RAP_PRECISION_INT8_SEARCH && i < RAP_COUNT(sizes) && batch == 1; i++)
        batch = sizes[i] <= most ? sizes[i] : 1;
    engine->batch = (int)batch;
    engine->lane_bytes = batch * image_bytes;
    size_t lanes = rap_min(backend->lanes, memory / engine->lane_bytes);
    if (most_images)
        lanes = rap_min(lanes, rap_round_up(most_images, batch) / batch);
    engine->lanes = (int)lanes;
    if (group_bytes) {
        const size_t group = engine->graph.group, spare = memory - lanes * engine->lane_bytes;
        engine->banked =
            group * rap_min(rap_max(batch * lanes / group, 1), 1 + spare / group_bytes);
    }
    return true;
}

static bool bind(rap_engine *engine, rap_tensor *tensor, rap_view *view, rap_error *error)
{
    if (!tensor)
        return true;
    rap_backend *backend = engine->backend;
    rap_tensor *root = rap_root(tensor);
    *view = (rap_view){.h = tensor->h,
                       .w = tensor->w,
                       .c = tensor->c,
                       .pitch = rap_pitch(tensor),
                       .type = tensor->type};
    if (root->storage == RAP_CONSTANT) {
        view->n = rap_is_bank(root) ? -root->count * (int)engine->banked : root->count;
        const size_t size = view->n * rap_tensor_bytes(root);
        if (!root->device &&
            (!(root->device = backend->ops->alloc(backend, size, error)) ||
             (root->host && !backend->ops->write(backend, root->device, root->host, size, error))))
            return false;
        view->data = root->device;
    } else {
        view->data = engine->arena + root->offset * engine->batch;
        view->n = engine->batch;
        view->lane_bytes = engine->lane_bytes;
    }
    for (; tensor->parent; tensor = tensor->parent)
        view->data = (char *)view->data + tensor->channel * rap_type_size(tensor->type);
    return true;
}

static bool is_rectified(const rap_tensor *tensor)
{
    const rap_node *producer = tensor ? tensor->producer : NULL;
    if (!producer)
        return false;
    const rap_step_kind kind = producer->op->kind;
    return (rap_step_is_conv(kind) || kind == RAP_STEP_POINTWISE || kind == RAP_STEP_MAX_POOL) &&
           (producer->params.parts & (RAP_PART_RELU | RAP_PART_JOIN)) == RAP_PART_RELU;
}

static bool prepare(rap_engine *engine, rap_program *program, rap_error *error)
{
    size_t count = 0;
    engine->graph.program = program;
    rap_find_uses(&engine->graph);
    RAP_EACH_NODE (node, program)
        count++;
    rap_step *steps = rap_alloc(count, sizeof *steps, error), *step = steps;
    bool ok = steps != NULL;
    for (rap_node *node = program->first; ok && node; node = node->next, step++) {
        *step = (rap_step){.kind = node->op->kind,
                           .args.params = node->params,
                           .filter = node->filter,
                           .projection = node->projection,
                           .coarse = engine->precision == RAP_PRECISION_INT8 ||
                                     (program->searches && engine->precision > RAP_PRECISION_BF16),
                           .non_negative = is_rectified(node->in[RAP_IN_X]),
                           .member = node->member,
                           .linked = node->linked};
        for (int i = 0; i < RAP_INPUTS; i++)
            ok = ok && bind(engine, node->in[i], &step->args.in[i], error);
        for (int i = 0; i < RAP_OUTPUTS; i++)
            ok = ok && bind(engine, node->out[i], &step->args.out[i], error);
    }
    if (ok)
        program->prepared =
            engine->backend->ops->prepare(engine->backend, steps, count, engine->lanes, error);
    free(steps);
    return program->prepared != NULL;
}

/* A few tokens have values so large that one scale for the image rounds all others to nothing. */
static void refuse_transformers(rap_graph *graph)
{
    RAP_EACH_NODE (node, graph->program)
        if (node->member &&
            (node->op->kind == RAP_STEP_LAYER_NORM || node->op->kind == RAP_STEP_MATMUL))
            rap_graph_fail(graph, "8-bit integers lose the gradient of a network with attention or "
                                  "layer norms; use --precision auto");
}

bool rap_engine_compile(rap_engine *engine, size_t pixels, size_t most_images, rap_error *error)
{
    rap_graph *graph = &engine->graph;
    graph->member = RAP_AS_NEIGHBOURS;
    for (graph->program = graph->programs; graph->program && rap_graph_ok(graph);
         graph->program = graph->program->next) {
        rap_optimise(graph);
        if (engine->precision >= RAP_PRECISION_INT8_SEARCH)
            refuse_transformers(graph);
        if (engine->backend->tiles)
            rap_extend_convs(graph);
        densify_operands(graph);
        if (engine->backend->tiles)
            rap_link_steps(graph);
        if (engine->backend->compact)
            rap_compact(graph);
    }
    const size_t image_bytes = rap_plan_memory(graph);
    if (!rap_graph_ok(graph)) {
        *error = graph->error;
        return false;
    }
    if (!choose_batch(engine, image_bytes, pixels, most_images, error))
        return false;
    engine->arena =
        engine->backend->ops->alloc(engine->backend, engine->lanes * engine->lane_bytes, error);
    bool ok = engine->arena != NULL;
    for (rap_program *program = graph->programs; ok && program; program = program->next)
        ok = prepare(engine, program, error);
    return ok;
}

/* Where the lane that starts with image `first` holds a state tensor, and how much of it is used.
 */
static char *lane_part(const rap_engine *engine, const rap_tensor *tensor, size_t first,
                       size_t count, size_t *size)
{
    *size = rap_min(engine->batch, count - first) * rap_tensor_bytes(tensor);
    return engine->arena + first / engine->batch * engine->lane_bytes +
           tensor->offset * engine->batch;
}

bool rap_engine_write(rap_engine *engine, const rap_tensor *tensor, size_t count,
                      const void *values, rap_error *error)
{
    for (size_t first = 0, size = 0; first < count; first += engine->batch) {
        char *device = lane_part(engine, tensor, first, count, &size);
        const char *host = (const char *)values + first * rap_tensor_bytes(tensor);
        if (!engine->backend->ops->write(engine->backend, device, host, size, error))
            return false;
    }
    return true;
}

bool rap_engine_read(rap_engine *engine, const rap_tensor *tensor, size_t count, void *values,
                     rap_error *error)
{
    for (size_t first = 0, size = 0; first < count; first += engine->batch) {
        const char *device = lane_part(engine, tensor, first, count, &size);
        char *host = (char *)values + first * rap_tensor_bytes(tensor);
        if (!engine->backend->ops->read(engine->backend, host, device, size, error))
            return false;
    }
    return true;
}

bool rap_engine_run(rap_engine *engine, const rap_program *program, size_t count, rap_cursor cursor,
                    rap_error *error)
{
    const int lanes = (int)(rap_round_up(count, engine->batch) / engine->batch);
    return engine->backend->ops->run(engine->backend, program->prepared, lanes,
                                     (int)count - (lanes - 1) * engine->batch, cursor, error);
}

void rap_engine_close(rap_engine *engine)
{
    if (engine->backend)
        engine->backend->ops->close(engine->backend);
    rap_pool_free(&engine->graph.pool);
    engine->backend = NULL;
}
