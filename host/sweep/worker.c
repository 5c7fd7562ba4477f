#include "host/sweep/worker.h"

#include <math.h>
#include <omp.h>
#include <pthread.h>
#include <stdlib.h>

#include "host/base/clock.h"
#include "host/base/text.h"
#include "host/graph/device.h"

static void drop_attack(rap_worker *w)
{
    rap_attack_free(w->attack);
    w->attack = NULL;
    w->cell = NULL;
}

bool rap_worker_open_surrogates(rap_worker *w, const char *names, rap_error *error)
{
    if (w->surrogate && strcmp(w->surrogate, names) == 0)
        return true;
    drop_attack(w);
    rap_ensemble_close(&w->surrogates);
    w->surrogate = NULL;
    if (!rap_ensemble_open(&w->surrogates, names, w->monitor, error))
        return false;
    for (size_t i = 0; i < w->surrogates.count; i++) {
        const rap_model *model = w->surrogates.models[i];
        if (!rap_model_is_classifier(model, error))
            return false;
        if (!rap_is_utf8(model->name))
            return rap_fail(error, RAP_INPUT,
                            "the name %s is not UTF-8; give the surrogate another, as in mine=FILE",
                            model->name);
    }
    w->surrogate = names;
    return true;
}

static bool compile(rap_worker *w, const rap_cell *cell, size_t most, rap_error *error)
{
    const rap_subjects *s = cell->subjects;
    const rap_dataset *dataset = &s->dataset;
    rap_config config = cell->config;
    config.limit = (long)most;
    rap_pool pool = {0};
    rap_images partners;
    uint8_t *pixels =
        rap_pool_alloc(&pool, s->partner_count, rap_dataset_image_bytes(dataset), error);
    if (pixels &&
        rap_entries_as_images(&pool, dataset, s->partners, s->partner_count, false, &partners,
                              error) &&
        rap_subjects_read_partners(s, pixels, error)) {
        partners.pixels = pixels;
        w->attack = rap_attack_create(rap_device_open(config.device, error), &config,
                                      w->surrogates.models, w->surrogates.count, dataset->height,
                                      dataset->width, &partners, error);
    }
    rap_pool_free(&pool);
    return w->attack != NULL;
}

/* The record holds the identities that the models had when the job was planned. */
static bool check_weights(const rap_worker *w, const rap_cell *cell, rap_error *error)
{
    json_t *planned = json_object_get(cell->record, "surrogates");
    for (size_t i = 0; i < w->surrogates.count; i++) {
        const rap_model *model = w->surrogates.models[i];
        if (strcmp(json_string_value(json_object_get(json_array_get(planned, i), "identity")),
                   model->identity) != 0)
            return rap_fail(error, RAP_INPUT, "the model %s changed during the run", model->name);
    }
    return true;
}

static bool may_retune(const rap_worker *w, const rap_cell *cell)
{
    const rap_subjects *then = w->cell ? w->cell->subjects : NULL, *now = cell->subjects;
    return then &&
           (then == now || (!now->partner_count && then->dataset.count == now->dataset.count &&
                            then->dataset.height == now->dataset.height &&
                            then->dataset.width == now->dataset.width));
}

bool rap_worker_prepare(rap_worker *w, rap_cell *cell, size_t most, rap_error *error)
{
    if (w->cell == cell)
        return true;
    const rap_config *config = &cell->config;
    const bool retuned =
        may_retune(w, cell) && w->surrogate && strcmp(w->surrogate, config->surrogate) == 0 &&
        rap_loop_retune(&w->attack->loop, config, w->surrogates.models, w->surrogates.count);
    const bool labelled = w->labelled && w->labelled->subjects == cell->subjects &&
                          rap_same_surrogate(&w->labelled->config, config);
    /* What follows may take long, and a kill should not lose a finished unit. */
    if (((!retuned || !labelled) && !rap_worker_flush(w, error)) ||
        !rap_worker_open_surrogates(w, config->surrogate, error) || !check_weights(w, cell, error))
        return false;
    if (!retuned)
        drop_attack(w);
    if (!labelled && !rap_subjects_label(cell->subjects, config, &w->surrogates, w->monitor, error))
        return false;
    w->labelled = cell;
    rap_subjects_aim(cell->subjects, config, w->surrogates.models[0]->classes);
    if (!retuned && !compile(w, cell, most, error))
        return false;
    if (!w->many_cells) {
        rap_ensemble_close(&w->surrogates);
        w->surrogate = NULL;
    }
    w->cell = cell;
    return rap_record_engine(cell->record, &w->attack->loop.engine, error);
}

