/* Builds the loop's programs from the methods' stages. */
#include "host/attack/loop.h"

#include "host/base/hash.h"
#include "host/graph/device.h"
#include "host/graph/retune.h"

static void emit_search(rap_site *site, rap_phase *phase)
{
    phase->start = rap_graph_program(site->graph);
    phase->point =
        rap_site_stage(site, RAP_STAGE_OFFSET, rap_site_stage(site, RAP_STAGE_MIX, phase->point));
    RAP_EACH_USE (use, &site->config) {
        if (!use->method->search || !site->config.schedule.inner_steps)
            continue;
        phase->inner = rap_graph_program(site->graph);
        site->graph->program->searches = true;
        site->variant = NULL;
        rap_site_networks(site, phase->point, true);
        rap_site_loss(site, RAP_CROSS_ENTROPY, &phase->point, 1);
        use->method->search(site, &use->config, phase->point, phase->point->gradient);
    }
}

static rap_tensor *emit_copy(rap_site *site, const rap_phase *phase, bool heads)
{
    rap_tensor *image =
        phase->start ? phase->point : rap_site_stage(site, RAP_STAGE_MIX, phase->point);
    image = rap_site_stage(site, RAP_STAGE_TRANSFORM, rap_site_stage(site, RAP_STAGE_SCALE, image));
    return heads ? rap_site_stage(site, RAP_STAGE_DIVERSIFY, image) : image;
}

static void emit_outer(rap_site *site, rap_phase *phase, bool heads)
{
    RAP_EACH_USE (use, &site->config)
        if (use->method->tune && site->config.schedule.tunes) {
            phase->tune[heads] = rap_graph_program(site->graph);
            site->tuning = true;
            use->method->tune(site, &use->config, emit_copy(site, phase, heads));
            site->tuning = false;
        }
    phase->outer[heads] = rap_graph_program(site->graph);
    rap_tensor *gradient = rap_site_gradient(site, emit_copy(site, phase, heads), phase->point);
    rap_site_add(site, site->gradient, (rap_gradient_sum){gradient, site->log_weight}, 1.0F, true)
        ->in[2] = phase->point;
}

/* Phases share their passes, unless each has its own member of the ensemble. */
static void emit_phase(rap_site *site, rap_loop *loop)
{
    const rap_config *config = &site->config;
    const rap_schedule *schedule = &config->schedule;
    rap_phase *phase = &loop->phases[site->phase];
    const bool single = schedule->by_member && site->phase > 0;
    site->first_member = single ? site->phase - 1 : 0;
    site->member_count = single ? 1 : site->model_count;
    if (site->phase == 0 || single) {
        phase->point = site->sample ? site->sample : site->iterate;
        if (rap_config_has_stage(config, RAP_STAGE_OFFSET))
            emit_search(site, phase);
        if (schedule->chance < 1.0)
            emit_outer(site, phase, false);
        if (schedule->chance > 0.0)
            emit_outer(site, phase, true);
    } else {
        *phase = loop->phases[0];
    }
    if (site->sample) {
        phase->sample = rap_graph_program(site->graph);
        rap_tensor *ahead = rap_site_stage(site, RAP_STAGE_LOOK_AHEAD, site->iterate);
        rap_site_store(site, rap_site_stage(site, RAP_STAGE_SAMPLE, ahead), site->sample);
    }
    if (rap_config_has_stage(config, RAP_STAGE_COLLECT)) {
        phase->collect = rap_graph_program(site->graph);
        rap_site_stage(site, RAP_STAGE_COLLECT, site->gradient.values);
    }
}

