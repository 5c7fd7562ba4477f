/* rap attack: checks everything that can be checked, attacks what is not done yet, and scores. */
#include <stdlib.h>

#include "host/attack/attack.h"
#include "host/graph/device.h"
#include "host/sweep/job.h"
#include "host/sweep/score.h"
#include "host/sweep/subjects.h"
#include "host/sweep/units.h"

typedef struct {
    const rap_job *job;
    rap_config config;
    rap_subjects subjects;
    rap_ensemble surrogates;
    json_t *record;
    rap_parts parts;
    rap_pool pool;
    rap_unit *units; /* that were finished before this run */
    size_t unit_count;
    rap_attack *attack;
} run;

/* Opens each victim once, so that a bad name is found now rather than after the attack. */
static bool check_victims(run *r, rap_error *error)
{
    const char *names[RAP_MOST_MODELS];
    size_t count = 0;
    const rap_model *surrogate = r->surrogates.models[0];
    bool ok =
        rap_model_is_classifier(surrogate, error) &&
        (!r->config.victims || rap_model_names(&r->pool, r->config.victims, names, &count, error));
    for (size_t i = 0; ok && i < count; i++) {
        const rap_dataset *dataset = &r->subjects.dataset;
        rap_victim victim;
        ok = rap_victim_open(&victim, names[i], dataset->height, dataset->width, r->job->monitor,
                             error) &&
             (victim.model->classes == surrogate->classes ||
              rap_fail(error, RAP_INPUT, "the victim %s has %d classes but the surrogate has %d",
                       names[i], victim.model->classes, surrogate->classes));
        rap_victim_close(&victim);
    }
    return ok;
}

static bool compile(run *r, size_t images_left, rap_error *error)
{
    const rap_subjects *s = &r->subjects;
    const rap_dataset *dataset = &s->dataset;
    rap_images partners;
    uint8_t *pixels = rap_alloc(s->partner_count, rap_dataset_image_bytes(dataset), error);
    if (pixels &&
        rap_entries_as_images(&r->pool, dataset, s->partners, s->partner_count, false, &partners,
                              error) &&
        rap_dataset_read(dataset, s->partners, s->partner_count, pixels, error)) {
        partners.pixels = pixels;
        r->config.limit = (long)images_left;
        r->attack = rap_attack_create(rap_device_open(r->config.device, error), &r->config,
                                      r->surrogates.models, r->surrogates.count, dataset->height,
                                      dataset->width, &partners, error);
    }
    free(pixels);
    rap_ensemble_close(&r->surrogates);
    return r->attack && rap_record_engine(r->record, &r->attack->loop.engine, error);
}

static bool attack_unit(run *r, rap_unit unit, size_t done, size_t total, rap_error *error)
{
    const rap_dataset *dataset = &r->subjects.dataset;
    const rap_entry *entries = dataset->entries + unit.first;
    const size_t size = unit.count * rap_dataset_image_bytes(dataset);
    rap_pool pool = {0};
    rap_images clean;
    uint8_t *pixels = rap_pool_alloc(&pool, 2, size, error);
    bool ok = pixels && rap_dataset_read(dataset, entries, unit.count, pixels, error) &&
              rap_entries_as_images(&pool, dataset, entries, unit.count, r->config.targeted, &clean,
                                    error);
    clean.pixels = pixels;
    ok = ok &&
         rap_attack_run_part(r->attack, &clean, done, total, pixels + size, r->job->monitor,
                             error) &&
         rap_unit_save(&r->parts, unit.first, &clean, pixels + size, r->record, error);
    rap_pool_free(&pool);
    return ok;
}

/* A unit is one pass of the device, or several if that is so little work that saving would show. */
static size_t unit_size(const run *r)
{
    const double least_pixel_gradients = 2e7;
    const rap_dataset *dataset = &r->subjects.dataset;
    const double each =
        (double)dataset->height * dataset->width * (double)rap_attack_gradients(r->attack);
    const size_t capacity = rap_engine_capacity(&r->attack->loop.engine);
    const size_t size = rap_round_up((size_t)(least_pixel_gradients / each) + 1, capacity);
    return r->config.batch ? rap_min(size, r->config.batch) : size;
}

