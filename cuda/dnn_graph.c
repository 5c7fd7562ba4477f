#include "cuda/dnn_graph.h"

#include <assert.h>

static rap_dnn_tensor dense(cudnnDataType_t type, int64_t n, int64_t c, int64_t h, int64_t w)
{
    return (rap_dnn_tensor){true, type, {n, c, h, w}, {h * w * c, 1, w * c, c}};
}

/* cuDNN's precompiled fusion is an exact pattern: the residual before the bias, the bias in the
 * activations' type, and fp32 between the operations. Anything else is compiled at run time. */
rap_dnn_graph rap_dnn_graph_of(const rap_conv_shape *s)
{
    static const struct {
        unsigned part;
        cudnnPointwiseMode_t mode;
        int operand;
    } endings[] = {{RAP_PART_ADD, CUDNN_POINTWISE_ADD, RAP_CONV_ADD},
                   {RAP_PART_AFFINE, CUDNN_POINTWISE_ADD, RAP_CONV_BIAS},
                   {RAP_PART_RELU, CUDNN_POINTWISE_RELU_FWD, -1},
                   {RAP_PART_GATE, CUDNN_POINTWISE_RELU_BWD, RAP_CONV_GATE}};
    const cudnnDataType_t type = s->type == RAP_BF16 ? CUDNN_DATA_BFLOAT16 : CUDNN_DATA_FLOAT;
    const rap_window *w = &s->window;
    rap_dnn_graph g = {.backward = s->kind == RAP_STEP_CONV_BACKWARD,
                       .stride = {w->stride, w->stride},
                       .before = {w->top, w->left},
                       .after = {w->bottom, w->right},
                       .op_count = 1};
    const rap_dnn_tensor output = dense(type, s->n, s->out.c, s->out.h, s->out.w);
    g.tensors[RAP_CONV_X] = dense(type, s->n, s->in.c, s->in.h, s->in.w);
    g.tensors[RAP_CONV_WEIGHTS] =
        dense(type, g.backward ? s->in.c : s->out.c, (g.backward ? s->out.c : s->in.c) / s->groups,
              w->height, w->width);
    g.tensors[RAP_CONV_Y] = output;
    for (size_t i = 0; i < RAP_COUNT(endings); i++) {
        if (!(s->parts & endings[i].part))
            continue;
        const int between = RAP_CONV_OPERANDS + g.op_count - 1, operand = endings[i].operand;
        g.tensors[between] = output;
        g.tensors[between].type = CUDNN_DATA_FLOAT;
        g.ops[g.op_count - 1].output = between;
        if (operand >= 0)
            g.tensors[operand] = operand == RAP_CONV_BIAS ? dense(type, 1, s->out.c, 1, 1) : output;
        g.ops[g.op_count].mode = endings[i].mode;
        g.ops[g.op_count++].operand = operand;
    }
    g.ops[g.op_count - 1].output = RAP_CONV_Y;
    return g;
}

cudnnBackendDescriptor_t rap_dnn_create(rap_dnn_scope *scope, cudnnBackendDescriptorType_t type)
{
    assert(scope->count < (int)RAP_COUNT(scope->list));
    if (scope->status == CUDNN_STATUS_SUCCESS)
        scope->status = cudnnBackendCreateDescriptor(type, &scope->list[scope->count]);
    return scope->status == CUDNN_STATUS_SUCCESS ? scope->list[scope->count++] : NULL;
}

void rap_dnn_set(rap_dnn_scope *scope, cudnnBackendDescriptor_t descriptor,
                 cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, int64_t count,
                 const void *values)
{
    if (scope->status == CUDNN_STATUS_SUCCESS)
        scope->status = cudnnBackendSetAttribute(descriptor, name, type, count, values);
}

void rap_dnn_link(rap_dnn_scope *scope, cudnnBackendDescriptor_t descriptor,
                  cudnnBackendAttributeName_t name, cudnnBackendDescriptor_t other)
{
    rap_dnn_set(scope, descriptor, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, (const void *)&other);
}

int64_t rap_dnn_get(rap_dnn_scope *scope, cudnnBackendDescriptor_t descriptor,
                    cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                    int64_t room, void *values)
{
    int64_t count = 0;
    if (scope->status == CUDNN_STATUS_SUCCESS)
        scope->status = cudnnBackendGetAttribute(descriptor, name, type, room, &count, values);
    return scope->status == CUDNN_STATUS_SUCCESS ? count : 0;
}

cudnnBackendDescriptor_t rap_dnn_finish(rap_dnn_scope *scope, cudnnBackendDescriptor_t descriptor)
{
    if (scope->status == CUDNN_STATUS_SUCCESS)
        scope->status = cudnnBackendFinalize(descriptor);
    return descriptor;
}

void rap_dnn_close(rap_dnn_scope *scope)
{
    while (scope->count > 0)
        cudnnBackendDestroyDescriptor(scope->list[--scope->count]);
}

