#pragma once

#include "models/onnx/value.h"

/* Attention's queries, keys and values are thirds of one layer's channels. If the value is such a
 * part, it gets a layer of its own, with its factor in the weights: then no step copies it out or
 * pads its gradient with zeros. */
void onnx_split_layer(onnx_space *space, onnx_value *value);
