#include "host/attack/site.h"

void rap_site_act(rap_site *site, rap_moment moment, long repeats, int gradients)
{
    rap_act *act = rap_graph_alloc(site->graph, 1, sizeof *act), **end = &site->acts;
    const rap_program *program = rap_graph_program(site->graph);
    while (*end)
        end = &(*end)->next;
    if (act)
        *act = (rap_act){program, moment, repeats, gradients, NULL};
    *end = act;
}

rap_tensor *rap_site_state(rap_site *site, const rap_tensor *model, float value)
{
    rap_site_act(site, RAP_BEFORE, 1, 0);
    return rap_blend_to(site->graph, rap_keep(rap_scratch_like(site->graph, model)),
                        (rap_blending){.constant = value});
}

void rap_site_store(rap_site *site, rap_tensor *value, rap_tensor *to)
{
    rap_node *last = site->graph->program->last;
    if (last && last->out[0] == value && value->storage == RAP_SCRATCH && value->type == to->type)
        last->out[0] = to;
    else if (value != to)
        rap_blend_to(site->graph, to, (rap_blending){.x = value, .keep = 1.0F});
}

rap_tensor *rap_site_stage(rap_site *site, rap_stage stage, rap_tensor *value)
{
    RAP_EACH_USE (use, &site->config)
        if (use->method->emit[stage] && rap_graph_ok(site->graph))
            value = use->method->emit[stage](site, &use->config, value);
    return value;
}

/* A change may fold the graph, so every reader of the image must be there first. */
void rap_site_networks(rap_site *site, rap_tensor *image, bool amended)
{
    const size_t first = site->first_member;
    rap_build_members(site->graph, site->models + first, site->member_count, image,
                      site->networks + first);
    RAP_EACH_USE (use, &site->config)
        for (size_t m = first; amended && use->method->amend && m < first + site->member_count; m++)
            if (rap_graph_ok(site->graph))
                use->method->amend(site, &use->config, &site->networks[m], m);
}

/* Every member's logits side by side, and each one's share. */
static rap_tensor *join_logits(rap_site *site, rap_tensor **shares)
{
    const size_t count = site->member_count;
    float *values = rap_graph_alloc(site->graph, count, sizeof *values);
    rap_tensor *logits = NULL;
    for (size_t m = 0; m < count; m++) {
        logits = rap_concat(site->graph, logits, site->networks[m].logits);
        if (values)
            values[m] = (float)(site->shares ? site->shares[m] : 1.0 / (double)count);
    }
    *shares = rap_constant(site->graph, RAP_F32, 1, 1, 1, (int)count, values);
    return logits;
}

void rap_site_loss(rap_site *site, rap_objective objective, rap_tensor *const *inputs, size_t count)
{
    rap_graph *graph = site->graph;
    rap_tensor *shares = NULL;
    rap_tensor *logits = site->mean_loss && site->member_count > 1
                             ? join_logits(site, &shares)
                             : rap_average_logits(graph, site->networks + site->first_member,
                                                  site->member_count, site->shares);
    rap_node *loss = rap_launch(graph, RAP_STEP_LOSS, logits, rap_scratch_like(graph, logits));
    loss->in[1] = site->subjects;
    loss->in[2] = shares;
    loss->out[1] = site->log_weight = rap_scratch(graph, RAP_F32, 1, 1, 1);
    loss->params.loss.objective = objective;
    loss->params.loss.targeted = site->config.targeted;
    rap_vary(graph, inputs, count);
    rap_contribute(graph, logits, loss->out[0]);
    rap_differentiate(graph, inputs, count);
}

rap_tensor *rap_site_gradient(rap_site *site, rap_tensor *image, rap_tensor *input)
{
    rap_site_networks(site, image, true);
    site->log_weight = NULL;
    RAP_EACH_USE (use, &site->config)
        if (use->method->objective)
            return rap_graph_ok(site->graph) ? use->method->objective(site, &use->config, input)
                                             : input;
    rap_site_loss(site, site->config.loss == RAP_LOSS_CE ? RAP_CROSS_ENTROPY : RAP_LOGIT, &input,
                  1);
    return input->gradient;
}

