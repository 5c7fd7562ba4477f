/* libFuzzer's entry point for the safetensors reader or, with FUZZ_ONNX, the ONNX importer. A file
 * that imports is also compiled with its gradient and run, unless it is large. */
#include <stdlib.h>

#include "host/graph/device.h"
#include "host/graph/engine.h"
#include "host/graph/passes.h"
#include "models/onnx/import.h"
#include "weights/safetensors.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void run_model(rap_model *model, rap_error *error)
{
    rap_engine engine;
    if (rap_engine_start(&engine, rap_device_open("reference", error), RAP_PRECISION_FP32, error)) {
        engine.backend->memory = 1 << 20;
        rap_graph *graph = &engine.graph;
        const rap_program *program = rap_graph_program(graph);
        rap_tensor *image = rap_keep(rap_scratch(graph, RAP_F32, 16, 16, 3));
        rap_tensor *logits = rap_keep(rap_model_logits(graph, model, image));
        rap_keep(rap_gradient(graph, logits, rap_keep(rap_scratch_like(graph, logits)), image));
        if (rap_engine_compile(&engine, 1, 1, error))
            rap_engine_run(&engine, program, 1, (rap_cursor){0}, error);
    }
    rap_engine_close(&engine);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    rap_error error;
    if (getenv("FUZZ_ONNX")) {
        rap_model *model = rap_onnx_parse("fuzzed", (const char *)data, size, NULL, &error);
        if (model) {
            model->std[0] = 1.0F;
            run_model(model, &error);
        }
        rap_model_free(model);
    } else {
        rap_weights weights = {0};
        rap_safetensors_parse((const char *)data, size, &weights, &error);
        rap_pool_free(&weights.pool);
    }
    return 0;
}
