/* The steps that an attack takes around its networks. */
#include "host/selftest/building.h"
#include "kernels/random.h"

static void loss_case(rap_graph *graph, const rap_case *self)
{
    rap_tensor *logits = rap_multiply(graph, state(graph, RAP_F32, 1, 1, RAP_CASE_CLASSES), 8.0F);
    rap_tensor *who = subjects(graph), *weights = state(graph, RAP_F32, 3, 1, 1);
    static const float shares[] = {0.3F, 0.0F, 0.7F};
    for (int kind = 0; kind < 6; kind++) {
        rap_tensor *all = kind < 4 ? logits
                                   : rap_concat(graph, rap_concat(graph, logits, logits),
                                                rap_multiply(graph, logits, 0.5F));
        rap_node *loss = rap_launch(graph, RAP_STEP_LOSS, all, state_like(graph, all));
        loss->in[1] = who;
        loss->in[2] = kind < 4 ? NULL : rap_constant(graph, RAP_F32, 1, 1, 1, 3, shares);
        loss->out[1] = state(graph, RAP_F32, 1, 1, 1);
        loss->params = (rap_params){.loss = {(rap_objective)(kind % 3), kind & 1}};
        rap_launch(graph, RAP_STEP_WEIGH, loss->out[1], weights)->params =
            (rap_params){.weigh = {0.5F, kind == 0}};
    }
    rap_node *sum = rap_launch(graph, RAP_STEP_ACCUMULATE, image(graph, self), image(graph, self));
    sum->in[1] = weights;
    sum->in[2] = sum->in[0];
}

static void blur_case(rap_graph *graph, const rap_case *self)
{
    rap_node *blur = rap_launch(graph, RAP_STEP_BLUR, image(graph, self), image(graph, self));
    blur->params.blur.size = self->window.width;
    for (int i = 0; i < self->window.width; i++)
        blur->params.blur.taps[i] = (float)(1 + i % 7); /* lopsided, so that a mirrored one shows */
}

static void update_case(rap_graph *graph, const rap_case *self)
{
    rap_tensor *centre = image(graph, self);
    rap_tensor *gradient = rap_add(graph, image(graph, self), rap_multiply(graph, centre, -1.0F));
    rap_tensor *total = rap_keep(rap_total_abs(graph, gradient));
    rap_node *jitter = rap_launch(graph, RAP_STEP_JITTER, subjects(graph), image(graph, self));
    jitter->in[1] = centre;
    jitter->in[2] = gradient;
    jitter->params = (rap_params){.jitter = {16.0F, 12.0F, 7.0F, 0}};
    rap_node *bytes = rap_launch(graph, RAP_STEP_QUANTISE, image(graph, self),
                                 state(graph, RAP_U8, self->h, self->w, 3));
    bytes->in[1] = centre;
    bytes->params.step.radius = 100.0F;
    for (int momentum = 0; momentum < 2; momentum++) {
        rap_node *step = rap_launch(graph, RAP_STEP_SIGN_STEP, gradient, jitter->out[0]);
        step->in[1] = centre;
        step->in[2] = momentum ? total : NULL;
        step->out[1] = momentum ? image(graph, self) : NULL;
        step->params = (rap_params){.step = {.size = 5.0F, .radius = 16.0F, .decay = 0.01F}};
    }
}

static void blend_case(rap_graph *graph, const rap_case *self)
{
    rap_tensor *x = activation(graph, self), *y = activation(graph, self);
    rap_tensor *stack = state(graph, graph->precision, 3 * self->h, self->w, self->c);
    rap_keep(rap_total(graph, rap_times(graph, x, x), RAP_SUM_PLAIN, true, NULL));
    rap_blend_to(graph, stack,
                 (rap_blending){stack, y, rap_total_squares(graph, x), rap_total_squares(graph, y),
                                .keep = 0.5F, .factor = 2.0F, .slope = -0.5F,
                                .reading = RAP_AS_SQUARES});
    rap_keep(rap_blend_to(graph, NULL,
                          (rap_blending){x, stack, .centre = y, .constant = 0.3F, .keep = 1.0F,
                                         .factor = 1.0F, .radius = 0.7F}));
}

static void noise_case(rap_graph *graph, const rap_case *self)
{
    rap_tensor *x = activation(graph, self), *who = subjects(graph);
    for (int kind = 0; kind < 4; kind++) {
        rap_node *noise = rap_launch(graph, RAP_STEP_NOISE, who, state_like(graph, x));
        noise->in[1] = kind ? x : NULL;
        noise->params.noise = (rap_noise_params){
            (rap_distribution)(kind % 3), 0.6F, 1.5F, RAP_STREAM_SAMPLE, kind == 2, kind == 1,
            kind == 3 ? 12 : 0,           4};
    }
}

