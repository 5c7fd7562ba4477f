#include "host/attack/loop.h"

long rap_loop_samples(const rap_loop *loop)
{
    const rap_schedule *schedule = &loop->config.schedule;
    return schedule->idle ? 0
                          : (schedule->by_member ? 1 + (long)loop->model_count : schedule->samples);
}

int rap_loop_phase(const rap_loop *loop, long sample)
{
    for (size_t i = 0; i < loop->config.stage_count; i++)
        if (loop->config.stages[i].method->phase)
            return loop->config.stages[i].method->phase(sample);
    return 0;
}

typedef struct {
    rap_loop *loop;
    const rap_block *block;
    rap_cursor cursor;
    uint32_t coin_key[2];
    double done, total; /* gradients of the whole job */
    rap_error *error;
} pass;

static pass start_pass(rap_loop *loop, const rap_block *block, rap_error *error)
{
    const double each = (double)rap_config_gradients(&loop->config, loop->config.iterations);
    pass p = {.loop = loop,
              .block = block,
              .done = each * (double)block->first,
              .total = each * (double)block->total,
              .error = error};
    rap_random_key(loop->config.seed, 0, p.coin_key);
    return p;
}

static bool run(pass *p, const rap_program *program)
{
    return !program ||
           rap_engine_run(&p->loop->engine, program, p->block->count, p->cursor, p->error);
}

static bool run_costing(pass *p, const rap_program *program, double gradients)
{
    p->done += gradients * (double)p->block->count;
    return run(p, program) &&
           rap_progress(p->block->monitor, "attacking", "gradients", p->done, p->total, p->error);
}

/* A gradient is one of the whole ensemble. */
static bool run_network(pass *p, const rap_program *program)
{
    if (!program)
        return true;
    const bool single = p->loop->config.schedule.by_member && p->cursor.sample > 0;
    const bool ok = run_costing(p, program, single ? 1.0 / (double)p->loop->model_count : 1.0);
    p->cursor.pass++;
    return ok;
}

static bool run_acts(pass *p, rap_moment moment, long most_repeats)
{
    for (const rap_act *act = p->loop->acts; act; act = act->next)
        for (int i = 0; act->moment == moment && i < act->repeats && i < most_repeats; i++) {
            p->cursor = (rap_cursor){-1, i, i, 0, i, i, i, i == 0};
            if (!run_costing(p, act->program, act->gradients))
                return false;
        }
    p->cursor = (rap_cursor){0};
    return true;
}

static bool show(pass *p, const char *name, const rap_tensor *tensor, long step)
{
    const rap_block *block = p->block;
    if (!block->monitor || !block->monitor->observe)
        return true;
    const rap_trace trace = {name,         p->cursor.iteration, p->cursor.mix, (int)step,
                             block->first, block->count,        block->buffer};
    if (!rap_engine_read(&p->loop->engine, tensor, block->count, block->buffer, p->error))
        return false;
    block->monitor->observe(block->monitor->context, &trace);
    return true;
}

static bool search(pass *p, const rap_phase *phase)
{
    bool ok = run(p, phase->start) && show(p, "point", phase->point, 0);
    for (long s = 1; ok && s <= rap_config_inner_steps(&p->loop->config, p->cursor.iteration); s++)
        ok = run_network(p, phase->inner) && show(p, "point", phase->point, s);
    return ok;
}

/* The coin changes the tensors' shapes, so it is the one draw that all images share. */
static bool toss(const pass *p)
{
    const rap_random random =
        rap_draw(p->coin_key, RAP_STREAM_COIN, p->cursor.iteration, p->cursor.copy, 0);
    return rap_uniform(random.word[0]) < p->loop->config.schedule.chance;
}

static bool take_sample(pass *p, const rap_phase *phase)
{
    const rap_schedule *schedule = &p->loop->config.schedule;
    rap_cursor *at = &p->cursor;
    const long copies = schedule->plain_first && at->sample == 0 ? 1 : schedule->copies;
    at->first = at->sample == 0 || phase->collect;
    if (!run(p, phase->sample))
        return false;
    for (long i = 0; i < schedule->mixes; i++, at->mix++) {
        if (phase->start && !search(p, phase))
            return false;
        for (at->scale = 0; at->scale < schedule->scales; at->scale++)
            for (at->turn = 0; at->turn < copies; at->turn++, at->copy++, at->first = false) {
                const bool heads = toss(p);
                if (!run_network(p, phase->tune[heads]) || !run_network(p, phase->outer[heads]))
                    return false;
            }
    }
    at->first = at->sample == 0;
    return run(p, phase->collect);
}

static bool iterate(pass *p)
{
    const rap_loop *loop = p->loop;
    for (; p->cursor.sample < rap_loop_samples(loop); p->cursor.sample++)
        if (!take_sample(p, &loop->phases[rap_loop_phase(loop, p->cursor.sample)]))
            return false;
    p->cursor = (rap_cursor){.iteration = p->cursor.iteration};
    return run(p, loop->update) && show(p, "gradient", loop->merged, 0) &&
           show(p, "iterate", loop->iterate, 0);
}

static bool take_snapshot(pass *p, size_t index)
{
    const rap_block *block = p->block;
    return !block->snapshots ||
           (run(p, p->loop->save) &&
            rap_engine_read(&p->loop->engine, p->loop->bytes, block->count,
                            block->snapshots + index * block->stride, p->error));
}

bool rap_loop_deposit(rap_loop *loop, const rap_block *block, rap_error *error)
{
    pass p = start_pass(loop, block, error);
    return run_acts(&p, RAP_FOR_GROUP, INT32_MAX);
}

bool rap_loop_run(rap_loop *loop, const rap_block *block, rap_error *error)
{
    const rap_config *config = &loop->config;
    pass p = start_pass(loop, block, error);
    if (!run_acts(&p, RAP_BEFORE, INT32_MAX))
        return false;
    for (size_t stop = 0; loop->update && p.cursor.iteration < config->iterations;
         p.cursor.iteration++)
        if (!iterate(&p) ||
            (stop < config->stop_count && config->stops[stop] == p.cursor.iteration + 1 &&
             !take_snapshot(&p, stop++)))
            return false;
    return run_acts(&p, RAP_AFTER, INT32_MAX);
}

/* It leaves out what would make the input depend on a gradient, since two correct devices would
 * then part ways. */
bool rap_loop_rehearse(rap_loop *loop, bool heads, const rap_tensor **outcome, rap_error *error)
{
    const rap_phase *phase = loop->phases;
    const rap_block block = {.count = 1, .total = 1};
    pass p = start_pass(loop, &block, error);
    if (!loop->update) {
        *outcome = heads ? NULL : loop->iterate;
        return heads || run_acts(&p, RAP_AFTER, 1);
    }
    *outcome = phase->outer[heads] ? loop->gradient : NULL;
    if (!*outcome)
        return true;
    if (!run_acts(&p, RAP_FOR_GROUP, 1) || !run_acts(&p, RAP_BEFORE, 1))
        return false;
    p.cursor.first = true;
    return run(&p, phase->sample) && run(&p, phase->start) && run(&p, phase->outer[heads]);
}
