/* cuDNN's backend API: stores attributes, and interprets operation graphs by their strides.
 *
 * Each graph gets four engines. Besides the right one there is a wrong one, one whose result
 * depends on the place in the batch, and one noted as non-deterministic. All three look faster. */
#include <cudnn.h>

#include "tests/cuda/standin/standin.h"

enum { RIGHT, WRONG, BY_PLACE, NONDETERMINISTIC, ENGINES };
enum { MOST_OPS = 8, MOST_ATTRIBUTES = 8, MOST_UID = 24 };

typedef struct {
    int64_t uid, dims[4], strides[4], alignment;
    rap_type type;
    bool is_virtual;
} tensor;

typedef struct {
    cudnnBackendDescriptorType_t kind;
    cudnnPointwiseMode_t mode;
    tensor input, other, output; /* other.uid is 0 if there is none */
    int64_t stride[2], before[2];
} operation;

/* Also a plan's stored form. */
typedef struct {
    int engine, count;
    operation ops[MOST_OPS];
} plan;

typedef struct {
    cudnnBackendDescriptorType_t kind;
    bool finalised;
    int count;
    struct {
        cudnnBackendAttributeName_t name;
        int64_t count;
        max_align_t values[8];
    } attributes[MOST_ATTRIBUTES];
    plan plan; /* of an operation graph and of what derives from one */
} descriptor;

struct cudnnContext {
    cudaStream_t stream;
};

size_t cudnnGetVersion(void)
{
    return CUDNN_VERSION;
}

const char *cudnnGetErrorString(cudnnStatus_t status)
{
    (void)status;
    return "stand-in error";
}

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle)
{
    *handle = calloc(1, sizeof **handle);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t streamId)
{
    handle->stream = streamId;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle)
{
    free(handle);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t descriptorType,
                                           cudnnBackendDescriptor_t *created)
{
    descriptor *d = calloc(1, sizeof *d);
    d->kind = descriptorType;
    *created = d;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t d)
{
    free(d);
    return CUDNN_STATUS_SUCCESS;
}

static size_t size_of(cudnnBackendAttributeType_t type)
{
    if (type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_VOID_PTR || type == CUDNN_TYPE_HANDLE ||
        type == CUDNN_TYPE_BACKEND_DESCRIPTOR)
        return 8;
    return type == CUDNN_TYPE_BOOLEAN ? 1 : 4;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t target,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count,
                                       const void *values)
{
    descriptor *d = target;
    REQUIRE(!d->finalised && d->count < MOST_ATTRIBUTES);
    if (name == CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION) {
        REQUIRE(count == sizeof d->plan);
        memcpy(&d->plan, values, count);
        return CUDNN_STATUS_SUCCESS;
    }
    REQUIRE(count * size_of(type) <= sizeof d->attributes[0].values);
    d->attributes[d->count].name = name;
    d->attributes[d->count].count = count;
    memcpy(d->attributes[d->count++].values, values, count * size_of(type));
    return CUDNN_STATUS_SUCCESS;
}

static const void *find(const descriptor *d, cudnnBackendAttributeName_t name, int64_t *count)
{
    for (int i = 0; i < d->count; i++)
        if (d->attributes[i].name == name) {
            *count = d->attributes[i].count;
            return d->attributes[i].values;
        }
    *count = 0;
    return NULL;
}

static void get(const descriptor *d, cudnnBackendAttributeName_t name, void *to, size_t size)
{
    int64_t count = 0;
    const void *values = find(d, name, &count);
    REQUIRE(values);
    memcpy(to, values, size);
}

static const descriptor *linked(const descriptor *d, cudnnBackendAttributeName_t name)
{
    const descriptor *other = NULL;
    get(d, name, (void *)&other, sizeof(void *));
    REQUIRE(other->finalised);
    return other;
}

