#include "host/sweep/shard.h"

#include <stdio.h>

typedef struct {
    rap_sweep_cell *cell;
    rap_unit range;
    bool own; /* this member's, and not only its shard's */
    bool done;
    double pending; /* gradients, when the run began */
} block;

typedef struct {
    rap_sweep *sweep;
    block *blocks;
    size_t count;
    const rap_monitor *outer;
    char task[64];
    double before, done, total; /* gradients; `before` is without the block in flight */
} shard_run;

/* What an H100 holds at once. It cannot follow from the device, which may differ between shards. */
static size_t block_size(const rap_cell *cell, size_t most)
{
    const size_t pixels = rap_dataset_image_bytes(&cell->subjects->dataset) / 3;
    const size_t size = pixels > (size_t)235 * 235 ? 100 : (pixels > (size_t)148 * 148 ? 200 : 500);
    return rap_config_whole_groups(&cell->config, rap_min(size, most));
}

static size_t count_blocks(const rap_sweep *sweep, size_t most)
{
    size_t count = 0;
    for (const rap_sweep_cell *c = sweep->cells; c < sweep->cells + sweep->count; c++)
        count += (c->cell.subjects->dataset.count - 1) / block_size(&c->cell, most) + 1;
    return count;
}

size_t rap_sweep_blocks(const rap_sweep *sweep)
{
    return count_blocks(sweep, SIZE_MAX);
}

/* Gives the cost to whoever has least so far. */
static size_t deal(double *loads, size_t count, double cost)
{
    size_t least = 0;
    for (size_t i = 1; i < count; i++)
        least = loads[i] < loads[least] ? i : least;
    loads[least] += cost;
    return least;
}

static bool take_blocks(shard_run *r, rap_share shard, rap_share member, rap_error *error)
{
    rap_sweep *sweep = r->sweep;
    size_t images = 0;
    for (size_t i = 0; i < sweep->count; i++)
        images += sweep->cells[i].cell.subjects->dataset.count;
    const size_t most = (images - 1) / shard.count + 1;
    double *loads = rap_pool_alloc(&sweep->pool, shard.count + member.count, sizeof *loads, error);
    r->blocks = rap_pool_alloc(&sweep->pool, count_blocks(sweep, most), sizeof *r->blocks, error);
    bool ok = loads && r->blocks;
    for (rap_sweep_cell *c = sweep->cells; ok && c < sweep->cells + sweep->count; c++) {
        const size_t count = c->cell.subjects->dataset.count, size = block_size(&c->cell, most);
        const double each = rap_cell_gradients(&c->cell);
        for (size_t first = 0, missing = 0; ok && first < count; first += size) {
            const rap_unit range = {first, rap_min(size, count - first)};
            const double cost = each * (double)range.count;
            if (deal(loads, shard.count, cost) != shard.index)
                continue;
            const bool own = deal(loads + shard.count, member.count, cost) == member.index;
            ok = rap_sweep_missing(c, range, &missing, error);
            r->blocks[r->count++] = (block){c, range, own, false, each * (double)missing};
            r->total += own ? each * (double)missing : 0.0;
        }
    }
    return ok;
}

/* All tasks show as one, so that the time left is the whole run's. */
static bool on_progress(void *context, const char *task, const char *unit, double done,
                        double total)
{
    shard_run *r = context;
    if (strcmp(task, "attacking") == 0)
        r->done = r->before + done;
    const bool whole = r->total > 0 && r->done < r->total;
    return !r->outer || !r->outer->progress ||
           (whole || strcmp(task, "attacking") == 0
                ? r->outer->progress(r->outer->context, r->task, "gradients", r->done,
                                     r->done > r->total ? r->done : r->total)
                : r->outer->progress(r->outer->context, task, unit, done, total));
}

static void on_notice(void *context, const char *text)
{
    rap_notice(((const shard_run *)context)->outer, "%s", text);
}

/* Joins and scores the cell if all its images are attacked, and no other process is doing so. */
static bool finish(rap_sweep *sweep, rap_sweep_cell *c, bool patient, rap_error *error)
{
    rap_worker *worker = &sweep->worker;
    rap_parts parts = {0};
    size_t missing = 0;
    rap_scoring_left left = {.lacking = 1};
    if (c->finished)
        return true;
    if (!rap_sweep_missing(c, (rap_unit){0, c->cell.subjects->dataset.count}, &missing, error) ||
        !rap_parts_name(&parts, c->cell.path, error))
        return false;
    const bool holding = worker->unsaved.subjects && worker->unsaved.record == c->cell.record;
    if (missing > (holding ? worker->unsaved.unit.count : 0))
        return true;
    if (rap_exists(c->cell.path) && !rap_cell_lacking(&c->cell, &left, error))
        return false;
    c->finished = !left.lacking && !rap_exists(parts.folder.text);
    if (c->finished)
        return true;
    rap_scoring scoring = rap_cell_scoring(&c->cell, worker->monitor);
    scoring.keep_compiled = true;
    const bool ok = rap_worker_flush(worker, error) &&
                    rap_parts_lock(&parts, RAP_WHOLE, patient, worker->monitor, error) &&
                    (!parts.locked || rap_cell_finish(&c->cell, &parts, &scoring, error));
    c->finished = ok && parts.locked;
    rap_parts_unlock(&parts);
    return ok;
}