static void empty(rap_load *load)
{
    rap_pool_free(&load->pool);
    rap_parts_unlock(&load->parts);
    load->subjects = NULL;
}

bool rap_worker_flush(rap_worker *w, rap_error *error)
{
    rap_load *load = &w->unsaved;
    const bool ok =
        !load->subjects || rap_unit_save(&load->parts, load->unit.first, &load->images,
                                         load->pixels, load->seconds, load->record, error);
    empty(load);
    return ok;
}

static bool decode(rap_load *load, const rap_subjects *subjects, rap_unit unit, rap_error *error)
{
    empty(load);
    load->unit = unit;
    load->pixels =
        rap_pool_alloc(&load->pool, unit.count, rap_dataset_image_bytes(&subjects->dataset), error);
    if (load->pixels && rap_subjects_read(subjects, unit.first, unit.count, load->pixels, error))
        load->subjects = subjects;
    return load->subjects != NULL;
}

/* What the second thread does. Nothing else runs meanwhile but the attack. */
typedef struct {
    rap_worker *worker;
    const rap_subjects *subjects;
    rap_unit next;
    bool saved;
    rap_error error;
} chores;

static void *do_chores(void *context)
{
    chores *c = context;
    rap_error ignored; /* decoding it again will say it */
    omp_set_num_threads(1);
    c->saved = rap_worker_flush(c->worker, &c->error);
    if (c->subjects && c->next.count)
        decode(&c->worker->ahead, c->subjects, c->next, &ignored);
    return NULL;
}

/* Fills in a load's images, with room for every version. */
static bool take_images(rap_worker *w, const rap_cell *cell, rap_load *load, rap_error *error)
{
    const rap_dataset *dataset = &load->subjects->dataset;
    const rap_unit unit = load->unit;
    const size_t size = unit.count * rap_dataset_image_bytes(dataset);
    rap_load *ahead = &w->ahead;
    if ((ahead->subjects != load->subjects || ahead->unit.first != unit.first ||
         ahead->unit.count < unit.count) &&
        !decode(ahead, load->subjects, unit, error))
        return false;
    load->pixels =
        rap_pool_alloc(&load->pool, RAP_SNAPSHOTS + cell->config.stop_count, size, error);
    if (!load->pixels ||
        !rap_entries_as_images(&load->pool, dataset, dataset->entries + unit.first, unit.count,
                               cell->config.targeted, &load->images, error))
        return false;
    load->images.pixels = memcpy(load->pixels + RAP_CLEAN * size, ahead->pixels, size);
    return true;
}

static bool attack_unit(rap_worker *w, const rap_errand *errand, rap_unit unit, chores *c,
                        size_t done, size_t total, rap_error *error)
{
    const rap_dataset *dataset = &errand->cell->subjects->dataset;
    const size_t size = unit.count * rap_dataset_image_bytes(dataset);
    rap_load load = {.subjects = errand->cell->subjects,
                     .unit = unit,
                     .record = errand->cell->record,
                     .parts = *errand->parts};
    load.parts.locked = false;
    pthread_t thread;
    bool ok = take_images(w, errand->cell, &load, error) &&
              (pthread_create(&thread, NULL, do_chores, c) == 0 ||
               rap_fail(error, RAP_SYSTEM, "cannot start a thread"));
    if (ok) {
        const double began = rap_seconds();
        ok = rap_attack_run_part(w->attack, &load.images, done, total, load.pixels,
                                 load.pixels + RAP_SNAPSHOTS * size, w->monitor, error);
        load.seconds = rap_seconds() - began;
        pthread_join(thread, NULL);
        if (!c->saved)
            *error = c->error;
        ok = ok && c->saved;
    }
    if (ok)
        w->unsaved = load;
    else
        empty(&load);
    return ok;
}

