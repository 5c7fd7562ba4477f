#include "host/sweep/units.h"

#include <stdlib.h>
#include <unistd.h>

#include "host/sweep/record.h"

bool rap_unit_save(const rap_parts *parts, size_t first, const rap_images *clean,
                   const uint8_t *adversarial, json_t *record, rap_error *error)
{
    rap_result unit;
    rap_path path;
    const bool ok = rap_result_create(&unit, parts->temporary.text, clean, record, error) &&
                    rap_result_write(&unit, RAP_ADVERSARIAL, 0, clean->count, adversarial, error) &&
                    rap_result_write(&unit, RAP_CLEAN, 0, clean->count, clean->pixels, error);
    return rap_result_close(&unit, ok, error) &&
           rap_parts_unit_path(parts, (rap_unit){first, clean->count}, &path, error) &&
           rap_file_commit(parts->temporary.text, path.text, error);
}

bool rap_stored_match(const char *file, const char *name, json_t *record, int *precision,
                      rap_error *error)
{
    rap_result stored;
    const bool ok = rap_result_open(&stored, file, false, error) &&
                    rap_record_match(stored.config, record, precision, name, error);
    return rap_result_close(&stored, ok, error);
}

typedef struct {
    const rap_parts *parts;
    rap_pool pool;
    rap_unit *units;
    size_t unit_count, total;
    json_t *wanted;
    int precision;
    /* Gathered from the units. */
    rap_images images;
    const char **ids;
    int32_t *labels, *targets;
    json_t *record;
    rap_result whole;
    const rap_monitor *monitor;
} joiner;

static bool gather(joiner *j, const rap_result *unit, size_t first, rap_error *error)
{
    if (!rap_record_match(unit->config, j->wanted, &j->precision, unit->path, error))
        return false;
    if (!j->record) {
        j->record = json_incref(unit->config);
        j->images = (rap_images){j->total,
                                 unit->images.height,
                                 unit->images.width,
                                 NULL,
                                 j->ids,
                                 j->labels,
                                 unit->images.targets ? j->targets : NULL};
    }
    for (size_t i = 0; i < unit->images.count; i++) {
        if (!(j->ids[first + i] = rap_pool_printf(&j->pool, error, "%s", unit->images.ids[i])))
            return false;
        j->labels[first + i] = unit->images.labels[i];
        j->targets[first + i] = unit->images.targets ? unit->images.targets[i] : -1;
    }
    return rap_record_merge(j->record, unit->config, error);
}

static bool copy_pixels(joiner *j, const rap_result *unit, size_t first, rap_error *error)
{
    const size_t count = unit->images.count;
    uint8_t *pixels = rap_alloc(count, (size_t)j->images.height * j->images.width * 3, error);
    bool ok = pixels != NULL;
    for (int v = RAP_ADVERSARIAL; v <= RAP_CLEAN; v++)
        ok = ok && rap_result_read(unit, (rap_version)v, 0, count, pixels, error) &&
             rap_result_write(&j->whole, (rap_version)v, first, count, pixels, error);
    free(pixels);
    return ok && rap_progress(j->monitor, "writing", "images", (double)(first + count),
                              (double)j->total, error);
}

static bool visit_units(joiner *j, bool (*visit)(joiner *, const rap_result *, size_t, rap_error *),
                        rap_error *error)
{
    size_t covered = 0;
    for (const rap_unit *u = j->units; u < j->units + j->unit_count; covered += u++->count) {
        rap_path path;
        rap_result unit = {0};
        const bool ok = rap_parts_unit_path(j->parts, *u, &path, error) &&
                        rap_result_open(&unit, path.text, false, error) &&
                        ((u->first == covered && u->count == unit.images.count &&
                          u->count <= j->total - covered &&
                          (!j->record || (unit.images.height == j->images.height &&
                                          unit.images.width == j->images.width))) ||
                         rap_fail(error, RAP_INPUT,
                                  "%s does not fit with the other units; delete it", path.text)) &&
                        visit(j, &unit, covered, error);
        if (!rap_result_close(&unit, ok, error))
            return false;
    }
    return covered == j->total ||
           rap_fail(error, RAP_SYSTEM, "%s has lost a unit; run the command again",
                    j->parts->folder.text);
}

bool rap_units_join(const rap_parts *parts, size_t total, json_t *record,
                    const rap_monitor *monitor, rap_error *error)
{
    joiner j = {.parts = parts, .total = total, .wanted = record, .monitor = monitor};
    bool ok = rap_parts_list(parts, &j.pool, &j.units, &j.unit_count, error) &&
              (j.ids = (const char **)rap_pool_alloc(&j.pool, total, sizeof *j.ids, error)) &&
              (j.labels = rap_pool_alloc(&j.pool, total, sizeof *j.labels, error)) &&
              (j.targets = rap_pool_alloc(&j.pool, total, sizeof *j.targets, error)) &&
              visit_units(&j, gather, error) &&
              rap_result_create(&j.whole, parts->temporary.text, &j.images, j.record, error) &&
              visit_units(&j, copy_pixels, error);
    ok = rap_result_close(&j.whole, ok, error) &&
         rap_file_commit(parts->temporary.text, parts->result.text, error);
    json_decref(j.record);
    rap_pool_free(&j.pool);
    return ok;
}

void rap_units_remove(const rap_parts *parts)
{
    rap_pool pool = {0};
    rap_unit *units = NULL;
    size_t count = 0;
    rap_path path;
    rap_error ignored;
    if (rap_parts_list(parts, &pool, &units, &count, &ignored))
        for (size_t i = 0; i < count; i++)
            if (rap_parts_unit_path(parts, units[i], &path, &ignored))
                unlink(path.text);
    rap_pool_free(&pool);
}
