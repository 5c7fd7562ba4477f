#include "host/sweep/cell.h"

#include "host/attack/loop.h"

bool rap_cell_describe(rap_cell *cell, const rap_ensemble *surrogates, rap_error *error)
{
    const rap_dataset *dataset = &cell->subjects->dataset;
    const int classes = surrogates->models[0]->classes;
    const double *shares = NULL;
    rap_generator_hashes generator;
    if (!rap_config_shares(&cell->config, surrogates->count, &shares, error) ||
        !rap_victims_have_classes(cell->victims, classes, "the surrogate", error) ||
        !rap_subjects_check(cell->subjects, &cell->config, classes, error) ||
        !rap_loop_check(&cell->config, surrogates->models, surrogates->count, dataset->height,
                        dataset->width, &generator, error))
        return false;
    cell->record = rap_record_new(&cell->config, surrogates, &generator, dataset,
                                  &cell->subjects->digests, error);
    return cell->record != NULL;
}

/* The check takes images from the whole data set, whatever the limit. Without labels, it compares
 * the other models with the surrogate. */
bool rap_cell_check(rap_cell *cell, const rap_ensemble *surrogates, rap_checker *checker,
                    rap_error *error)
{
    const rap_config *config = &cell->config;
    rap_dataset *dataset = &cell->subjects->dataset;
    rap_clean_images clean = {.dataset = dataset,
                              .enabled = config->label_check,
                              .labels =
                                  dataset->label_file ? dataset->label_file : "the surrogate"};
    if (config->label_check && dataset->label_file)
        clean.count = dataset->total;
    else if (config->label_check && surrogates->count + cell->victims.count > 1 &&
             !rap_subjects_label_sample(cell->subjects, config, surrogates, &clean.count,
                                        checker->monitor, error))
        return false;
    if (!rap_check_surrogates(checker, &clean, surrogates, cell->record, error))
        return false;
    for (size_t i = 0; i < cell->victims.count; i++)
        if (!rap_check_victim(checker, &clean, cell->victims.items[i], config->device, error))
            return false;
    return true;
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

rap_scoring rap_cell_scoring(const rap_cell *cell, const rap_monitor *monitor)
{
    return (rap_scoring){.victims = cell->victims,
                         .device = cell->config.device,
                         .label_check = cell->config.label_check,
                         .monitor = monitor};
}

/* If a victim fails, or the user interrupts it, the images and the other scores are kept. */
static bool score_and_commit(const rap_parts *parts, const rap_scoring *scoring, rap_error *error)
{
    rap_result result = {0};
    rap_scored scored = {0};
    rap_error cause = {0};
    bool intact = true, whole = true;
    if (scoring->victims.count)
        intact = rap_result_open(&result, parts->temporary.text, true, error);
    if (scoring->victims.count && intact) {
        const rap_image_source source = rap_result_source(&result);
        whole = rap_score_victims(scoring, &source, &result, &scored, &cause);
        intact = rap_scores_store(&result, scoring, &scored, error);
    }
    rap_pool_free(&scored.pool);
    if (!rap_result_close(&result, intact, error) ||
        !rap_file_commit(parts->temporary.text, parts->result.text, error))
        return false;
    if (!whole)
        *error = cause;
    return whole;
}

bool rap_cell_lacking(rap_cell *cell, rap_scoring_left *left, rap_error *error)
{
    rap_result result;
    const bool ok =
        rap_result_open(&result, cell->path, false, error) &&
        rap_record_match(result.config, cell->record, &cell->config.precision, cell->path, error) &&
        rap_scores_lacking(&result, cell->victims, left, error);
    return rap_result_close(&result, ok, error);
}

bool rap_cell_finish(rap_cell *cell, const rap_parts *parts, const rap_scoring *scoring,
                     rap_error *error)
{
    rap_scoring_left left = {.lacking = 1};
    bool ok = false;
    if (rap_exists(cell->path))
        ok = rap_cell_lacking(cell, &left, error) &&
             (!left.lacking || rap_parts_copy_result(parts, error));
    else
        ok = rap_units_join(parts, cell->subjects->dataset.count, cell->record, scoring->monitor,
                            error);
    if (!ok || (left.lacking && !score_and_commit(parts, scoring, error)))
        return false;
    rap_parts_remove_units(parts);
    return true;
}
