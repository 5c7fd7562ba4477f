/* The image that an ONNX file takes: its layout, size and channels, and what the metadata says. */
#pragma once

#include "models/onnx/import.h"
#include "models/onnx/network.h"

/* Sets the network's layout, and the model's channels and fixed size. */
bool onnx_read_input(onnx_network *net, rap_model *model, rap_error *error);

/* Sets the order of channels, and returns the range of pixels and any normalisation. */
bool onnx_read_metadata(const Onnx__Model *file, const onnx_network *net, rap_model *model,
                        rap_onnx_scaling *scaling, rap_error *error);

/* The file's input, from the model's normalised RGB image. */
bool onnx_input_value(onnx_space *space, const onnx_network *net, const rap_model *model,
                      rap_tensor *image, onnx_value *value);
