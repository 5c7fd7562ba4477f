#include "host/sweep/sweep.h"

#include <libgen.h>
#include <stdlib.h>

#include "host/sweep/reference.h"

struct rap_sweep_subjects {
    rap_subjects subjects;
    const rap_config *opened;
    struct rap_sweep_subjects *next;
};

static int compare(double a, double b)
{
    return (a > b) - (a < b);
}

/* Cells that can share a compiled attack come together. */
static int by_work(const void *left, const void *right)
{
    const rap_sweep_cell *x = left, *y = right;
    const rap_config *a = &x->cell.config, *b = &y->cell.config;
    const int orders[] = {
        strcmp(a->surrogate, b->surrogate),     compare((double)a->size, (double)b->size),
        compare(a->targeted, b->targeted),      compare(a->precision, b->precision),
        strcmp(a->method_name, b->method_name), compare((double)x->position, (double)y->position)};
    size_t i = 0;
    while (i + 1 < RAP_COUNT(orders) && orders[i] == 0)
        i++;
    return orders[i];
}

static bool find_subjects(rap_sweep *sweep, rap_cell *cell, rap_error *error)
{
    struct rap_sweep_subjects *s = sweep->subjects;
    while (s && !rap_subjects_serve(&s->subjects, s->opened, &cell->config))
        s = s->next;
    const bool known = s != NULL;
    rap_config *opened = known ? NULL : rap_pool_alloc(&sweep->pool, 1, sizeof *opened, error);
    if (!known && (!opened || !(s = rap_pool_alloc(&sweep->pool, 1, sizeof *s, error))))
        return false;
    cell->subjects = &s->subjects;
    if (known)
        return true;
    *opened = cell->config;
    s->opened = opened;
    s->next = sweep->subjects;
    sweep->subjects = s;
    const rap_job job = {
        .inputs = &sweep->data, .input_count = 1, .monitor = sweep->worker.monitor};
    return rap_subjects_open(&s->subjects, &job, opened, error);
}

static bool check_sizes(const rap_sweep *sweep, const rap_dataset *dataset, rap_error *error)
{
    const rap_ensemble *surrogates = &sweep->worker.surrogates;
    for (size_t i = 0; i < surrogates->count; i++)
        if (!rap_model_accepts(surrogates->models[i], dataset->height, dataset->width, error))
            return false;
    return true;
}

/* The file is named by the key, so a cell that any earlier grid had is found again. */
static bool describe(rap_sweep *sweep, rap_cell *cell, const rap_cell *before, rap_error *error)
{
    const rap_config *config = &cell->config;
    const bool chosen = config->precision != RAP_PRECISION_AUTO;
    return find_subjects(sweep, cell, error) &&
           rap_worker_open_surrogates(&sweep->worker, config->surrogate, error) &&
           ((before && before->config.size == config->size &&
             strcmp(before->config.surrogate, config->surrogate) == 0) ||
            check_sizes(sweep, &cell->subjects->dataset, error)) &&
           rap_cell_describe(cell, &sweep->worker.surrogates, &sweep->panel, sweep->worker.monitor,
                             error) &&
           (cell->path = rap_pool_printf(
                &sweep->pool, error, "%s/cells/%.20s%s%s.h5", sweep->folder,
                json_string_value(json_object_get(cell->record, "key")), chosen ? "-" : "",
                chosen ? rap_precision_names[config->precision] : ""));
}

static json_t *index_entry(const rap_sweep_cell *c)
{
    json_t *record = c->cell.record;
    return json_pack("{ss, sO, sO, sO}", "file", strrchr(c->cell.path, '/') + 1, "grid", c->labels,
                     "settings", json_object_get(record, "settings"), "surrogates",
                     json_object_get(record, "surrogates"));
}

/* Points that resolve to the same configuration are one cell. `entries` is by position. */
static bool make_cells(rap_sweep *sweep, json_t **entries, rap_error *error)
{
    const rap_grid *grid = &sweep->grid;
    bool ok = true;
    for (size_t i = 0; ok && i < grid->count; i++) {
        sweep->cells[i] = (rap_sweep_cell){.labels = grid->points[i].labels, .position = i};
        ok = rap_config_resolve(grid->points[i].settings, &sweep->cells[i].cell.config, error);
    }
    if (ok)
        qsort(sweep->cells, grid->count, sizeof *sweep->cells, by_work);
    json_t *seen = json_object();
    bool warned = false;
    for (size_t i = 0; ok && i < grid->count; i++) {
        rap_sweep_cell *c = memmove(&sweep->cells[sweep->count], &sweep->cells[i], sizeof *c);
        ok = describe(sweep, &c->cell, sweep->count ? &c[-1].cell : NULL, error);
        const char *name = ok ? strrchr(c->cell.path, '/') : NULL;
        if (!ok || json_object_get(seen, name)) {
            json_decref(c->cell.record);
            continue;
        }
        sweep->count++;
        warned = warned || rap_cell_warn(&c->cell, sweep->worker.monitor);
        ok = rap_json_made(entries[c->position] = index_entry(c), error) &&
             (json_object_set(seen, name, json_true()) == 0 || rap_json_made(NULL, error));
    }
    json_decref(seen);
    return ok;
}