/* A unit is one pass of the device, or several if that is so little work that saving would show. */
static size_t unit_size(const rap_worker *w)
{
    const double least_pixel_gradients = 2e7, most_bytes = 16e6;
    const rap_config *config = &w->cell->config;
    const double pixels = (double)rap_dataset_image_bytes(&w->cell->subjects->dataset) / 3;
    const double images =
        fmin(least_pixel_gradients / pixels / (double)rap_attack_gradients(w->attack),
             most_bytes / 3 / pixels / (double)(RAP_SNAPSHOTS + config->stop_count));
    const size_t size = rap_round_up((size_t)images + 1, rap_attack_span(w->attack));
    return config->batch ? rap_min(size, rap_config_whole_groups(config, config->batch)) : size;
}

/* The start of the first gap from `first` on, of at most `most` images. */
static rap_unit next_unit(const rap_unit **units, size_t *count, const rap_errand *errand,
                          size_t first, size_t most)
{
    const size_t end = errand->range.first + errand->range.count;
    const rap_unit gap = rap_units_gap(units, count, (rap_unit){first, end - first});
    return (rap_unit){gap.first, rap_min(gap.count, most)};
}

/* Under `auto`, shards on different devices would choose differently, and their units could never
 * be joined. So a shard takes the precision of the saved units, or else of the shards at work. */
static bool agree_on_precision(rap_worker *w, const rap_errand *errand, size_t most,
                               rap_error *error)
{
    rap_cell *cell = errand->cell;
    const int own = (int)w->attack->loop.engine.precision;
    rap_pool pool = {0};
    rap_unit *units = NULL;
    size_t count = 0;
    /* In this order, since a shard gives up its claim only once its unit is saved. */
    rap_parts_begin_choice(errand->parts);
    const int claimed = rap_parts_claimed(errand->parts);
    const bool ok = rap_cell_units(cell, errand->parts, &pool, &units, &count, error);
    const int chosen = cell->config.precision ? cell->config.precision : (claimed ? claimed : own);
    rap_parts_claim(errand->parts, chosen);
    rap_pool_free(&pool);
    if (!ok || chosen == own)
        return ok;
    cell->config.precision = chosen;
    drop_attack(w);
    return rap_worker_prepare(w, cell, most, error) ||
           rap_fail_in(error, "another shard began this cell in %s", rap_precision_names[chosen]);
}

static bool attack_gaps(rap_worker *w, const rap_errand *errand, const rap_unit *units,
                        size_t count, rap_error *error)
{
    rap_cell *cell = errand->cell;
    const size_t left = rap_units_missing(units, count, errand->range),
                 all = cell->subjects->dataset.count;
    if (!w->many_cells && left < all)
        rap_notice(w->monitor, "resuming: %zu of %zu images are done", all - left, all);
    if (!left)
        return rap_worker_flush(w, error);
    if (!rap_worker_prepare(w, cell, w->many_cells ? all : left, error))
        return false;
    if (!errand->parts->whole && !agree_on_precision(w, errand, all, error))
        return false;
    const size_t size = unit_size(w);
    rap_unit unit = next_unit(&units, &count, errand, errand->range.first, size);
    for (size_t done = 0; unit.count;) {
        const rap_unit next = next_unit(&units, &count, errand, unit.first + unit.count, size);
        chores c = {w, cell->subjects, next, false, {0}};
        if (!next.count) {
            c.subjects = errand->next_subjects;
            c.next = (rap_unit){errand->next.first, rap_min(errand->next.count, size)};
        }
        if (!attack_unit(w, errand, unit, &c, done, left, error))
            return false;
        done += unit.count;
        unit = next;
    }
    if (!errand->parts->whole) {
        w->unsaved.parts.locked = true;
        errand->parts->locked = false;
    }
    return true;
}

bool rap_worker_attack(rap_worker *w, const rap_errand *errand, rap_error *error)
{
    rap_pool pool = {0};
    rap_unit *units = NULL;
    size_t count = 0;
    const bool ok = rap_cell_units(errand->cell, errand->parts, &pool, &units, &count, error) &&
                    attack_gaps(w, errand, units, count, error);
    rap_pool_free(&pool);
    rap_error ignored;
    if (!ok)
        rap_worker_flush(w, &ignored);
    return ok;
}

void rap_worker_close(rap_worker *w)
{
    drop_attack(w);
    rap_ensemble_close(&w->surrogates);
    w->surrogate = NULL;
    empty(&w->unsaved);
    empty(&w->ahead);
}
