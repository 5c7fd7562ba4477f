/* Convolutions through cuDNN's graph API. */
#include <stdlib.h>

#include "cuda/dnn_graph.h"

/* Each compiled plan spends several of the offers, because building it is slow. */
enum { MOST_CONFIGS = 32, COST_OF_COMPILING = 3 };

typedef cudnnBackendDescriptor_t descriptor;

typedef struct {
    rap_dnn_scope scope;
    descriptor plan;
    rap_dnn_graph graph;
} loaded_plan;

static bool scope_ok(const rap_dnn_scope *scope, const char *doing, rap_error *error)
{
    return scope->status == CUDNN_STATUS_SUCCESS ||
           rap_fail(error, RAP_SYSTEM, "cuDNN cannot %s: %s", doing,
                    cudnnGetErrorString(scope->status));
}

static descriptor start_plan(rap_dnn_scope *scope, const rap_cuda *cuda)
{
    descriptor plan = rap_dnn_create(scope, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    if (cuda->lane->cudnn)
        rap_dnn_set(scope, plan, CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, 1,
                    (const void *)&cuda->lane->cudnn);
    else
        rap_dnn_link(scope, plan, CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP, cuda->properties);
    return plan;
}

/* In fp32, tensor cores would mean TF32. Transforms round more than direct sums do. */
static bool is_acceptable(cudnnBackendNumericalNote_t note, rap_type type)
{
    return note == CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP ||
           (note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE && type == RAP_BF16);
}

static bool read_notes(rap_dnn_scope *scope, descriptor config, rap_type type, bool *compiled)
{
    descriptor engine = rap_dnn_create(scope, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    rap_dnn_get(scope, config, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
                (void *)&engine);
    cudnnBackendBehaviorNote_t behaviour[CUDNN_BEHAVIOR_NOTE_TYPE_COUNT];
    *compiled = false;
    for (int64_t i = rap_dnn_get(scope, engine, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE,
                                 CUDNN_TYPE_BEHAVIOR_NOTE, RAP_COUNT(behaviour), behaviour);
         i-- > 0;)
        *compiled = *compiled || behaviour[i] == CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION;
    cudnnBackendNumericalNote_t notes[CUDNN_NUMERICAL_NOTE_TYPE_COUNT];
    for (int64_t i = rap_dnn_get(scope, engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                 CUDNN_TYPE_NUMERICAL_NOTE, RAP_COUNT(notes), notes);
         i-- > 0;)
        if (!is_acceptable(notes[i], type))
            return false;
    return true;
}

/* Builds and serialises the configuration's plan, unless it is unfit or costs more than is left. */
static bool make_offer(const rap_cuda *cuda, descriptor config, rap_type type, int budget,
                       rap_pool *pool, rap_offer *offer)
{
    rap_dnn_scope scope = {0};
    char *json = NULL;
    if (read_notes(&scope, config, type, &offer->compiled) &&
        (!offer->compiled || budget >= COST_OF_COMPILING)) {
        descriptor plan = start_plan(&scope, cuda);
        rap_dnn_link(&scope, plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, config);
        rap_dnn_finish(&scope, plan);
        int64_t workspace = 0;
        rap_dnn_get(&scope, plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1,
                    &workspace);
        const int64_t size = rap_dnn_get(
            &scope, plan, CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, 0, NULL);
        rap_error ignored;
        if (size > 0 && (size_t)workspace <= RAP_CUDA_WORKSPACE &&
            (json = rap_pool_alloc(pool, size + 1, 1, &ignored)))
            offer->size = rap_dnn_get(&scope, plan, CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION,
                                      CUDNN_TYPE_CHAR, size, json);
    }
    offer->data = json;
    rap_dnn_close(&scope);
    return json && scope.status == CUDNN_STATUS_SUCCESS;
}

static size_t ask_heuristic(const rap_cuda *cuda, descriptor graph, cudnnBackendHeurMode_t mode,
                            rap_type type, rap_pool *pool, rap_offer *offers)
{
    rap_dnn_scope scope = {0};
    descriptor heuristic = rap_dnn_create(&scope, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR),
               configs[MOST_CONFIGS];
    rap_dnn_link(&scope, heuristic, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph);
    rap_dnn_set(&scope, heuristic, CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, 1, &mode);
    if (!cuda->lane->cudnn)
        rap_dnn_link(&scope, heuristic, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, cuda->properties);
    rap_dnn_finish(&scope, heuristic);
    int64_t found = rap_dnn_get(&scope, heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, NULL);
    found = (int64_t)rap_min(found, MOST_CONFIGS);
    for (int64_t i = 0; i < found; i++)
        configs[i] = rap_dnn_create(&scope, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    if (found > 0)
        found = (int64_t)rap_min(
            found, rap_dnn_get(&scope, heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                               CUDNN_TYPE_BACKEND_DESCRIPTOR, found, (void *)configs));
    size_t count = 0;
    int budget = RAP_MOST_OFFERS;
    for (int64_t i = 0; i < found && budget > 0; i++)
        if (make_offer(cuda, configs[i], type, budget, pool, &offers[count]))
            budget -= offers[count++].compiled ? COST_OF_COMPILING : 1;
    rap_dnn_close(&scope);
    return count;
}

static size_t offer(rap_cuda *cuda, const rap_conv_shape *shape, rap_pool *pool, rap_offer *offers)
{
    static const cudnnBackendHeurMode_t modes[] = {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK};
    if (!rap_step_is_conv(shape->kind))
        return 0;
    const rap_dnn_graph plain = rap_dnn_graph_of(shape);
    rap_dnn_scope scope = {0};
    descriptor graph = rap_dnn_describe(&scope, &plain, cuda->lane->cudnn);
    size_t count = 0;
    for (size_t i = 0; i < RAP_COUNT(modes) && count == 0 && scope.status == CUDNN_STATUS_SUCCESS;
         i++)
        count = ask_heuristic(cuda, graph, modes[i], shape->type, pool, offers);
    rap_dnn_close(&scope);
    return count;
}

static void unload(void *plan)
{
    rap_dnn_close(&((loaded_plan *)plan)->scope);
    free(plan);
}

static void *load(rap_cuda *cuda, const rap_conv_shape *shape, const rap_offer *stored,
                  rap_error *error)
{
    loaded_plan *p = rap_alloc(1, sizeof *p, error);
    if (!p)
        return NULL;
    p->graph = rap_dnn_graph_of(shape);
    p->plan = start_plan(&p->scope, cuda);
    rap_dnn_set(&p->scope, p->plan, CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION, CUDNN_TYPE_CHAR,
                (int64_t)stored->size, stored->data);
    rap_dnn_finish(&p->scope, p->plan);
    if (scope_ok(&p->scope, "load a plan", error))
        return p;
    unload(p);
    return NULL;
}

static bool launch(rap_cuda *cuda, void *plan, void *const operands[RAP_CONV_OPERANDS],
                   rap_error *error)
{
    const loaded_plan *p = plan;
    int64_t uids[RAP_CONV_OPERANDS], count = 0;
    void *pointers[RAP_CONV_OPERANDS];
    for (int i = 0; i < RAP_CONV_OPERANDS; i++)
        if (p->graph.tensors[i].used) {
            uids[count] = rap_dnn_uid(i);
            pointers[count++] = operands[i];
        }
    rap_dnn_scope scope = {0};
    descriptor pack = rap_dnn_create(&scope, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    rap_dnn_set(&scope, pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, count,
                (const void *)pointers);
    rap_dnn_set(&scope, pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, count, uids);
    rap_dnn_set(&scope, pack, CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, 1,
                (const void *)&cuda->lane->workspace);
    rap_dnn_finish(&scope, pack);
    if (scope.status == CUDNN_STATUS_SUCCESS)
        scope.status = cudnnBackendExecute(cuda->lane->cudnn, p->plan, pack);
    rap_dnn_close(&scope);
    return scope_ok(&scope, "run a convolution", error);
}

const rap_conv_library rap_cudnn_library = {offer, load, launch, unload};