/* Every model of every cell with work left, so that none fails after hours of attacks. */
static bool check_models(rap_sweep *sweep, rap_error *error)
{
    rap_worker *worker = &sweep->worker;
    rap_checker checker = {.monitor = worker->monitor};
    bool ok = true;
    for (rap_sweep_cell *c = sweep->cells; ok && c < sweep->cells + sweep->count; c++) {
        rap_parts parts = {0};
        rap_scoring_left left = {.lacking = 1};
        ok = rap_parts_name(&parts, c->cell.path, error) &&
             (!rap_exists(c->cell.path) || rap_cell_lacking(&c->cell, &left, error));
        c->finished = !left.lacking && !rap_exists(parts.folder.text);
        if (ok && (left.lacking || (left.unchecked && c->cell.config.label_check)))
            ok = rap_worker_open_surrogates(worker, c->cell.config.surrogate, error) &&
                 rap_cell_check(&c->cell, &worker->surrogates, &checker, error);
    }
    rap_checker_close(&checker);
    return ok;
}

static bool attack_block(shard_run *r, block *b, bool patient, rap_error *error)
{
    rap_worker *worker = &r->sweep->worker;
    rap_parts parts = {0};
    rap_errand errand = {.cell = &b->cell->cell, .parts = &parts, .range = b->range};
    size_t missing = 0;
    if (!rap_sweep_missing(b->cell, b->range, &missing, error))
        return false;
    for (const block *next = b + 1; missing && !errand.next_subjects && next < r->blocks + r->count;
         next++)
        if (next->own && next->pending > 0) {
            errand.next_subjects = next->cell->cell.subjects;
            errand.next = next->range;
        }
    const bool ok = !missing || ((!patient || rap_worker_flush(worker, error)) &&
                                 rap_parts_name(&parts, errand.cell->path, error) &&
                                 rap_parts_lock(&parts, b->range, patient, worker->monitor, error));
    b->done = !missing || parts.locked;
    const bool attacked = ok && (!parts.locked || rap_exists(errand.cell->path) ||
                                 rap_worker_attack(worker, &errand, error));
    rap_parts_unlock(&parts);
    r->total += b->own ? 0.0 : r->done - r->before;
    r->done = r->before = b->own && b->done ? r->before + b->pending : r->done;
    return attacked;
}

static bool run_blocks(shard_run *r, rap_error *error)
{
    enum { OWN, OTHERS, LOCKED };
    rap_sweep_cell *earlier = NULL;
    bool ok = true;
    for (int pass = OWN; pass <= LOCKED; pass++)
        for (block *b = r->blocks; ok && b < r->blocks + r->count; b++) {
            if (b->done || (pass == OWN && !b->own))
                continue;
            ok = attack_block(r, b, pass == LOCKED, error) &&
                 (!earlier || earlier == b->cell || finish(r->sweep, earlier, false, error)) &&
                 finish(r->sweep, b->cell, false, error);
            earlier = b->cell;
        }
    ok = ok && rap_worker_flush(&r->sweep->worker, error);
    for (size_t i = 0; ok && i < r->count; i++)
        if (i == 0 || r->blocks[i].cell != r->blocks[i - 1].cell)
            ok = finish(r->sweep, r->blocks[i].cell, true, error);
    return ok;
}

bool rap_sweep_run(rap_sweep *sweep, rap_share shard, rap_share member, const char *device,
                   rap_error *error)
{
    shard_run r = {.sweep = sweep, .outer = sweep->worker.monitor, .task = "sweeping"};
    const rap_monitor monitor = {.progress = on_progress, .notice = on_notice, .context = &r};
    if (member.count > 1)
        snprintf(r.task, sizeof r.task, "sweeping, on 1 of %zu GPUs", member.count);
    for (size_t i = 0; i < sweep->count; i++)
        sweep->cells[i].cell.config.device = device;
    sweep->worker.monitor = &monitor;
    const bool ok = check_models(sweep, error) && take_blocks(&r, shard, member, error) &&
                    run_blocks(&r, error);
    rap_error ignored;
    rap_worker_flush(&sweep->worker, &ignored);
    sweep->worker.monitor = r.outer;
    return ok;
}
