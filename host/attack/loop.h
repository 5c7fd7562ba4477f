/* The one loop: its programs, and the order in which they run on a block of images. */
#pragma once

#include "host/attack/settings.h"
#include "models/ensemble.h"

typedef struct {
    rap_engine engine;
    rap_config config; /* without its borrowed text */
    /* State, as fp32 images in levels. `point` is where gradients are taken. */
    rap_tensor *clean, *iterate, *point, *gradient, *subjects;
    /* Only bytes cross the bus: `load` spreads them to `clean` and `iterate`, and `save` brings the
     * iterate back, within the budget, with a sum of each image that is finite only if it all is.
     */
    rap_tensor *bytes, *sums;
    const rap_program *load, *save;
    /* `start` and `inner` are NULL without an offset. `outer` is indexed by the transform's coin.
     */
    const rap_program *start, *inner, *outer[2], *update;
    size_t partner_count;
    uint64_t form; /* see host/graph/retune.h */
} rap_loop;

/* Compiles the loop for `backend`, which it takes over as rap_engine_start() does. Close
 * `loop->engine` whether or not this succeeds. */
bool rap_loop_build(rap_loop *loop, rap_backend *backend, const rap_config *config,
                    rap_model *const *models, size_t model_count, int height, int width,
                    const rap_images *partners, rap_error *error);

/* Makes a compiled loop follow `config`, if only numbers such as the budget differ. Returns false
 * if it must be built anew. The models and the partners must be those that it was built with. */
bool rap_loop_retune(rap_loop *loop, const rap_config *config, rap_model *const *models,
                     size_t model_count);

/* One block of a longer job. */
typedef struct {
    size_t first, count, total; /* images */
    const rap_monitor *monitor;
    float *buffer;      /* room for `count` images, to show them to an observer */
    uint8_t *snapshots; /* NULL, or where the first goes; each is `stride` bytes after the last */
    size_t stride;
} rap_block;

/* Enqueues every iteration, after `load` has run and `subjects` have been written. */
bool rap_loop_run(rap_loop *loop, const rap_block *block, rap_error *error);
