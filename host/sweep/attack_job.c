/* rap attack: checks everything that can be checked, attacks what is not done yet, and scores. */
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
    return !rap_is_folder(job->output) ||
           rap_fail(error, RAP_INPUT, "%s is a folder; -o names the result file", job->output);
}

static bool attack_all(rap_cell *cell, rap_parts *parts, rap_worker *worker, rap_error *error)
{
    rap_cell_warn(cell, worker->monitor);
    const rap_errand errand = {
        .cell = cell, .parts = parts, .range = {0, cell->subjects->dataset.count}};
    return rap_worker_attack(worker, &errand, error) && rap_worker_flush(worker, error);
}

static bool produce_result(rap_cell *cell, rap_worker *worker, rap_error *error)
{
    rap_parts parts = {0};
    /* The lock comes first, or another process could finish the result in between. A finished
     * result needs no lock, and its folder may well be read-only. */
    bool ok =
        rap_parts_name(&parts, cell->path, error) &&
        rap_parts_lock(&parts, RAP_WHOLE, false, worker->monitor, error) &&
        (parts.locked || rap_fail(error, RAP_INPUT, "another process is writing %s", cell->path));
    if (!rap_exists(cell->path))
        ok = ok && attack_all(cell, &parts, worker, error) &&
             rap_cell_finish(cell, &parts, &(rap_panel){0}, worker->monitor, error);
    else if (ok)
        ok = rap_cell_finish(cell, &parts, &(rap_panel){0}, worker->monitor, error);
    else
        ok = rap_stored_match(cell->path, cell->path, cell->record, &cell->config.precision, error);
    rap_parts_unlock(&parts);
    return ok;
}

char *rap_job_attack(const rap_job *job, rap_error *error)
{
    rap_subjects subjects = {0};
    rap_cell cell = {.subjects = &subjects, .path = job->output};
    rap_worker worker = {.monitor = job->monitor};
    rap_panel panel = {0};
    const bool ok = rap_settings_check(job->settings, RAP_FOR_ATTACK, "an attack", error) &&
                    rap_config_resolve(job->settings, &cell.config, error) &&
                    check_config(&cell.config, job, error) &&
                    rap_subjects_open(&subjects, job, &cell.config, error) &&
                    rap_worker_open_surrogates(&worker, cell.config.surrogate, error) &&
                    rap_cell_describe(&cell, &worker.surrogates, &panel, job->monitor, error) &&
                    produce_result(&cell, &worker, error);
    rap_worker_close(&worker);
    rap_panel_close(&panel);
    rap_dataset_close(&subjects.dataset);
    json_decref(cell.record);
    /* Victims come one at a time, and after the attack's memory is free. */
    return rap_summary_text(
        ok ? rap_score_result(job->output, &cell.config, job->per_image, job->monitor, error)
           : NULL,
        error);
}
