/* Takes the gradient at the worst point nearby, found afresh in every iteration, so that the attack
 * settles where the loss is flat. The loop runs the inner passes, always on the cross-entropy. */
#include "host/attack/settings.h"

enum { INIT_RANDOM, INIT_ZERO };

typedef struct {
    double eps, step;
    long steps, start;
    int init;
} search_config;

static const char *const inits[] = {"random", "zero", NULL};

#define SEARCH_OPTIONS(first_iteration)                                                            \
    {{"eps", RAP_PIXELS, offsetof(search_config, eps), .preset = "16/255", .max = 1,               \
      .help = "the radius of the inner search (the paper's eps_n)"},                               \
     {"steps", RAP_INT, offsetof(search_config, steps), .preset = "8", .max = 1000,                \
      .help = "inner steps (T)"},                                                                  \
     {"step", RAP_PIXELS, offsetof(search_config, step), .max = 1,                                 \
      .help = "their size; by default rap.eps / rap.steps"},                                       \
     {"start", RAP_INT, offsetof(search_config, start), .preset = (first_iteration), .max = 1e6,   \
      .help = "the first iteration, from 0, with a search (K_LS)"},                                \
     {"init", RAP_CHOICE, offsetof(search_config, init), .preset = "random", .choices = inits,     \
      .help = "its starting offset: the authors' code's, or the paper's"},                         \
     {0}}

static const rap_option early_options[] = SEARCH_OPTIONS("0");
static const rap_option late_options[] = SEARCH_OPTIONS("100");

static bool search_resolve(void *config, rap_config *run, rap_error *error)
{
    (void)error;
    search_config *search = config;
    if (!rap_settings_get(run->settings, "rap.step") && search->steps > 0)
        search->step = search->eps / (double)search->steps;
    return true;
}

static rap_tensor *search_emit(rap_site *site, const void *config, rap_tensor *image)
{
    const search_config *search = config;
    site->centre = rap_keep(image);
    rap_node *jitter = rap_launch(site->graph, RAP_STEP_JITTER, site->subjects,
                                  rap_keep(rap_scratch_like(site->graph, image)));
    jitter->in[1] = image;
    jitter->params.jitter.radius = search->init == INIT_RANDOM ? rap_levels(search->eps) : 0.0F;
    jitter->params.jitter.start = (int)search->start;
    return jitter->out[0];
}

static long search_inner_steps(const void *config, long iteration)
{
    const search_config *search = config;
    return iteration >= search->start ? search->steps : 0;
}

static void search_emit_inner(rap_site *site, const void *config, rap_tensor *point,
                              rap_tensor *gradient)
{
    const search_config *search = config;
    rap_node *step = rap_launch(site->graph, RAP_STEP_SIGN_STEP, gradient, point);
    step->in[1] = site->centre;
    step->params.step.size = -rap_levels(search->step);
    step->params.step.radius = rap_levels(search->eps);
}

#define SEARCH_HOOKS                                                                               \
    .paper = "Qin et al., NeurIPS 2022", .stage = RAP_STAGE_OFFSET, .family = "rap",               \
    .resolve = search_resolve, .emit = search_emit, .inner_steps = search_inner_steps,             \
    .emit_inner = search_emit_inner

const rap_method rap_method_rap = {
    .name = "rap",
    .summary = "reverse adversarial perturbation: the gradient at the worst point nearby",
    .options = early_options,
    SEARCH_HOOKS,
};

const rap_method rap_method_rap_ls = {
    .name = "rap-ls",
    .summary = "rap with a late start",
    .options = late_options,
    SEARCH_HOOKS,
};
