/* The one loop. assemble.c builds its programs, and loop.c runs them on a block of images. */
#pragma once

#include "host/attack/site.h"

/* The programs that take a sample to its gradient. Any but one of `outer` may be NULL. */
/* Of TTP's generator; empty without one. */
typedef struct {
    char sha256[65], identity[65];
} rap_generator_hashes;

typedef struct {
    const rap_program *sample;
    const rap_program *start, *inner;      /* of the search */
    const rap_program *tune[2], *outer[2]; /* by the coin of RAP_STAGE_DIVERSIFY */
    const rap_program *collect;
    rap_tensor *point; /* where gradients are taken */
} rap_phase;

typedef struct {
    rap_engine engine;
    rap_config config; /* without its borrowed text */
    /* State, as in rap_site. `merged` is the iteration's gradient. */
    rap_tensor *clean, *iterate, *gradient, *merged, *subjects, *seats;
    /* Only bytes cross the bus: `load` spreads them to `clean` and `iterate`, and `save` brings the
     * iterate back, within the budget, with a sum of each image that is finite only if it all is.
     */
    rap_tensor *bytes, *sums;
    const rap_program *load, *save, *update;
    const rap_act *acts;
    rap_phase phases[RAP_MOST_MODELS + 1];
    int phase_count;
    size_t model_count, partner_count;
    rap_generator_hashes generator;
    uint64_t form; /* see host/graph/retune.h */
} rap_loop;

/* Compiles the loop for `backend`, which it takes over as rap_engine_start() does. Close
 * `loop->engine` whether or not this succeeds. */
bool rap_loop_build(rap_loop *loop, rap_backend *backend, const rap_config *config,
                    rap_model *const *models, size_t model_count, int height, int width,
                    const rap_images *partners, rap_error *error);

/* Checks, without compiling, that the methods are defined on these models. */
bool rap_loop_check(const rap_config *config, rap_model *const *models, size_t model_count,
                    int height, int width, rap_generator_hashes *generator, rap_error *error);

/* Makes a compiled loop follow `config`, if only numbers such as the budget differ. Returns false
 * if it must be built anew. The models and the partners must be those that it was built with. */
bool rap_loop_retune(rap_loop *loop, const rap_config *config, rap_model *const *models,
                     size_t model_count);

/* An iteration's samples, and the phase of one of them. */
long rap_loop_samples(const rap_loop *loop);
int rap_loop_phase(const rap_loop *loop, long sample);

/* One block of a longer job. */
typedef struct {
    size_t first, count, total; /* images */
    const rap_monitor *monitor;
    float *buffer;      /* room for `count` images, to show them to an observer */
    uint8_t *snapshots; /* NULL, or where the first goes; each is `stride` bytes after the last */
    size_t stride;
} rap_block;

/* These enqueue their work, after `load` has run and `subjects` and `seats` have been written. */
bool rap_loop_deposit(rap_loop *loop, const rap_block *block, rap_error *error);
bool rap_loop_run(rap_loop *loop, const rap_block *block, rap_error *error);

/* For one image, the shortest way to one outer gradient or, if there is none, to the result.
 * Returns that in `outcome`, or NULL there if the coin never shows this side. */
bool rap_loop_rehearse(rap_loop *loop, bool heads, const rap_tensor **outcome, rap_error *error);
