/* The numbers that an ONNX file holds, or points to. */
#pragma once

#include "models/onnx/node.h"
#include "weights/digest.h"

typedef struct {
    rap_pool *pool;    /* the model's */
    const char *path;  /* of the model's file, as it was given; NULL allows no external data */
    rap_digest digest; /* of the model's file, and then of each external file in turn */
    struct onnx_external *files;
} onnx_store;

bool onnx_read_tensor(onnx_store *store, const Onnx__Tensor *tensor, onnx_value *value,
                      rap_error *error);

/* The value of a Constant or ConstantOfShape node. */
bool onnx_read_attribute(onnx_store *store, const Onnx__Attribute *attribute, onnx_value *value,
                         rap_error *error);
