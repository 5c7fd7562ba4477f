#include "host/sweep/cell.h"

#include "host/attack/loop.h"

bool rap_cell_describe(rap_cell *cell, const rap_ensemble *surrogates, rap_panel *panel,
                       const rap_monitor *monitor, rap_error *error)
{
    const rap_dataset *dataset = &cell->subjects->dataset;
    const int classes = surrogates->models[0]->classes;
    const double *shares = NULL;
    char generator[65];
    for (size_t i = 0; i < surrogates->count; i++)
        if (!rap_model_is_classifier(surrogates->models[i], error))
            return false;
    return rap_config_shares(&cell->config, surrogates->count, &shares, error) &&
           rap_panel_check(panel, cell->config.victims, dataset->height, dataset->width, classes,
                           monitor, error) &&
           rap_subjects_check(cell->subjects, &cell->config, classes, error) &&
           rap_loop_check(&cell->config, surrogates->models, surrogates->count, dataset->height,
                          dataset->width, generator, error) &&
           (cell->record = rap_record_new(&cell->config, surrogates, generator, dataset,
                                          &cell->subjects->digests, error));
}

bool rap_cell_warn(const rap_cell *cell, const rap_monitor *monitor)
{
    const rap_config *config = &cell->config;
    const bool idle = config->schedule.late_start >= config->iterations;
    if (idle)
        rap_notice(monitor, "RAP never starts: rap.start is %ld, and there are %ld iterations",
                   config->schedule.late_start, config->iterations);
    return idle;
}

bool rap_cell_units(rap_cell *cell, const rap_parts *parts, rap_pool *pool, rap_unit **units,
                    size_t *count, rap_error *error)
{
    rap_path first;
    return rap_parts_list(parts, pool, units, count, error) &&
           (!*count || (rap_parts_unit_path(parts, **units, &first, error) &&
                        rap_stored_match(first.text, parts->folder.text, cell->record,
                                         &cell->config.precision, error)));
}

/* If a victim fails, or the user interrupts it, the images and the other scores are kept. */
static bool score_and_commit(const rap_cell *cell, const rap_parts *parts, rap_panel *panel,
                             const rap_monitor *monitor, rap_error *error)
{
    rap_result result = {0};
    rap_error cause = {0};
    bool intact = true, scored = true;
    if (panel->count) {
        intact = rap_result_open(&result, parts->temporary.text, true, &cause);
        scored = intact &&
                 rap_panel_score(panel, &result, cell->config.device, &intact, monitor, &cause);
    }
    *error = cause;
    return rap_result_close(&result, intact, error) &&
           rap_file_commit(parts->temporary.text, parts->result.text, error) && scored;
}

bool rap_cell_lacking(rap_cell *cell, const rap_panel *panel, size_t *count, rap_error *error)
{
    rap_result result;
    const bool ok =
        rap_result_open(&result, cell->path, false, error) &&
        rap_record_match(result.config, cell->record, &cell->config.precision, cell->path, error) &&
        rap_panel_lacking(panel, &result, count, error);
    return rap_result_close(&result, ok, error);
}

bool rap_cell_finish(rap_cell *cell, const rap_parts *parts, rap_panel *panel,
                     const rap_monitor *monitor, rap_error *error)
{
    size_t lacking = 0;
    const bool ok =
        rap_exists(cell->path)
            ? rap_cell_lacking(cell, panel, &lacking, error) &&
                  (!lacking || (rap_parts_copy_result(parts, error) &&
                                score_and_commit(cell, parts, panel, monitor, error)))
            : rap_units_join(parts, cell->subjects->dataset.count, cell->record, monitor, error) &&
                  score_and_commit(cell, parts, panel, monitor, error);
    if (ok)
        rap_parts_remove_units(parts);
    return ok;
}
