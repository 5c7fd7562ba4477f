/* The victims of a job. Each is loaded when it is first needed, and then kept for later results. */
#pragma once

#include "host/sweep/score.h"

typedef struct {
    const char *asked;         /* as the user wrote it */
    const char *name, *sha256; /* as results record it */
    int classes;
    rap_victim victim;
    int height, width; /* that it is open for; 0 if it is not */
    /* Its scores of the latest result, whose clean ones serve the next with the same `subjects`. */
    rap_pool pool;
    rap_scores latest;
    uint64_t subjects;
} rap_seat;

/* Empty when zeroed. */
typedef struct {
    rap_pool pool;
    rap_seat *seats;
    size_t count;
    int height, width; /* of the latest check */
} rap_panel;

/* Checks that the victims in `list`, which is the same at each call, load and take such images and
 * classes. So a bad name is found before the attack rather than after it. */
bool rap_panel_check(rap_panel *panel, const char *list, int height, int width, int classes,
                     const rap_monitor *monitor, rap_error *error);

/* Sets how many of the victims the result has no scores of. */
bool rap_panel_lacking(const rap_panel *panel, rap_result *result, size_t *count, rap_error *error);

/* Loads and compiles a victim for these images, unless it is. */
bool rap_seat_ready(rap_seat *seat, const rap_images *images, const char *device,
                    const rap_monitor *monitor, rap_error *error);

/* Adds those scores to a result that is open for update. `*intact` ends false if a write failed. */
bool rap_panel_score(rap_panel *panel, rap_result *result, const char *device, bool *intact,
                     const rap_monitor *monitor, rap_error *error);

void rap_panel_close(rap_panel *panel);