static tensor tensor_at(const descriptor *op, cudnnBackendAttributeName_t name)
{
    const descriptor *d = linked(op, name);
    tensor t = {0};
    cudnnDataType_t type = CUDNN_DATA_FLOAT;
    get(d, CUDNN_ATTR_TENSOR_UNIQUE_ID, &t.uid, sizeof t.uid);
    get(d, CUDNN_ATTR_TENSOR_DIMENSIONS, t.dims, sizeof t.dims);
    get(d, CUDNN_ATTR_TENSOR_STRIDES, t.strides, sizeof t.strides);
    get(d, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, &t.alignment, sizeof t.alignment);
    get(d, CUDNN_ATTR_TENSOR_IS_VIRTUAL, &t.is_virtual, sizeof t.is_virtual);
    get(d, CUDNN_ATTR_TENSOR_DATA_TYPE, &type, sizeof type);
    REQUIRE(t.uid > 0 && t.uid < MOST_UID &&
            (type == CUDNN_DATA_FLOAT || type == CUDNN_DATA_BFLOAT16));
    t.type = type == CUDNN_DATA_FLOAT ? RAP_F32 : RAP_BF16;
    return t;
}

static operation read_convolution(const descriptor *d)
{
    const bool back = d->kind == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR;
#define EITHER(forward, backward)                                                                  \
    (back ? CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_##backward                                   \
          : CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_##forward)
    operation op = {d->kind, .input = tensor_at(d, EITHER(X, DY)),
                    .other = tensor_at(d, EITHER(W, W)), .output = tensor_at(d, EITHER(Y, DX))};
    const descriptor *conv = linked(d, EITHER(CONV_DESC, CONV_DESC));
    float alpha = 0.0F, beta = 1.0F;
    cudnnConvolutionMode_t mode = CUDNN_CONVOLUTION;
    int64_t after[2];
    get(d, EITHER(ALPHA, ALPHA), &alpha, sizeof alpha);
    get(d, EITHER(BETA, BETA), &beta, sizeof beta);
    get(conv, CUDNN_ATTR_CONVOLUTION_CONV_MODE, &mode, sizeof mode);
    get(conv, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, op.stride, sizeof op.stride);
    get(conv, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, op.before, sizeof op.before);
    get(conv, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, after, sizeof after);
    REQUIRE(alpha == 1.0F && beta == 0.0F && mode == CUDNN_CROSS_CORRELATION);
    const int64_t *x = (back ? &op.output : &op.input)->dims,
                  *y = (back ? &op.input : &op.output)->dims;
    REQUIRE(x[0] == y[0] && x[1] % op.other.dims[1] == 0 && y[1] == op.other.dims[0]);
    for (int axis = 0; axis < 2; axis++)
        REQUIRE(y[2 + axis] ==
                (x[2 + axis] + op.before[axis] + after[axis] - op.other.dims[2 + axis]) /
                        op.stride[axis] +
                    1);
    return op;
}

static operation read_pointwise(const descriptor *d)
{
    operation op = {.kind = d->kind};
    get(linked(d, CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR), CUDNN_ATTR_POINTWISE_MODE,
        &op.mode, sizeof op.mode);
    const bool back = op.mode == CUDNN_POINTWISE_RELU_BWD;
    REQUIRE(back || op.mode == CUDNN_POINTWISE_RELU_FWD || op.mode == CUDNN_POINTWISE_ADD);
    op.input = tensor_at(d, back ? CUDNN_ATTR_OPERATION_POINTWISE_DYDESC
                                 : CUDNN_ATTR_OPERATION_POINTWISE_XDESC);
    op.output = tensor_at(d, back ? CUDNN_ATTR_OPERATION_POINTWISE_DXDESC
                                  : CUDNN_ATTR_OPERATION_POINTWISE_YDESC);
    if (op.mode != CUDNN_POINTWISE_RELU_FWD)
        op.other = tensor_at(d, back ? CUDNN_ATTR_OPERATION_POINTWISE_XDESC
                                     : CUDNN_ATTR_OPERATION_POINTWISE_BDESC);
    return op;
}

/* Only chains: a convolution, then pointwise operations joined by virtual tensors. */
static void read_graph(descriptor *d)
{
    int64_t count = 0;
    const descriptor *const *ops =
        (const descriptor *const *)find(d, CUDNN_ATTR_OPERATIONGRAPH_OPS, &count);
    REQUIRE(count > 0 && count <= MOST_OPS);
    int seen[MOST_UID] = {0};
    for (d->plan.count = 0; d->plan.count < count; d->plan.count++) {
        const int i = d->plan.count;
        operation *op = &d->plan.ops[i];
        *op = i == 0 ? read_convolution(ops[i]) : read_pointwise(ops[i]);
        REQUIRE(i == 0 ? !seen[op->input.uid]++ : op->input.uid == op[-1].output.uid);
        REQUIRE(!seen[op->output.uid]++ && (!op->other.uid || !seen[op->other.uid]++));
        REQUIRE(op->output.is_virtual == (i + 1 < count) && !op->other.is_virtual);
    }
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t target)
{
    descriptor *d = target;
    int64_t count = 0;
    if (d->kind == CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
        read_graph(d);
    if (d->kind == CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
        d->plan = linked(d, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH)->plan;
    if (d->kind == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR) {
        REQUIRE(find(d, CUDNN_ATTR_EXECUTION_PLAN_HANDLE, &count));
        if (find(d, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, &count))
            d->plan = linked(d, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG)->plan;
    }
    d->finalised = true;
    return CUDNN_STATUS_SUCCESS;
}

static void derive(const descriptor *from, descriptor *to, int engine)
{
    to->plan = from->plan;
    to->plan.engine = engine;
    to->finalised = true;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t source,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t room,
                                       int64_t *count, void *values)
{
    (void)type;
    const descriptor *d = source;
    REQUIRE(d->finalised);
    *count = 1;
    if (name == CUDNN_ATTR_ENGINEHEUR_RESULTS) {
        *count = ENGINES;
        for (int i = 0; i < room && i < ENGINES; i++)
            derive(d, ((descriptor **)values)[i], i);
    } else if (name == CUDNN_ATTR_ENGINECFG_ENGINE) {
        derive(d, *(descriptor **)values, d->plan.engine);
    } else if (name == CUDNN_ATTR_ENGINE_NUMERICAL_NOTE) {
        *count = d->plan.engine == NONDETERMINISTIC;
        *(cudnnBackendNumericalNote_t *)values = CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC;
    } else if (name == CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE) {
        *count = 0;
    } else if (name == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE) {
        *(int64_t *)values = 131;
    } else {
        REQUIRE(name == CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION);
        *count = sizeof d->plan;
        if (room >= *count)
            memcpy(values, &d->plan, sizeof d->plan);
    }
    return CUDNN_STATUS_SUCCESS;
}

typedef struct {
    plan plan;
    void *data[MOST_UID];
    bool spoilt;
} execution;

/* An axis of size 1 is broadcast. */
static size_t index_of(const tensor *t, const int64_t at[4])
{
    size_t index = 0;
    for (int axis = 0; axis < 4; axis++)
        index += t->dims[axis] == 1 ? 0 : at[axis] * t->strides[axis];
    return index;
}

/* The input position that `tap` joins to `at` on a spatial axis, or -1. */
static int64_t source_of(const operation *op, int axis, int64_t at, int64_t tap)
{
    const int64_t stride = op->stride[axis], moved = at + op->before[axis] - tap;
    int64_t source = at * stride - op->before[axis] + tap;
    if (op->kind == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR)
        source = moved % stride == 0 ? moved / stride : -1;
    return source < op->input.dims[2 + axis] ? source : -1;
}

static double convolve(const execution *e, const int64_t at[4])
{
    const operation *op = &e->plan.ops[0];
    const tensor *x = &op->input, *w = &op->other;
    const bool back = op->kind == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR;
    /* A group's channels in the input and the output; the filter's second axis says how many. */
    const int64_t groups = (back ? op->output.dims[1] : x->dims[1]) / w->dims[1];
    const int64_t inputs = x->dims[1] / groups, outputs = op->output.dims[1] / groups,
                  first = at[1] / outputs * inputs;
    double sum = 0.0;
    for (int64_t r = 0; r < w->dims[2]; r++)
        for (int64_t s = 0; s < w->dims[3]; s++) {
            const int64_t row = source_of(op, 0, at[2], r), column = source_of(op, 1, at[3], s);
            if (row < 0 || column < 0)
                continue;
            const size_t pixel = index_of(x, (const int64_t[]){at[0], first, row, column});
            const size_t tap = index_of(
                w, (const int64_t[]){back ? first : at[1], back ? at[1] % outputs : 0, r, s});
            for (int64_t c = 0; c < inputs; c++)
                sum += (double)rap_get(e->data[x->uid], x->type, pixel + c * x->strides[1]) *
                       rap_get(e->data[w->uid], w->type, tap + c * w->strides[back ? 0 : 1]);
        }
    return sum;
}

static float evaluate(const execution *e, const int64_t at[4])
{
    float value = (float)convolve(e, at);
    for (const operation *op = e->plan.ops + 1; op < e->plan.ops + e->plan.count; op++) {
        const float other = op->other.uid ? rap_get(e->data[op->other.uid], op->other.type,
                                                    index_of(&op->other, at))
                                          : value;
        value = op->mode == CUDNN_POINTWISE_ADD ? value + other : (other > 0.0F ? value : 0.0F);
    }
    if (e->spoilt || (e->plan.engine == WRONG && at[1] == 0))
        return 10.0F - value;
    return e->plan.engine == BY_PLACE && at[0] == 2
               ? value * (e->plan.ops[0].input.type == RAP_BF16 ? 1.002F : 1.000001F)
               : value;
}

static void run_plan(const void *data)
{
    const execution *e = data;
    const tensor *y = &e->plan.ops[e->plan.count - 1].output;
    int64_t at[4];
    for (at[0] = 0; at[0] < y->dims[0]; at[0]++)
        for (at[1] = 0; at[1] < y->dims[1]; at[1]++)
            for (at[2] = 0; at[2] < y->dims[2]; at[2]++)
                for (at[3] = 0; at[3] < y->dims[3]; at[3]++)
                    rap_put(e->data[y->uid], y->type, index_of(y, at), evaluate(e, at));
}

static void check_bound(const execution *e, const tensor *t)
{
    if (!t->uid || t->is_virtual)
        return;
    const size_t last = index_of(
        t, (const int64_t[]){t->dims[0] - 1, t->dims[1] - 1, t->dims[2] - 1, t->dims[3] - 1});
    REQUIRE(standin_on_device(e->data[t->uid], (last + 1) * rap_type_size(t->type)));
    REQUIRE((uintptr_t)e->data[t->uid] % t->alignment == 0);
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t executionPlan,
                                  cudnnBackendDescriptor_t variantPack)
{
    const descriptor *pack = variantPack;
    execution e = {((const descriptor *)executionPlan)->plan,
                   .spoilt = getenv("STANDIN_FAULT") != NULL};
    int64_t count = 0, pointer_count = 0;
    const int64_t *uids = find(pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, &count);
    void *const *pointers =
        (void *const *)find(pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, &pointer_count);
    void *workspace = NULL;
    get(pack, CUDNN_ATTR_VARIANT_PACK_WORKSPACE, (void *)&workspace, sizeof workspace);
    REQUIRE(pack->finalised && count == pointer_count && standin_on_device(workspace, 131));
    REQUIRE(e.plan.engine != NONDETERMINISTIC);
    for (int64_t i = 0; i < count; i++)
        e.data[uids[i]] = pointers[i];
    for (const operation *op = e.plan.ops; op < e.plan.ops + e.plan.count; op++) {
        check_bound(&e, &op->input);
        check_bound(&e, &op->other);
        check_bound(&e, &op->output);
    }
    const float cost = standin_cost(e.plan.count > 1 ? "fused" : "plain");
    standin_enqueue(handle->stream, run_plan, &e, sizeof e,
                    e.plan.engine == RIGHT ? cost : cost / 10);
    return CUDNN_STATUS_SUCCESS;
}
