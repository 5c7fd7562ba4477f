/* A graph on a device. Open it, build programs in `graph`, compile once, then write, run and read.
 */
#pragma once

#include "host/graph/graph.h"

typedef enum {
    RAP_PRECISION_AUTO,
    RAP_PRECISION_FP32,
    RAP_PRECISION_BF16,
    /* These are as auto, but for 8-bit convolutions: in programs that search, or in all. */
    RAP_PRECISION_FP8_SEARCH,
    RAP_PRECISION_INT8_SEARCH,
    RAP_PRECISION_INT8
} rap_precision;

/* By rap_precision, ending with NULL. */
extern const char *const rap_precision_names[];

typedef struct {
    rap_graph graph;
    rap_backend *backend;
    rap_precision precision; /* never auto */
    int batch, lanes;        /* it holds batch x lanes images */
    size_t banked;           /* images, in whole groups, that the banks hold */
    size_t lane_bytes;
    char *arena;
} rap_engine;

/* Auto precision is bf16 where the device has it. The engine takes over `backend`, which may be
 * NULL after a failure that `error` describes. Close it whether or not this succeeds. */
bool rap_engine_start(rap_engine *engine, rap_backend *backend, rap_precision precision,
                      rap_error *error);

/* The micro-batch follows from the `pixels` of one input image and the device alone, unless memory
 * is short, because libraries choose kernels by shape and results must not depend on the number of
 * images. `most_images`, unless 0, only limits the lanes. */
bool rap_engine_compile(rap_engine *engine, size_t pixels, size_t most_images, rap_error *error);

static inline size_t rap_engine_capacity(const rap_engine *engine)
{
    return (size_t)engine->batch * engine->lanes;
}

/* Copy the first `count` images of a state tensor, in its own type. */
bool rap_engine_write(rap_engine *engine, const rap_tensor *tensor, size_t count,
                      const void *values, rap_error *error);
bool rap_engine_read(rap_engine *engine, const rap_tensor *tensor, size_t count, void *values,
                     rap_error *error);

/* Enqueues a program for the first `count` images. The rest of a micro-batch may run on stale data.
 */
bool rap_engine_run(rap_engine *engine, const rap_program *program, size_t count, rap_cursor cursor,
                    rap_error *error);

void rap_engine_close(rap_engine *engine);
