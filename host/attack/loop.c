#include "host/attack/loop.h"

#include "host/graph/passes.h"
#include "host/graph/retune.h"
#include "kernels/random.h"

typedef struct {
    rap_site site;
    rap_loop *loop;
    rap_model *const *models;
    size_t model_count;
    const double *shares;
    rap_tensor *copy_weights;
} assembly;

/* Appends the methods of one stage. `heads` is the coin of a transform that is not always on. */
static rap_tensor *emit_stage(assembly *a, rap_stage stage, bool heads, rap_tensor *value)
{
    const rap_config *config = &a->loop->config;
    for (const rap_stage_use *use = config->stages; use < config->stages + config->stage_count;
         use++)
        if (use->method->stage == stage && (heads || !use->method->chance))
            value = use->method->emit(&a->site, &use->config, value);
    return value;
}

/* The gradient at `point` of the objective on `image`, which is computed from it. */
static rap_tensor *emit_gradient(assembly *a, rap_tensor *point, rap_tensor *image,
                                 bool cross_entropy, rap_tensor *copy_weights)
{
    rap_graph *graph = a->site.graph;
    rap_tensor *logits = rap_mean_logits(graph, a->models, a->model_count, a->shares, image);
    rap_node *loss = rap_launch(graph, RAP_STEP_LOSS, logits, rap_scratch_like(graph, logits));
    loss->in[1] = a->site.subjects;
    loss->out[1] = copy_weights;
    loss->params.loss.cross_entropy = cross_entropy;
    loss->params.loss.targeted = a->loop->config.targeted;
    return rap_gradient(graph, logits, loss->out[0], point);
}

static void emit_search(assembly *a, const rap_stage_use *offset)
{
    rap_loop *loop = a->loop;
    loop->start = rap_graph_program(a->site.graph);
    loop->point =
        emit_stage(a, RAP_STAGE_OFFSET, true, emit_stage(a, RAP_STAGE_MIX, true, loop->iterate));
    loop->inner = rap_graph_program(a->site.graph);
    offset->method->emit_inner(&a->site, &offset->config, loop->point,
                               emit_gradient(a, loop->point, loop->point, true, NULL));
}

static const rap_program *emit_outer(assembly *a, bool heads)
{
    rap_loop *loop = a->loop;
    const rap_program *program = rap_graph_program(a->site.graph);
    rap_tensor *image = loop->start ? loop->point : emit_stage(a, RAP_STAGE_MIX, true, loop->point);
    image = emit_stage(a, RAP_STAGE_TRANSFORM, heads, emit_stage(a, RAP_STAGE_SCALE, true, image));
    rap_tensor *gradient =
        emit_gradient(a, loop->point, image, loop->config.loss == RAP_LOSS_CE, a->copy_weights);
    rap_node *sum = rap_launch(a->site.graph, RAP_STEP_ACCUMULATE, gradient, loop->gradient);
    sum->in[1] = a->copy_weights;
    sum->in[2] = loop->point;
    return program;
}

static void emit_update(assembly *a)
{
    rap_loop *loop = a->loop;
    loop->update = rap_graph_program(a->site.graph);
    rap_tensor *gradient = emit_stage(a, RAP_STAGE_FILTER, true, loop->gradient);
    gradient = emit_stage(a, RAP_STAGE_UPDATE, true, gradient);
    rap_node *step = rap_launch(a->site.graph, RAP_STEP_SIGN_STEP, gradient, loop->iterate);
    step->in[1] = loop->clean;
    step->in[2] = a->site.update.in[2];
    step->out[1] = a->site.update.out[1];
    step->params = a->site.update.params;
    step->params.step.size = rap_levels(loop->config.step);
    step->params.step.radius = rap_levels(loop->config.eps);
}

static void emit_transfers(rap_loop *loop)
{
    rap_graph *graph = &loop->engine.graph;
    loop->bytes = rap_keep(rap_scratch(graph, RAP_U8, loop->clean->h, loop->clean->w, 3));
    loop->load = rap_graph_program(graph);
    rap_widen(graph, loop->bytes, loop->clean);
    rap_widen(graph, loop->bytes, loop->iterate);
    loop->save = rap_graph_program(graph);
    rap_node *node = rap_launch(graph, RAP_STEP_QUANTISE, loop->iterate, loop->bytes);
    node->in[1] = loop->clean;
    node->params.step.radius = (float)rap_budget_levels(loop->config.eps);
    loop->sums = rap_keep(rap_total_abs(graph, loop->iterate));
}

/* The chance that the coin shows heads. */
static double transform_chance(const rap_config *config)
{
    for (size_t i = 0; i < config->stage_count; i++)
        if (config->stages[i].method->chance)
            return config->stages[i].method->chance(&config->stages[i].config);
    return 0.0;
}

