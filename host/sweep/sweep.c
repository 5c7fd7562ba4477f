#include "host/sweep/sweep.h"

#include <libgen.h>
#include <stdlib.h>

#include "host/base/text.h"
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
    const int classes = sweep->worker.surrogates.models[0]->classes;
    while (s && !rap_subjects_serve(&s->subjects, s->opened, &cell->config, classes))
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
    return rap_subjects_open(&s->subjects, &job, opened, classes, error);
}

static bool check_sizes(const rap_sweep *sweep, const rap_dataset *dataset, rap_error *error)
{
    const rap_ensemble *surrogates = &sweep->worker.surrogates;
    for (size_t i = 0; i < surrogates->count; i++)
        if (!rap_model_accepts(surrogates->models[i], dataset->height, dataset->width, error))
            return false;
    return true;
}

/* A protocol may mean other weights by a victim's name, so cells can differ in their victims. */
static bool find_victims(rap_sweep *sweep, rap_cell *cell, const rap_cell *before, rap_error *error)
{
    const rap_dataset *dataset = &cell->subjects->dataset;
    const char *names = cell->config.victims;
    if (before && names && before->config.victims && strcmp(before->config.victims, names) == 0) {
        cell->victims = before->victims;
        if (before->config.size == cell->config.size)
            return true;
    } else if (!rap_victims_open(&sweep->victims, names, &cell->victims, sweep->worker.monitor,
                                 error)) {
        return false;
    }
    return rap_victims_accept(cell->victims, dataset->height, dataset->width, error);
}

static const char *path_for(rap_sweep *sweep, const rap_cell *cell, const char *key,
                            rap_error *error)
{
    const int precision = cell->config.precision;
    return rap_pool_printf(&sweep->pool, error, "%s/cells/%.20s%s%s.h5", sweep->folder, key,
                           precision ? "-" : "", precision ? rap_precision_names[precision] : "");
}

/* The file is named by the key, so a cell that any earlier grid had is found again. Work that
 * format 1 began under its own key keeps that name. */
static bool name_file(rap_sweep *sweep, rap_cell *cell, rap_error *error)
{
    rap_digest earlier;
    rap_parts parts = {0};
    if (!rap_record_format_1_key(cell->record, &earlier, error))
        return false;
    if (*earlier.hex) {
        cell->path = path_for(sweep, cell, earlier.hex, error);
        if (!cell->path || !rap_parts_name(&parts, cell->path, error))
            return false;
        /* In this order, since the folder is removed only once the result exists. */
        if (rap_exists(parts.folder.text) || rap_exists(cell->path))
            return true;
    }
    cell->path =
        path_for(sweep, cell, json_string_value(json_object_get(cell->record, "key")), error);
    return cell->path != NULL;
}

static bool describe(rap_sweep *sweep, rap_cell *cell, const rap_cell *before, rap_error *error)
{
    const rap_config *config = &cell->config;
    if (!rap_worker_open_surrogates(&sweep->worker, config->surrogate, error) ||
        !find_subjects(sweep, cell, error))
        return false;
    const bool sizes_checked = before && before->config.size == config->size &&
                               strcmp(before->config.surrogate, config->surrogate) == 0;
    return (sizes_checked || check_sizes(sweep, &cell->subjects->dataset, error)) &&
           find_victims(sweep, cell, before, error) &&
           rap_cell_describe(cell, &sweep->worker.surrogates, error) &&
           name_file(sweep, cell, error);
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

static bool every_cell_has(const rap_sweep *sweep, size_t position)
{
    const rap_cached_victim *victim = sweep->cells[0].cell.victims.items[position];
    for (const rap_sweep_cell *c = sweep->cells; c < sweep->cells + sweep->count; c++)
        if (position >= c->cell.victims.count || c->cell.victims.items[position] != victim)
            return false;
    return true;
}

static bool make_index(rap_sweep *sweep, const char *file, json_t *const *entries,
                       json_t *reference, rap_error *error)
{
    json_t *cells = json_array(), *victims = json_array(), *identities = json_array();
    json_t *axes = json_array(), *value = NULL;
    const rap_victim_list first = sweep->cells[0].cell.victims;
    const char *key = NULL, *slash = strrchr(file, '/'), *name = slash ? slash + 1 : file;
    int failed = 0;
    for (size_t i = 0; i < sweep->grid.count; i++)
        failed |= entries[i] && json_array_append(cells, entries[i]);
    for (size_t i = 0; i < first.count; i++) {
        if (!every_cell_has(sweep, i))
            continue;
        failed |= json_array_append_new(victims, json_string(first.items[i]->name));
        failed |= json_array_append_new(identities, json_string(first.items[i]->identity.hex));
    }
    json_object_foreach (sweep->grid.axes, key, value)
        failed |= json_array_append_new(axes, json_string(key));
    sweep->index = json_pack(
        "{si, ss?, ss?, so, so, so, sO, so}", "format_version", RAP_FORMAT_VERSION, "file",
        rap_is_utf8(name) ? name : NULL, "title", sweep->grid.title, "axes", axes, "victims",
        victims, "victim_identities", identities, "reference", reference, "cells", cells);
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
    if (!rap_exists(sweep->data))
        return rap_fail_errno(error, sweep->data); /* before any download */
    const size_t count = sweep->grid.count;
    json_t *reference = read_reference(&sweep->grid, file, error);
    json_t **entries = (json_t **)rap_pool_alloc(&sweep->pool, count, sizeof(json_t *), error);
    const bool ok =
        reference && entries &&
        (sweep->cells = rap_pool_alloc(&sweep->pool, count, sizeof *sweep->cells, error)) &&
        make_cells(sweep, entries, error) && make_index(sweep, file, entries, reference, error);
    for (size_t i = 0; entries && i < count; i++)
        json_decref(entries[i]);
    json_decref(reference);
    return ok;
}

bool rap_sweep_publish(const rap_sweep *sweep, rap_error *error)
{
    return rap_make_parents(sweep->cells[0].cell.path, error) &&
           rap_index_publish(sweep->folder, sweep->index, sweep->worker.monitor, error);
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
    rap_victims_close(&sweep->victims);
    for (size_t i = 0; i < sweep->count; i++)
        json_decref(sweep->cells[i].cell.record);
    for (struct rap_sweep_subjects *s = sweep->subjects; s; s = s->next)
        rap_dataset_close(&s->subjects.dataset);
    json_decref(sweep->index);
    rap_grid_close(&sweep->grid);
    rap_pool_free(&sweep->pool);
}