#define SET(descriptor, name, type, count, values)                                                 \
    rap_dnn_set(scope, descriptor, CUDNN_ATTR_##name, CUDNN_TYPE_##type, count, values)
#define LINK(descriptor, name, other) rap_dnn_link(scope, descriptor, CUDNN_ATTR_##name, other)

typedef cudnnBackendDescriptor_t descriptor;

static const cudnnDataType_t arithmetic = CUDNN_DATA_FLOAT;

static descriptor describe_tensor(rap_dnn_scope *scope, const rap_dnn_graph *g, int index)
{
    descriptor d = rap_dnn_create(scope, CUDNN_BACKEND_TENSOR_DESCRIPTOR);
    SET(d, TENSOR_DATA_TYPE, DATA_TYPE, 1, &g->tensors[index].type);
    SET(d, TENSOR_DIMENSIONS, INT64, 4, g->tensors[index].dims);
    SET(d, TENSOR_STRIDES, INT64, 4, g->tensors[index].strides);
    SET(d, TENSOR_UNIQUE_ID, INT64, 1, &(int64_t){rap_dnn_uid(index)});
    SET(d, TENSOR_BYTE_ALIGNMENT, INT64, 1, &(int64_t){16});
    SET(d, TENSOR_IS_VIRTUAL, BOOLEAN, 1, &(bool){index >= RAP_CONV_OPERANDS});
    return rap_dnn_finish(scope, d);
}

static descriptor describe_convolution(rap_dnn_scope *scope, const rap_dnn_graph *g,
                                       const descriptor *tensors)
{
    descriptor d = rap_dnn_create(scope, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
    SET(d, CONVOLUTION_COMP_TYPE, DATA_TYPE, 1, &arithmetic);
    SET(d, CONVOLUTION_CONV_MODE, CONVOLUTION_MODE, 1,
        &(cudnnConvolutionMode_t){CUDNN_CROSS_CORRELATION});
    SET(d, CONVOLUTION_SPATIAL_DIMS, INT64, 1, &(int64_t){2});
    SET(d, CONVOLUTION_PRE_PADDINGS, INT64, 2, g->before);
    SET(d, CONVOLUTION_POST_PADDINGS, INT64, 2, g->after);
    SET(d, CONVOLUTION_FILTER_STRIDES, INT64, 2, g->stride);
    SET(d, CONVOLUTION_DILATIONS, INT64, 2, ((const int64_t[]){1, 1}));
    rap_dnn_finish(scope, d);

#define EITHER(forward_name, backward_name)                                                        \
    (g->backward ? CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_##backward_name                       \
                 : CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_##forward_name)
    descriptor op = rap_dnn_create(
        scope, g->backward ? CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR
                           : CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR);
    rap_dnn_link(scope, op, EITHER(X, DY), tensors[RAP_CONV_X]);
    rap_dnn_link(scope, op, EITHER(W, W), tensors[RAP_CONV_WEIGHTS]);
    rap_dnn_link(scope, op, EITHER(Y, DX), tensors[g->ops[0].output]);
    rap_dnn_link(scope, op, EITHER(CONV_DESC, CONV_DESC), d);
    rap_dnn_set(scope, op, EITHER(ALPHA, ALPHA), CUDNN_TYPE_FLOAT, 1, &(float){1.0F});
    rap_dnn_set(scope, op, EITHER(BETA, BETA), CUDNN_TYPE_FLOAT, 1, &(float){0.0F});
    return rap_dnn_finish(scope, op);
}

static descriptor describe_pointwise(rap_dnn_scope *scope, const rap_dnn_graph *g, int i,
                                     const descriptor *tensors)
{
    descriptor d = rap_dnn_create(scope, CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
    SET(d, POINTWISE_MODE, POINTWISE_MODE, 1, &g->ops[i].mode);
    SET(d, POINTWISE_MATH_PREC, DATA_TYPE, 1, &arithmetic);
    rap_dnn_finish(scope, d);

    descriptor op = rap_dnn_create(scope, CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
    descriptor input = tensors[g->ops[i - 1].output], output = tensors[g->ops[i].output];
    LINK(op, OPERATION_POINTWISE_PW_DESCRIPTOR, d);
    if (g->ops[i].mode == CUDNN_POINTWISE_RELU_BWD) {
        LINK(op, OPERATION_POINTWISE_DYDESC, input);
        LINK(op, OPERATION_POINTWISE_XDESC, tensors[g->ops[i].operand]);
        LINK(op, OPERATION_POINTWISE_DXDESC, output);
    } else {
        LINK(op, OPERATION_POINTWISE_XDESC, input);
        if (g->ops[i].operand >= 0)
            LINK(op, OPERATION_POINTWISE_BDESC, tensors[g->ops[i].operand]);
        LINK(op, OPERATION_POINTWISE_YDESC, output);
    }
    return rap_dnn_finish(scope, op);
}

cudnnBackendDescriptor_t rap_dnn_describe(rap_dnn_scope *scope, const rap_dnn_graph *graph,
                                          cudnnHandle_t handle)
{
    descriptor tensors[RAP_DNN_MOST_TENSORS], ops[RAP_DNN_MOST_OPS];
    for (int i = 0; i < RAP_DNN_MOST_TENSORS; i++)
        tensors[i] = graph->tensors[i].used ? describe_tensor(scope, graph, i) : NULL;
    ops[0] = describe_convolution(scope, graph, tensors);
    for (int i = 1; i < graph->op_count; i++)
        ops[i] = describe_pointwise(scope, graph, i, tensors);
    descriptor d = rap_dnn_create(scope, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
    if (handle)
        SET(d, OPERATIONGRAPH_HANDLE, HANDLE, 1, (const void *)&handle);
    SET(d, OPERATIONGRAPH_OPS, BACKEND_DESCRIPTOR, graph->op_count, (const void *)ops);
    return rap_dnn_finish(scope, d);
}