static bool emit_loop(rap_loop *loop, rap_backend *backend, const rap_config *config,
                      rap_model *const *models, size_t model_count, int height, int width,
                      const rap_images *partners, rap_error *error)
{
    *loop = (rap_loop){.config = *config};
    if (!rap_engine_start(&loop->engine, backend, (rap_precision)config->precision, error))
        return false;
    rap_graph *graph = &loop->engine.graph;
    loop->clean = rap_keep(rap_scratch(graph, RAP_F32, height, width, 3));
    loop->iterate = loop->point = rap_keep(rap_scratch_like(graph, loop->clean));
    loop->gradient = rap_keep(rap_scratch_like(graph, loop->clean));
    loop->subjects = rap_keep(rap_scratch(graph, RAP_I32, 1, 1, 4));

    assembly a = {.site = {.graph = graph, .subjects = loop->subjects},
                  .loop = loop,
                  .models = models,
                  .model_count = model_count,
                  .copy_weights = rap_keep(rap_scratch(graph, RAP_F32, 1, 1, 3))};
    bool ok = rap_config_shares(config, model_count, &a.shares, error);
    for (size_t i = 0; i < model_count; i++)
        ok = ok && rap_model_is_classifier(models[i], error);
    if (!ok)
        return false;
    if (rap_config_needs_partners(config)) {
        const int count = (int)(loop->partner_count = partners->count);
        a.site.pool = rap_constant(graph, RAP_U8, count, height, width, 3, partners->pixels);
        a.site.pool_labels = rap_constant(graph, RAP_I32, count, 1, 1, 1, partners->labels);
    }
    const rap_stage_use *offset = rap_config_stage(config, RAP_STAGE_OFFSET);
    if (offset)
        emit_search(&a, offset);
    if (transform_chance(config) < 1.0)
        loop->outer[false] = emit_outer(&a, false);
    if (transform_chance(config) > 0.0)
        loop->outer[true] = emit_outer(&a, true);
    emit_update(&a);
    emit_transfers(loop);
    loop->form = rap_graph_form(graph);
    return true;
}

bool rap_loop_build(rap_loop *loop, rap_backend *backend, const rap_config *config,
                    rap_model *const *models, size_t model_count, int height, int width,
                    const rap_images *partners, rap_error *error)
{
    const size_t most = config->batch && config->limit ? rap_min(config->batch, config->limit)
                                                       : rap_max(config->batch, config->limit);
    return emit_loop(loop, backend, config, models, model_count, height, width, partners, error) &&
           rap_engine_compile(&loop->engine, (size_t)height * width, most, error);
}

bool rap_loop_retune(rap_loop *loop, const rap_config *config, rap_model *const *models,
                     size_t model_count)
{
    rap_loop draft;
    rap_error ignored; /* building anew will say it */
    const rap_images partners = {.count = loop->partner_count};
    const bool same = emit_loop(&draft, loop->engine.backend, config, models, model_count,
                                loop->clean->h, loop->clean->w, &partners, &ignored) &&
                      rap_graph_ok(&draft.engine.graph) && draft.form == loop->form;
    if (same) {
        rap_engine_retune(&loop->engine, &draft.engine.graph);
        loop->config = *config;
    }
    rap_pool_free(&draft.engine.graph.pool);
    return same;
}

typedef struct {
    rap_loop *loop;
    const rap_block *block;
    rap_cursor cursor;
    uint32_t coin_key[2];
    double done, total; /* gradients of the whole job */
    rap_error *error;
} pass;

static bool run(pass *p, const rap_program *program)
{
    return rap_engine_run(&p->loop->engine, program, p->block->count, p->cursor, p->error);
}

static bool run_gradient(pass *p, const rap_program *program)
{
    p->done += (double)p->block->count;
    return run(p, program) &&
           rap_progress(p->block->monitor, "attacking", "gradients", p->done, p->total, p->error);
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

static bool search(pass *p)
{
    const rap_loop *loop = p->loop;
    bool ok = run(p, loop->start) && show(p, "point", loop->point, 0);
    for (long s = 1; ok && s <= rap_config_inner_steps(&loop->config, p->cursor.iteration); s++)
        ok = run_gradient(p, loop->inner) && show(p, "point", loop->point, s);
    return ok;
}

/* The coin changes the tensors' shapes, so it is the one draw that all images share. */
static bool toss(const pass *p)
{
    const rap_random random =
        rap_draw(p->coin_key, RAP_STREAM_COIN, p->cursor.iteration, p->cursor.copy, 0);
    return rap_uniform(random.word[0]) < transform_chance(&p->loop->config);
}

static bool iterate(pass *p)
{
    const rap_loop *loop = p->loop;
    const long mixes = rap_config_copies(&loop->config, RAP_STAGE_MIX);
    const long scales = rap_config_copies(&loop->config, RAP_STAGE_SCALE);
    rap_cursor *at = &p->cursor;
    for (at->copy = at->mix = 0; at->mix < mixes; at->mix++) {
        if (loop->start && !search(p))
            return false;
        for (at->scale = 0; at->scale < scales; at->scale++, at->copy++)
            if (!run_gradient(p, loop->outer[toss(p)]))
                return false;
    }
    *at = (rap_cursor){.iteration = at->iteration};
    return show(p, "gradient", loop->gradient, 0) && run(p, loop->update) &&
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

bool rap_loop_run(rap_loop *loop, const rap_block *block, rap_error *error)
{
    const rap_config *config = &loop->config;
    const double each = (double)rap_config_gradients(config, config->iterations);
    pass p = {.loop = loop,
              .block = block,
              .done = each * (double)block->first,
              .total = each * (double)block->total,
              .error = error};
    rap_random_key(config->seed, 0, p.coin_key);
    for (size_t stop = 0; p.cursor.iteration < config->iterations; p.cursor.iteration++)
        if (!iterate(&p) ||
            (stop < config->stop_count && config->stops[stop] == p.cursor.iteration + 1 &&
             !take_snapshot(&p, stop++)))
            return false;
    return true;
}