static json_t *read_reference(const rap_grid *grid, const char *file, rap_error *error)
{
    rap_path folder, path;
    if (!grid->reference)
        return json_array();
    const bool beside = grid->reference[0] != '/';
    return rap_path_format(&folder, error, "%s", file) &&
                   rap_path_format(&path, error, "%s%s%s", beside ? dirname(folder.text) : "",
                                   beside ? "/" : "", grid->reference)
               ? rap_reference_read(path.text, grid->table, error)
               : NULL;
}

static bool make_index(rap_sweep *sweep, json_t *const *entries, json_t *reference,
                       rap_error *error)
{
    json_t *cells = json_array(), *victims = json_array(), *axes = json_array(), *value = NULL;
    const char *key = NULL;
    int failed = 0;
    for (size_t i = 0; i < sweep->grid.count; i++)
        failed |= entries[i] && json_array_append(cells, entries[i]);
    for (size_t i = 0; i < sweep->panel.count; i++)
        failed |= json_array_append_new(victims, json_string(sweep->panel.seats[i].name));
    json_object_foreach (sweep->grid.axes, key, value)
        failed |= json_array_append_new(axes, json_string(key));
    sweep->index = json_pack("{si, ss?, so, so, sO, so}", "format_version", RAP_FORMAT_VERSION,
                             "title", sweep->grid.title, "axes", axes, "victims", victims,
                             "reference", reference, "cells", cells);
    return rap_json_made(failed ? NULL : sweep->index, error);
}

bool rap_sweep_open(rap_sweep *sweep, const char *file, const char *data, const char *folder,
                    const rap_settings *overrides, const rap_monitor *monitor, rap_error *error)
{
    *sweep = (rap_sweep){.folder = folder, .worker = {.monitor = monitor, .many_cells = true}};
    if (!rap_grid_read(&sweep->grid, file, overrides, error))
        return false;
    if (!(sweep->data = data ? data : sweep->grid.data))
        return rap_fail(error, RAP_INPUT, "name the data set with --data, or as data in %s", file);
    if (rap_exists(folder) && !rap_is_folder(folder))
        return rap_fail(error, RAP_INPUT, "%s is a file; -o names the sweep's folder", folder);
    const size_t count = sweep->grid.count;
    json_t *reference = read_reference(&sweep->grid, file, error);
    json_t **entries = (json_t **)rap_pool_alloc(&sweep->pool, count, sizeof(json_t *), error);
    const bool ok =
        reference && entries &&
        (sweep->cells = rap_pool_alloc(&sweep->pool, count, sizeof *sweep->cells, error)) &&
        make_cells(sweep, entries, error) && make_index(sweep, entries, reference, error);
    for (size_t i = 0; entries && i < count; i++)
        json_decref(entries[i]);
    json_decref(reference);
    return ok;
}

bool rap_sweep_publish(const rap_sweep *sweep, rap_error *error)
{
    rap_path path;
    if (!rap_make_parents(sweep->cells[0].cell.path, error) ||
        !rap_path_format(&path, error, "%s/" RAP_SWEEP_INDEX, sweep->folder))
        return false;
    rap_error cause = {0};
    json_t *stored = rap_json_read(path.text, RAP_LARGEST_INDEX, &cause);
    if (cause.status == RAP_SYSTEM) {
        *error = cause;
        return false;
    }
    const bool same = json_equal(stored, sweep->index);
    const bool foreign = rap_exists(path.text) && !json_is_array(json_object_get(stored, "cells"));
    json_decref(stored);
    if (foreign)
        return rap_fail(error, RAP_INPUT, "%s is not a sweep's index; it is kept", path.text);
    char *text = same ? NULL : rap_json_text(sweep->index, JSON_INDENT(1), error);
    const bool ok = same || (text && rap_file_replace(path.text, text, strlen(text), error));
    free(text);
    return ok;
}

bool rap_sweep_missing(const rap_sweep_cell *cell, rap_unit range, size_t *count, rap_error *error)
{
    rap_parts parts = {0};
    rap_pool pool = {0};
    rap_unit *units = NULL;
    size_t listed = 0;
    const bool ok = rap_parts_name(&parts, cell->cell.path, error) &&
                    rap_parts_list(&parts, &pool, &units, &listed, error);
    /* In this order, since units are removed only once the result exists. */
    *count = !ok || rap_exists(cell->cell.path) ? 0 : rap_units_missing(units, listed, range);
    rap_pool_free(&pool);
    return ok;
}

void rap_sweep_close(rap_sweep *sweep)
{
    rap_worker_close(&sweep->worker);
    rap_panel_close(&sweep->panel);
    for (size_t i = 0; i < sweep->count; i++)
        json_decref(sweep->cells[i].cell.record);
    for (struct rap_sweep_subjects *s = sweep->subjects; s; s = s->next)
        rap_dataset_close(&s->subjects.dataset);
    json_decref(sweep->index);
    rap_grid_close(&sweep->grid);
    rap_pool_free(&sweep->pool);
}
