/* A cuDNN operation graph, first as plain data and then as descriptors. */
#pragma once

#include "cuda/library.h"

enum { RAP_DNN_MOST_OPS = 5, RAP_DNN_MOST_TENSORS = RAP_CONV_OPERANDS + RAP_DNN_MOST_OPS };

/* Tensors are numbered as operands are, with the virtual ones after them. */
static inline int64_t rap_dnn_uid(int tensor)
{
    return tensor + 1;
}

typedef struct {
    bool used;
    cudnnDataType_t type;
    int64_t dims[4], strides[4]; /* N, C, H, W; only the strides say channels-last */
} rap_dnn_tensor;

/* A chain: the convolution, then pointwise operations on the result so far. */
typedef struct {
    rap_dnn_tensor tensors[RAP_DNN_MOST_TENSORS];
    bool backward;
    int64_t stride[2], before[2], after[2];
    int op_count;
    struct {
        cudnnPointwiseMode_t mode; /* not for the first */
        int operand;               /* or -1 */
        int output;
    } ops[RAP_DNN_MOST_OPS];
} rap_dnn_graph;

rap_dnn_graph rap_dnn_graph_of(const rap_conv_shape *shape);

/* Descriptors that are destroyed together. After a failure every call does nothing. */
typedef struct {
    cudnnStatus_t status;
    int count;
    cudnnBackendDescriptor_t list[48];
} rap_dnn_scope;

cudnnBackendDescriptor_t rap_dnn_create(rap_dnn_scope *scope, cudnnBackendDescriptorType_t type);
void rap_dnn_set(rap_dnn_scope *scope, cudnnBackendDescriptor_t descriptor,
                 cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, int64_t count,
                 const void *values);
void rap_dnn_link(rap_dnn_scope *scope, cudnnBackendDescriptor_t descriptor,
                  cudnnBackendAttributeName_t name, cudnnBackendDescriptor_t other);
/* Returns how many values there are. */
int64_t rap_dnn_get(rap_dnn_scope *scope, cudnnBackendDescriptor_t descriptor,
                    cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                    int64_t room, void *values);
cudnnBackendDescriptor_t rap_dnn_finish(rap_dnn_scope *scope, cudnnBackendDescriptor_t descriptor);
void rap_dnn_close(rap_dnn_scope *scope);

/* The finalised operation graph. `handle` is NULL when planning for an absent device. */
cudnnBackendDescriptor_t rap_dnn_describe(rap_dnn_scope *scope, const rap_dnn_graph *graph,
                                          cudnnHandle_t handle);
