#include "host/sweep/estimate.h"

#include <stdlib.h>

#include "host/base/clock.h"

/* A GPU's host runs ahead at first, so the start is not timed. */
#define WARM_SECONDS 0.6
#define TIMED_SECONDS 2.0

typedef struct {
    double began, first_time, first_done, rate;
    double earlier; /* gradients of the attacks that have ended */
} stopwatch;

static bool on_progress(void *context, const char *task, const char *unit, double done,
                        double total)
{
    (void)task, (void)unit, (void)total;
    stopwatch *watch = context;
    const double now = rap_seconds();
    done += watch->earlier;
    if (watch->first_done == 0 && now - watch->began >= WARM_SECONDS) {
        watch->first_time = now;
        watch->first_done = done;
    }
    if (watch->first_done > 0 && now - watch->first_time >= TIMED_SECONDS)
        watch->rate = (done - watch->first_done) / (now - watch->first_time);
    return watch->rate == 0;
}

/* The cell's first images, as many as there are of `most`. */
static bool read_sample(const rap_cell *cell, size_t most, rap_pool *pool, rap_images *images,
                        rap_error *error)
{
    const rap_dataset *dataset = &cell->subjects->dataset;
    const size_t count = rap_min(most, dataset->count);
    uint8_t *pixels = rap_pool_alloc(pool, count, rap_dataset_image_bytes(dataset), error);
    const bool ok = pixels && rap_dataset_read(dataset, dataset->entries, count, pixels, error) &&
                    rap_entries_as_images(pool, dataset, dataset->entries, count,
                                          cell->config.targeted, images, error);
    images->pixels = pixels;
    return ok;
}

static bool time_gradient(rap_worker *worker, rap_cell *cell, double *seconds, rap_error *error)
{
    const rap_dataset *dataset = &cell->subjects->dataset;
    rap_pool pool = {0};
    rap_images images;
    uint8_t *adversarial = NULL;
    bool ok = rap_worker_prepare(worker, cell, dataset->count, error) &&
              read_sample(cell, rap_engine_capacity(&worker->attack->loop.engine), &pool, &images,
                          error) &&
              (adversarial =
                   rap_pool_alloc(&pool, images.count, rap_dataset_image_bytes(dataset), error));
    stopwatch watch = {.began = rap_seconds()};
    const rap_monitor monitor = {.progress = on_progress, .context = &watch};
    while (ok && watch.rate == 0) {
        ok =
            rap_attack_run(worker->attack, &images, adversarial, &monitor, error) || watch.rate > 0;
        watch.earlier += rap_cell_gradients(cell) * (double)images.count;
    }
    *seconds = 1.0 / watch.rate;
    rap_pool_free(&pool);
    return ok;
}

static bool time_victim(rap_cached_victim *cached, const rap_cell *cell, const rap_monitor *monitor,
                        double *seconds, rap_error *error)
{
    const rap_dataset *dataset = &cell->subjects->dataset;
    rap_images images = {
        .count = dataset->count, .height = dataset->height, .width = dataset->width};
    rap_pool pool = {0};
    float *logits = NULL;
    int32_t *predictions = NULL;
    bool ok =
        rap_victim_prepare(cached, &images, cell->config.device, monitor, error) &&
        read_sample(cell, cached->victim.capacity, &pool, &images, error) &&
        (logits = rap_pool_alloc(&pool, images.count * cached->classes, sizeof *logits, error)) &&
        (predictions = rap_pool_alloc(&pool, images.count, sizeof *predictions, error));
    double taken = 0.0;
    for (int pass = 0; ok && pass < 3 && taken < TIMED_SECONDS; pass++) { /* the first are slower */
        const double began = rap_seconds();
        ok = rap_victim_judge(&cached->victim, images.count, images.pixels, images.ids, logits,
                              predictions, error);
        taken = rap_seconds() - began;
    }
    *seconds += taken / (double)images.count;
    rap_pool_free(&pool);
    return ok;
}

typedef struct {
    const rap_cell *attack, *victims; /* whose times these are */
    double gradient, scoring;         /* seconds; the latter for one image and all victims */
} pace;

static bool measure(rap_sweep *sweep, rap_cell *cell, bool attacking, pace *p, rap_error *error)
{
    const rap_config *now = &cell->config, *then = p->attack ? &p->attack->config : NULL;
    if (attacking && !(then && then->size == now->size && then->precision == now->precision &&
                       strcmp(then->surrogate, now->surrogate) == 0)) {
        p->attack = cell;
        if (!time_gradient(&sweep->worker, cell, &p->gradient, error))
            return false;
    }
    if (p->victims && p->victims->config.size == now->size)
        return true;
    p->victims = cell;
    p->scoring = 0.0;
    for (size_t i = 0; i < cell->victims.count; i++)
        if (!time_victim(cell->victims.items[i], cell, sweep->worker.monitor, &p->scoring, error))
            return false;
    return true;
}

json_t *rap_sweep_estimate(rap_sweep *sweep, bool timed, rap_error *error)
{
    json_t *cells = json_array();
    double all = 0.0, left = 0.0, bytes = 0.0, largest = 0.0, seconds = 0.0;
    size_t finished = 0;
    pace p = {0};
    bool ok = true;
    for (rap_sweep_cell *c = sweep->cells; ok && c < sweep->cells + sweep->count; c++) {
        const rap_dataset *dataset = &c->cell.subjects->dataset;
        const double each = rap_cell_gradients(&c->cell), count = (double)dataset->count;
        const double versions = RAP_SNAPSHOTS + (double)c->cell.config.stop_count;
        const double size = versions * (double)rap_dataset_image_bytes(dataset);
        const bool exists = rap_exists(c->cell.path);
        size_t missing = 0;
        rap_scoring_left due = {.lacking = c->finished ? 0 : c->cell.victims.count};
        ok = rap_sweep_missing(c, (rap_unit){0, dataset->count}, &missing, error) &&
             (!exists || c->finished || rap_cell_lacking(&c->cell, &due, error)) &&
             (!timed || !(missing || due.lacking) ||
              measure(sweep, &c->cell, missing > 0, &p, error)) &&
             (json_array_append_new(cells,
                                    json_pack("{sO, sI, sI, sI, sI}", "grid", c->labels, "images",
                                              (json_int_t)count, "images_left", (json_int_t)missing,
                                              "victims_left", (json_int_t)due.lacking,
                                              "gradients_per_image", (json_int_t)each)) == 0 ||
              rap_json_made(NULL, error));
        finished += exists && !due.lacking;
        all += each * count;
        left += each * (double)missing;
        bytes += size * (double)missing;
        largest = (missing || due.lacking) && size * count > largest ? size * count : largest;
        /* Clean images are scored once for all cells. */
        seconds += p.gradient * each * (double)missing +
                   p.scoring * (versions - 1) * count * (double)due.lacking /
                       (double)rap_max(c->cell.victims.count, 1);
    }
    const rap_attack *attack = sweep->worker.attack;
    json_t *estimate =
        json_pack("{sI, sI, sI, sI, sI, so*, ss*, so}", "cells", (json_int_t)sweep->count,
                  "finished", (json_int_t)finished, "gradients", (json_int_t)all, "gradients_left",
                  (json_int_t)left, "bytes_left", (json_int_t)(bytes + largest), "seconds_left",
                  timed ? json_real(seconds) : NULL, "device",
                  timed && attack ? attack->loop.engine.backend->device : NULL, "list", cells);
    if (ok && rap_json_made(estimate, error))
        return estimate;
    json_decref(estimate);
    return NULL;
}
