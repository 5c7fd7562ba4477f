/* libFuzzer's entry point for the reader that FUZZ names: safetensors, onnx, labels, bmp or sweeps.
 * An ONNX file that imports is also compiled with its gradient and run, unless it is large. */
#include <stdlib.h>

#include "host/graph/device.h"
#include "host/graph/engine.h"
#include "host/graph/passes.h"
#include "host/io/classes.h"
#include "host/io/codec.h"
#include "host/io/join.h"
#include "host/io/lists.h"
#include "host/sweep/grid.h"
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
        rap_tensor *logits = rap_keep(rap_model_build(graph, model, image).logits);
        rap_keep(rap_gradient(graph, logits, rap_keep(rap_scratch_like(graph, logits)), image));
        if (rap_engine_compile(&engine, 1, 1, error))
            rap_engine_run(&engine, program, 1, (rap_cursor){0}, error);
    }
    rap_engine_close(&engine);
}

/* The file's name decides part of how it is read, so each input is read under all. */
static void read_labels(const uint8_t *data, size_t size, rap_error *error)
{
    static const char *const names[] = {"a.csv", "a.txt", "a.json", RAP_DEVKIT_FILE};
    for (size_t i = 0; i < RAP_COUNT(names); i++) {
        rap_pool pool = {0};
        rap_labels labels;
        char *text = strndup((const char *)data, size);
        bool ranked = false;
        rap_entry images[] = {{.path = "d/a.png", .name = "a.png"},
                              {.path = "d/val/a.JPEG", .name = "val/a.JPEG"}};
        if (text && rap_labels_parse(&pool, text, names[i], &labels, error) &&
            rap_classes_number(labels.entries, labels.count, (rap_class_rule){0}, &ranked, error))
            rap_labels_join(&pool, &labels, images, RAP_COUNT(images),
                            (rap_join_rule){.file = names[i]}, NULL, error);
        free(text);
        rap_pool_free(&pool);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *reader = getenv("FUZZ");
    if (!reader)
        reader = "safetensors";
    rap_error error;
    if (strcmp(reader, "labels") == 0) {
        read_labels(data, size, &error);
    } else if (strcmp(reader, "bmp") == 0) {
        rap_image image = {0};
        rap_bmp_decode(data, size, &image, &error);
        free(image.pixels);
    } else if (strcmp(reader, "sweeps") == 0) {
        rap_grid grid;
        rap_grid_parse(&grid, (const char *)data, size, NULL, &error);
        rap_grid_close(&grid);
    } else if (strcmp(reader, "onnx") == 0) {
        rap_onnx_scaling scaling;
        rap_model *model =
            rap_onnx_parse("fuzzed", (const char *)data, size, NULL, &scaling, &error);
        if (model)
            run_model(model, &error);
        rap_model_free(model);
    } else {
        rap_weights weights = {0};
        rap_safetensors_parse((const char *)data, size, &weights, &error);
        rap_pool_free(&weights.pool);
    }
    return 0;
}