static bool attack_gaps(run *r, size_t images_left, rap_error *error)
{
    const size_t total = r->subjects.dataset.count, size = unit_size(r);
    for (size_t next = 0, done = 0, u = 0; next < total;) {
        const size_t gap_end = u < r->unit_count ? rap_min(r->units[u].first, total) : total;
        if (next >= gap_end) {
            next = r->units[u].first + r->units[u].count;
            u++;
            continue;
        }
        const rap_unit unit = {next, rap_min(size, gap_end - next)};
        if (!attack_unit(r, unit, done, images_left, error))
            return false;
        next += unit.count;
        done += unit.count;
    }
    return true;
}

static bool find_units(run *r, rap_error *error)
{
    rap_path first;
    return rap_parts_open(&r->parts, r->job->output, error) &&
           rap_parts_list(&r->parts, &r->pool, &r->units, &r->unit_count, error) &&
           (!r->unit_count || (rap_parts_unit_path(&r->parts, r->units[0], &first, error) &&
                               rap_stored_match(first.text, r->parts.folder.text, r->record,
                                                &r->config.precision, error)));
}

static bool finish_units(run *r, rap_error *error)
{
    const rap_monitor *monitor = r->job->monitor;
    const size_t total = r->subjects.dataset.count;
    size_t left = total;
    for (size_t u = 0; u < r->unit_count; u++)
        left -= rap_min(left, r->units[u].count);
    if (left < total)
        rap_notice(monitor, "resuming: %zu of %zu images are done", total - left, total);
    if (rap_config_stage(&r->config, RAP_STAGE_OFFSET) &&
        !rap_config_inner_steps(&r->config, r->config.iterations - 1))
        rap_notice(monitor,
                   "RAP takes no inner step in these %ld iterations; see rap.start and rap.steps",
                   r->config.iterations);
    return (!left ||
            (rap_subjects_settle(&r->subjects, &r->config, &r->surrogates, monitor, error) &&
             compile(r, left, error) && attack_gaps(r, left, error))) &&
           rap_units_join(&r->parts, total, r->record, monitor, error);
}

static bool produce_result(run *r, rap_error *error)
{
    const char *output = r->job->output;
    if (rap_is_folder(output))
        return rap_fail(error, RAP_INPUT, "%s is a folder; -o names the result file", output);
    /* The lock comes first, or another process could finish the result in between. A finished
     * result needs no lock, and its folder may well be read-only. */
    const bool resumable = find_units(r, error);
    if (rap_exists(output)
            ? !rap_stored_match(output, output, r->record, &r->config.precision, error)
            : !resumable || !finish_units(r, error))
        return false;
    if (resumable)
        rap_units_remove(&r->parts);
    return true;
}

json_t *rap_job_attack(const rap_job *job, rap_error *error)
{
    run r = {.job = job};
    const bool ok = rap_config_resolve(job->settings, &r.config, error) &&
                    (r.config.surrogate ||
                     rap_fail(error, RAP_INPUT, "name the model to attack with --surrogate")) &&
                    rap_subjects_open(&r.subjects, job->inputs, job->input_count, &r.config,
                                      job->monitor, error) &&
                    rap_ensemble_open(&r.surrogates, r.config.surrogate, job->monitor, error) &&
                    check_victims(&r, error) &&
                    (r.record = rap_record_new(&r.config, &r.surrogates, &r.subjects.dataset,
                                               &r.subjects.digests, error)) &&
                    produce_result(&r, error);
    rap_parts_close(&r.parts);
    rap_attack_free(r.attack);
    rap_ensemble_close(&r.surrogates);
    rap_dataset_close(&r.subjects.dataset);
    json_decref(r.record);
    rap_pool_free(&r.pool);
    return ok ? rap_score_result(job->output, &r.config, job->per_image, job->monitor, error)
              : NULL;
}
