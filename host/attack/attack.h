/* The library's own view of an attack; rap.h has the rest. */
#pragma once

#include "host/attack/loop.h"

struct rap_attack {
    rap_loop loop;
    int classes;
    int32_t only_partner_label; /* if all partners have one label; otherwise -1 */
    float *staging;             /* one block of images */
    rap_subject *subjects;
    void *seats; /* their rap_seat_in_group */
};

/* The images that it takes on together: whole groups, or else one block. */
static inline size_t rap_attack_span(const rap_attack *attack)
{
    const rap_engine *engine = &attack->loop.engine;
    return engine->banked ? engine->banked : rap_engine_capacity(engine);
}

/* rap_attack_new() for a resolved configuration and a back end, which it takes over. */
rap_attack *rap_attack_create(rap_backend *backend, const rap_config *config,
                              rap_model *const *surrogates, size_t surrogate_count, int height,
                              int width, const rap_images *partners, rap_error *error);

/* rap_attack_run() for images that start at index `first` of `total`, for the monitor's sake.
 * `snapshots` is NULL, or has room for all the images at each of the configuration's stops. */
bool rap_attack_run_part(rap_attack *attack, const rap_images *clean, size_t first, size_t total,
                         uint8_t *adversarial, uint8_t *snapshots, const rap_monitor *monitor,
                         rap_error *error);