static void soft_pool_case(rap_graph *graph, const rap_case *self)
{
    rap_tensor *x = rap_relu(graph, activation(graph, self));
    rap_tensor *y = rap_max_pool_layer(graph, x, self->window);
    rap_keep(rap_soft_unpool(graph, x, y, self->window, 3.0F, state_like(graph, y)));
}

static void spectrum_case(rap_graph *graph, const rap_case *self)
{
    rap_keep(
        rap_scale_spectrum(graph, image(graph, self), state(graph, RAP_F32, 3, self->h, self->w)));
}

static rap_tensor *inner_product(rap_graph *graph, rap_tensor *a, rap_tensor *b)
{
    return rap_total(graph, rap_times(graph, a, b), RAP_SUM_PLAIN, false, NULL);
}

/* For y = T x, the inner products of y with some g, and of x with T's adjoint of g. */
static void test_adjoint(rap_graph *graph, rap_tensor *y, rap_tensor *x)
{
    rap_tensor *seed = state_like(graph, y);
    rap_tensor *gradient = rap_keep(rap_gradient(graph, rap_keep(y), seed, x));
    rap_tensor *left = inner_product(graph, y, seed), *right = inner_product(graph, x, gradient);
    rap_keep(rap_concat(graph, left, right));
}

/* `outputs` is the kind of warp, and `groups` how often it is applied. */
static void warp_case(rap_graph *graph, const rap_case *self)
{
    const int h = self->h, w = self->w;
    const rap_warp_params kinds[] = {
        {RAP_WARP_RESIZE,
         .resize = {{h, w}, {6, 8}, {h + 6, w + 8}, self->groups > 1, .chance = 0.9F}},
        {RAP_WARP_STRIPS, .strips = {3, 0.4F}},
        {RAP_WARP_BEND, .range = 1.0F},
        {RAP_WARP_BLOCKS, .operations = 10},
        {.kind = RAP_WARP_LINK}};
    rap_tensor *x = image(graph, self), *who = subjects(graph), *y = x;
    for (int i = 0; i < self->groups; i++) {
        rap_node *plan = rap_plan_warp(graph, who, y, kinds[self->outputs]);
        if (self->outputs == RAP_WARP_LINK)
            plan->params.warp.link = i;
        rap_node *warp = rap_warp_by(graph, y, plan);
        warp->in[2] =
            rap_constant(graph, RAP_F32, 1, h, w, 1, rap_case_numbers(graph, (size_t)h * w, 0.3F));
        y = self->outputs == RAP_WARP_BLOCKS ? rap_low_pass_blocks(graph, warp->out[0], plan)
                                             : warp->out[0];
    }
    test_adjoint(graph, y, x);
}

static void enlarging_case(rap_graph *graph, const rap_case *self)
{
    rap_tensor *x = image(graph, self);
    rap_node *place = rap_launch(graph, RAP_STEP_DRAW_PLACEMENT, subjects(graph),
                                 rap_scratch(graph, RAP_I32, 1, 1, 4));
    place->params = (rap_params){.placement = {self->h, self->w, self->h + 7, self->w + 5}};
    test_adjoint(graph,
                 rap_place(graph, rap_halve(graph, x), place->out[0], self->h + 7, self->w + 5), x);
}

const rap_case rap_attack_cases[] = {
    {"loss", loss_case, 4, 5, 3, 0, {0}, true, 0},
    {"blur 5", blur_case, 19, 90, 3, 0, SQUARE(5, 1, 0), true, 0},
    {"blur 31", blur_case, 9, 83, 3, 0, SQUARE(31, 1, 0), true, 0},
    {"update", update_case, 75, 77, 3, 0, {0}, true, 0},
    {"blends, norms", blend_case, 31, 9, 21, 0, {0}, false, 0},
    {"noise", noise_case, 7, 9, 21, 0, {0}, false, 0},
    {"soft max pool", soft_pool_case, 7, 6, 40, 0, SQUARE(3, 2, 1), false, 0},
    {"DCT", spectrum_case, 9, 14, 3, 0, {0}, true, 0},
    {"adjoint of scale, place", enlarging_case, 17, 14, 3, 0, {0}, true, 0},
    {"adjoint of DI, nearest", warp_case, 17, 14, 3, RAP_WARP_RESIZE, {0}, true, 1},
    {"adjoint of DI, bilinear", warp_case, 17, 14, 3, RAP_WARP_RESIZE, {0}, true, 2},
    {"adjoint of BSR", warp_case, 17, 14, 3, RAP_WARP_STRIPS, {0}, true, 1},
    {"adjoint of DeCowA", warp_case, 17, 14, 3, RAP_WARP_BEND, {0}, true, 1},
    {"adjoint of SIA", warp_case, 17, 14, 3, RAP_WARP_BLOCKS, {0}, true, 1},
    {"adjoint of OPS", warp_case, 17, 14, 3, RAP_WARP_LINK, {0}, true, 4},
    {0},
};