rap_gradient_sum rap_site_sum(rap_site *site, const rap_tensor *model)
{
    return (rap_gradient_sum){
        rap_keep(rap_scratch(site->graph, RAP_F32, model->h, model->w, model->c)),
        rap_keep(rap_scratch(site->graph, RAP_F32, 1, 1, 3))};
}

rap_node *rap_site_add(rap_site *site, rap_gradient_sum sum, rap_gradient_sum part, float factor,
                       bool restarts)
{
    rap_node *weigh = rap_launch(site->graph, RAP_STEP_WEIGH, part.weights, sum.weights);
    weigh->params.weigh.factor = factor;
    weigh->params.weigh.restarts = restarts;
    rap_node *node = rap_launch_flat(site->graph, RAP_STEP_ACCUMULATE,
                                     rap_convert(site->graph, part.values, RAP_F32), sum.values);
    node->in[1] = sum.weights;
    node->in[2] = node->in[0];
    return node;
}

rap_tensor *rap_site_noise(rap_site *site, rap_tensor *x, bool alone, rap_noise_params params)
{
    rap_node *node = rap_launch_flat(site->graph, RAP_STEP_NOISE, site->subjects,
                                     rap_scratch_like(site->graph, x));
    node->in[1] = alone ? NULL : x;
    node->params.noise = params;
    return node->out[0];
}

rap_tensor *rap_site_jitter(rap_site *site, rap_tensor *x, double radius)
{
    const float levels = rap_levels(radius * site->config.eps);
    return rap_site_noise(
        site, x, false,
        (rap_noise_params){RAP_UNIFORM, -levels, levels, .stream = RAP_STREAM_SAMPLE});
}

rap_tensor *rap_site_spectrum(rap_site *site, rap_tensor *x, double noise, double spread)
{
    const rap_noise_params normal = {RAP_NORMAL, rap_levels(noise),
                                     .stream = RAP_STREAM_SPECTRUM_NOISE};
    const rap_noise_params uniform = {RAP_UNIFORM, (float)(1.0 - spread), (float)(1.0 + spread),
                                      .stream = RAP_STREAM_SPECTRUM_GAIN};
    rap_tensor *gains =
        rap_site_noise(site, rap_scratch(site->graph, RAP_F32, 3, x->h, x->w), true, uniform);
    return rap_scale_spectrum(site->graph, rap_site_noise(site, x, false, normal), gains);
}

bool rap_resolve_copies(void *self, rap_config *run, rap_error *error)
{
    (void)error;
    rap_config_ask_copies(run, *(const long *)self);
    return true;
}

rap_blending rap_site_by_mean(rap_site *site, rap_tensor *gradient, float factor)
{
    return (rap_blending){.y = gradient,
                          .factor = factor * (float)(gradient->h * gradient->w * gradient->c),
                          .below = rap_total_abs(site->graph, gradient)};
}

rap_blending rap_site_by_length(rap_site *site, rap_tensor *gradient, float factor)
{
    return (rap_blending){.y = gradient,
                          .factor = factor,
                          .below = rap_total_squares(site->graph, gradient),
                          .reading = RAP_AS_SQUARES};
}

rap_node *rap_site_step(rap_site *site, rap_tensor *image, rap_tensor *gradient, float size,
                        rap_tensor *centre, float radius)
{
    rap_node *step = rap_launch(site->graph, RAP_STEP_SIGN_STEP, gradient, image);
    step->in[1] = centre;
    step->params.step.size = size;
    step->params.step.radius = radius;
    return step;
}

rap_tensor *rap_site_partner(rap_site *site)
{
    rap_node *draw = rap_launch(site->graph, RAP_STEP_DRAW_PARTNER, site->subjects,
                                rap_scratch(site->graph, RAP_I32, 1, 1, 1));
    draw->in[1] = site->pool_labels;
    return draw->out[0];
}
