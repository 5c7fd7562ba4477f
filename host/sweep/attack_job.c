/* rap attack: checks everything that can be checked, attacks what is not done yet, and scores. */
#include "host/sweep/eval_job.h"
#include "host/sweep/summary.h"
#include "host/sweep/worker.h"

static bool check_config(const rap_config *config, const rap_job *job, rap_error *error)
{
    if (!config->surrogate)
        return rap_fail(error, RAP_INPUT, "name the model to attack with --surrogate");
    if (!job->output || job->clean)
        return rap_fail(error, RAP_INPUT, "an attack needs an output, and takes no clean images");
    if (config->snapshots && !config->stop_count)
        return rap_fail(error, RAP_INPUT, "no snapshot comes before the last of the %ld iterations",
                        config->iterations);
    if (!job->images && job->input_count && !rap_exists(job->inputs[0]))
        return rap_fail_errno(error, job->inputs[0]); /* before any download */
    return !rap_is_folder(job->output) ||
           rap_fail(error, RAP_INPUT, "%s is a folder; -o names the result file", job->output);
}

typedef struct {
    const rap_job *job;
    rap_subjects subjects;
    rap_cell cell;
    rap_worker worker;
    rap_victim_cache victims;
    rap_scoring scoring;
} attack_job;

/* The labels of class folders depend on the number of classes, so the surrogates come first. */
static bool plan(attack_job *a, rap_error *error)
{
    const rap_job *job = a->job;
    rap_cell *cell = &a->cell;
    const rap_config *config = &cell->config;
    const rap_dataset *dataset = &a->subjects.dataset;
    const rap_ensemble *surrogates = &a->worker.surrogates;
    if (!rap_settings_check(job->settings, RAP_FOR_ATTACK, "an attack", error) ||
        !rap_config_resolve(job->settings, &cell->config, error) ||
        !check_config(config, job, error) ||
        !rap_worker_open_surrogates(&a->worker, config->surrogate, error) ||
        !rap_subjects_open(&a->subjects, job, config, surrogates->models[0]->classes, error) ||
        !rap_victims_open(&a->victims, config->victims, &cell->victims, job->monitor, error))
        return false;
    a->scoring = rap_cell_scoring(cell, job->monitor);
    return rap_victims_accept(cell->victims, dataset->height, dataset->width, error) &&
           rap_cell_describe(cell, surrogates, error);
}

static bool check_models(attack_job *a, rap_error *error)
{
    rap_checker checker = {.monitor = a->job->monitor};
    const bool ok = rap_cell_check(&a->cell, &a->worker.surrogates, &checker, error);
    rap_checker_close(&checker);
    return ok;
}

static bool make_result(attack_job *a, rap_parts *parts, rap_error *error)
{
    const rap_errand errand = {
        .cell = &a->cell, .parts = parts, .range = {0, a->subjects.dataset.count}};
    if (!check_models(a, error))
        return false;
    rap_cell_warn(&a->cell, a->job->monitor);
    if (!rap_worker_attack(&a->worker, &errand, error) || !rap_worker_flush(&a->worker, error))
        return false;
    rap_worker_close(&a->worker); /* victims come one at a time, in the attack's memory */
    return rap_cell_finish(&a->cell, parts, &a->scoring, error);
}

/* A finished result needs no lock, and its folder may well be read-only. */
static bool reuse_result(attack_job *a, rap_parts *parts, rap_error *error)
{
    rap_scoring_left left;
    if (!rap_cell_lacking(&a->cell, &left, error))
        return false;
    if (parts->locked)
        rap_parts_remove_units(parts);
    rap_parts_unlock(parts);
    return !left.unchecked || !a->cell.config.label_check || check_models(a, error);
}

static bool produce_result(attack_job *a, rap_error *error)
{
    const char *path = a->cell.path;
    rap_parts parts = {0};
    /* The lock comes first, or another process could finish the result in between. */
    bool ok = rap_parts_name(&parts, path, error) &&
              rap_parts_lock(&parts, RAP_WHOLE, false, a->job->monitor, error) &&
              (parts.locked || rap_fail(error, RAP_INPUT, "another process is writing %s", path));
    ok = rap_exists(path) ? reuse_result(a, &parts, error) : ok && make_result(a, &parts, error);
    rap_parts_unlock(&parts);
    return ok;
}

static json_t *summarise(const attack_job *a, rap_error *error)
{
    rap_result result;
    json_t *summary = NULL;
    if (rap_result_open(&result, a->cell.path, false, error))
        summary =
            rap_evaluate_result(&result, &a->scoring, &a->cell.config, a->job->per_image, error);
    if (rap_result_close(&result, summary != NULL, error))
        return summary;
    json_decref(summary);
    return NULL;
}

char *rap_job_attack(const rap_job *job, rap_error *error)
{
    attack_job a = {.job = job,
                    .cell = {.subjects = &a.subjects, .path = job->output},
                    .worker = {.monitor = job->monitor}};
    const bool ok = plan(&a, error) && produce_result(&a, error);
    rap_worker_close(&a.worker);
    json_t *summary = ok ? summarise(&a, error) : NULL;
    rap_victims_close(&a.victims);
    rap_dataset_close(&a.subjects.dataset);
    json_decref(a.cell.record);
    return rap_summary_text(summary, error);
}