static void emit_update(rap_site *site, rap_loop *loop)
{
    loop->update = rap_graph_program(site->graph);
    loop->merged = rap_keep(rap_site_stage(site, RAP_STAGE_MERGE, site->gradient.values));
    rap_tensor *gradient = rap_site_stage(site, RAP_STAGE_FILTER, loop->merged);
    rap_node *step =
        rap_site_step(site, site->iterate, rap_site_stage(site, RAP_STAGE_UPDATE, gradient),
                      rap_levels(site->config.step), site->clean, rap_levels(site->config.eps));
    step->in[2] = site->update.in[2];
    step->out[1] = site->update.out[1];
    step->params.step.decay = site->update.params.step.decay;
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

static void make_state(rap_site *site, rap_loop *loop, int height, int width,
                       const rap_images *partners)
{
    rap_graph *graph = site->graph;
    const rap_config *config = &site->config;
    loop->clean = site->clean = rap_keep(rap_scratch(graph, RAP_F32, height, width, 3));
    loop->iterate = site->iterate = rap_keep(rap_scratch_like(graph, site->clean));
    site->gradient = rap_site_sum(site, site->clean);
    loop->gradient = site->gradient.values;
    loop->subjects = site->subjects = rap_keep(rap_scratch(graph, RAP_I32, 1, 1, 4));
    if (rap_config_has_stage(config, RAP_STAGE_LOOK_AHEAD) ||
        rap_config_has_stage(config, RAP_STAGE_SAMPLE))
        site->sample = rap_keep(rap_scratch_like(graph, site->clean));
    graph->group = (int)config->schedule.group;
    if (graph->group)
        loop->seats = site->seats = rap_keep(rap_scratch(graph, RAP_I32, 1, 1, 3));
    if (config->schedule.partners) {
        const int count = (int)(loop->partner_count = partners->count);
        site->pool = rap_constant(graph, RAP_U8, count, height, width, 3, partners->pixels);
        site->pool_labels = rap_constant(graph, RAP_I32, count, 1, 1, 1, partners->labels);
    }
}

static void emit_programs(rap_site *site, rap_loop *loop)
{
    RAP_EACH_USE (use, &site->config)
        if (use->method->prepare && rap_graph_ok(site->graph))
            use->method->prepare(site, &use->config);
    loop->acts = site->acts;
    for (long sample = 0; sample < rap_loop_samples(loop) && rap_graph_ok(site->graph); sample++)
        if (rap_loop_phase(loop, sample) == loop->phase_count) {
            site->phase = loop->phase_count++;
            emit_phase(site, loop);
        }
    if (loop->phase_count)
        emit_update(site, loop);
    emit_transfers(loop);
    if (site->generator) {
        memcpy(loop->generator.sha256, site->generator->sha256, sizeof loop->generator.sha256);
        memcpy(loop->generator.identity, site->generator->identity,
               sizeof loop->generator.identity);
    }
    loop->form = rap_hash(rap_graph_form(site->graph), loop->generator.identity,
                          sizeof loop->generator.identity);
    for (const rap_act *act = loop->acts; act; act = act->next)
        loop->form = rap_hash(loop->form, &act->repeats, sizeof act->repeats);
    loop->form = rap_hash(loop->form, &site->graph->group, sizeof site->graph->group);
}

/* What a loop is built from. */
typedef struct {
    const rap_config *config;
    rap_model *const *models;
    size_t model_count;
    int height, width;
    const rap_images *partners;
} recipe;

static bool assemble(rap_loop *loop, rap_backend *backend, recipe r, bool compile, rap_error *error)
{
    const rap_config *config = r.config;
    *loop = (rap_loop){.config = *config, .model_count = r.model_count};
    rap_site site = {.graph = &loop->engine.graph,
                     .config = *config,
                     .models = r.models,
                     .model_count = r.model_count,
                     .member_count = r.model_count};
    const rap_precision precision =
        config->schedule.fp32_only ? RAP_PRECISION_FP32 : (rap_precision)config->precision;
    bool ok = rap_engine_start(&loop->engine, backend, precision, error) &&
              rap_ensemble_fits(r.model_count, error) &&
              rap_config_shares(config, r.model_count, &site.shares, error);
    for (size_t i = 0; i < r.model_count; i++)
        ok = ok && rap_model_is_classifier(r.models[i], error);
    if (!ok)
        return false;
    make_state(&site, loop, r.height, r.width, r.partners);
    emit_programs(&site, loop);
    const size_t most = config->batch && config->limit ? rap_min(config->batch, config->limit)
                                                       : rap_max(config->batch, config->limit);
    if (!(ok = rap_graph_ok(site.graph)))
        *error = site.graph->error;
    else if (compile)
        ok = rap_engine_compile(&loop->engine, (size_t)r.height * r.width, most, error);
    rap_model_free(site.generator);
    return ok;
}

bool rap_loop_build(rap_loop *loop, rap_backend *backend, const rap_config *config,
                    rap_model *const *models, size_t model_count, int height, int width,
                    const rap_images *partners, rap_error *error)
{
    return assemble(loop, backend, (recipe){config, models, model_count, height, width, partners},
                    true, error);
}

bool rap_loop_check(const rap_config *config, rap_model *const *models, size_t model_count,
                    int height, int width, rap_generator_hashes *generator, rap_error *error)
{
    bool general = true; /* such methods ask nothing of a model but its logits */
    for (size_t i = 0; i < config->stage_count; i++)
        general = general && !config->stages[i].method->amend && !config->stages[i].method->prepare;
    *generator = (rap_generator_hashes){0};
    if (general)
        return true;
    rap_loop draft;
    rap_config exact = *config;
    exact.precision = RAP_PRECISION_FP32;
    const recipe r = {&exact, models, model_count, height, width, &(rap_images){.count = 1}};
    const bool ok = assemble(&draft, rap_device_open("reference", error), r, false, error);
    *generator = draft.generator;
    rap_engine_close(&draft.engine);
    return ok;
}

bool rap_loop_retune(rap_loop *loop, const rap_config *config, rap_model *const *models,
                     size_t model_count)
{
    rap_loop draft;
    rap_error ignored; /* building anew will say it */
    const recipe r = {config,         models,         model_count,
                      loop->clean->h, loop->clean->w, &(rap_images){.count = loop->partner_count}};
    const bool same = assemble(&draft, loop->engine.backend, r, false, &ignored) &&
                      draft.form == loop->form && draft.engine.precision == loop->engine.precision;
    if (same) {
        rap_engine_retune(&loop->engine, &draft.engine.graph);
        loop->config = *config;
    }
    rap_pool_free(&draft.engine.graph.pool);
    return same;
}
