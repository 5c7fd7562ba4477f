#include "host/sweep/units.h"

#include <stdlib.h>
#include <unistd.h>

#include "host/sweep/distortion.h"
#include "host/sweep/record.h"

bool rap_unit_save(const rap_parts *parts, size_t first, const rap_images *images,
                   const uint8_t *pixels, double seconds, json_t *record, rap_error *error)
{
    const size_t count = images->count, size = count * images->height * images->width * 3;
    rap_result unit;
    rap_path path;
    float *distortions = NULL;
    bool ok =
        rap_result_create(&unit, parts->temporary.text, images, record, error) &&
        (distortions = rap_pool_alloc(&unit.pool, count, sizeof(float[RAP_DISTORTIONS]), error)) &&
        rap_measure_distortions(images, pixels + RAP_CLEAN * size, pixels, distortions, error) &&
        rap_result_write_cost(&unit, seconds, distortions, error);
    for (rap_version v = 0; ok && v < unit.versions; v++)
        ok = rap_result_write(&unit, v, 0, count, pixels + v * size, error);
    return rap_result_close(&unit, ok, error) &&
           rap_parts_unit_path(parts, (rap_unit){first, count}, &path, error) &&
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
    float *distortions;
    double seconds;
    json_t *record;
    rap_result whole;
    const rap_monitor *monitor;
} joiner;

static bool gather(joiner *j, rap_result *unit, size_t first, rap_error *error)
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
    const size_t count = unit->images.count;
    double seconds = 0.0;
    float *distortions = rap_pool_alloc(&unit->pool, count, sizeof(float[RAP_DISTORTIONS]), error);
    if (!distortions || !rap_result_read_cost(unit, &seconds, distortions, error))
        return false;
    j->seconds += seconds;
    for (size_t m = 0; m < RAP_DISTORTIONS; m++)
        memcpy(j->distortions + m * j->total + first, distortions + m * count,
               count * sizeof(float));
    for (size_t i = 0; i < count; i++) {
        if (!(j->ids[first + i] = rap_pool_printf(&j->pool, error, "%s", unit->images.ids[i])))
            return false;
        j->labels[first + i] = unit->images.labels[i];
        j->targets[first + i] = unit->images.targets ? unit->images.targets[i] : -1;
    }
    return rap_record_merge(j->record, unit->config, error);
}

static bool copy_pixels(joiner *j, rap_result *unit, size_t first, rap_error *error)
{
    const size_t count = unit->images.count;
    uint8_t *pixels = rap_alloc(count, (size_t)j->images.height * j->images.width * 3, error);
    bool ok = pixels != NULL;
    for (rap_version v = 0; ok && v < j->whole.versions; v++)
        ok = rap_result_read(unit, v, 0, count, pixels, error) &&
             rap_result_write(&j->whole, v, first, count, pixels, error);
    free(pixels);
    return ok && rap_progress(j->monitor, "writing", "images", (double)(first + count),
                              (double)j->total, error);
}

static bool visit_units(joiner *j, bool (*visit)(joiner *, rap_result *, size_t, rap_error *),
                        rap_error *error)
{
    size_t covered = 0;
    for (const rap_unit *u = j->units; u < j->units + j->unit_count; u++) {
        if (u->first + u->count <= covered)
            continue;
        rap_path path;
        rap_result unit = {0};
        const bool ok = rap_parts_unit_path(j->parts, *u, &path, error) &&
                        rap_result_open(&unit, path.text, false, error) &&
                        ((u->first <= covered && u->count == unit.images.count &&
                          u->count <= j->total - u->first &&
                          (!j->record || (unit.images.height == j->images.height &&
                                          unit.images.width == j->images.width))) ||
                         rap_fail(error, RAP_INPUT,
                                  "%s does not fit with the other units; delete it", path.text)) &&
                        visit(j, &unit, u->first, error);
        if (!rap_result_close(&unit, ok, error))
            return false;
        covered = u->first + u->count;
    }
    return covered == j->total ||
           rap_fail(error, RAP_SYSTEM, "%s has lost a unit; run the command again",
                    j->parts->folder.text);
}

bool rap_units_join(const rap_parts *parts, size_t total, json_t *record,
                    const rap_monitor *monitor, rap_error *error)
{
    joiner j = {.parts = parts, .total = total, .wanted = record, .monitor = monitor};
    bool ok =
        rap_parts_list(parts, &j.pool, &j.units, &j.unit_count, error) &&
        (j.ids = (const char **)rap_pool_alloc(&j.pool, total, sizeof *j.ids, error)) &&
        (j.labels = rap_pool_alloc(&j.pool, total, sizeof *j.labels, error)) &&
        (j.targets = rap_pool_alloc(&j.pool, total, sizeof *j.targets, error)) &&
        (j.distortions = rap_pool_alloc(&j.pool, total, sizeof(float[RAP_DISTORTIONS]), error)) &&
        visit_units(&j, gather, error) &&
        rap_result_create(&j.whole, parts->temporary.text, &j.images, j.record, error) &&
        rap_result_write_cost(&j.whole, j.seconds, j.distortions, error) &&
        visit_units(&j, copy_pixels, error);
    ok = rap_result_close(&j.whole, ok, error);
    json_decref(j.record);
    rap_pool_free(&j.pool);
    return ok;
}

bool rap_result_amend(const rap_result *result,
                      bool (*change)(rap_result *copy, const void *context, rap_error *error),
                      const void *context, const rap_monitor *monitor, rap_error *error)
{
    rap_parts parts = {0};
    rap_result copy = {0};
    bool ok =
        rap_parts_name(&parts, result->path, error) &&
        rap_parts_lock(&parts, RAP_WHOLE, true, monitor, error) &&
        rap_parts_copy_result(&parts, error) &&
        rap_result_open(&copy, parts.temporary.text, true, error) &&
        (json_equal(copy.config, result->config) ||
         rap_fail(error, RAP_INPUT, "%s was replaced while it was being read", result->path)) &&
        change(&copy, context, error);
    ok = rap_result_close(&copy, ok, error) &&
         rap_file_commit(parts.temporary.text, parts.result.text, error);
    rap_parts_unlock(&parts);
    return ok;
}

bool rap_result_is_writable(const rap_result *result)
{
    rap_path folder;
    if (!realpath(result->path, folder.text) || access(folder.text, W_OK) != 0)
        return false;
    strrchr(folder.text, '/')[1] = '\0';
    return access(folder.text, W_OK) == 0;
}
