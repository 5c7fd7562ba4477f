/* Takes the gradient at the worst point nearby, found afresh in every iteration, so that the attack
 * settles where the loss is flat. The loop runs the inner passes, always on the cross-entropy. */
#include "host/attack/site.h"

enum { INIT_RANDOM, INIT_ZERO };

typedef struct {
    double eps, step, lean;
    long steps, start;
    int init;
    rap_tensor *centre, *last;
} search_config;

static const char *const inits[] = {"random", "zero", NULL};

/* clang-format off */
#define SEARCH_OPTIONS(first_iteration, count)                                                     \
    {"eps", RAP_PIXELS, offsetof(search_config, eps), .preset = "16/255", .max = 1,                \
     .help = "the radius of the inner search (the paper's eps_n)"},                                \
    {"steps", RAP_INT, offsetof(search_config, steps), .preset = (count), .max = 1000,             \
     .help = "inner steps (T)"},                                                                   \
    {"step", RAP_PIXELS, offsetof(search_config, step), .max = 1,                                  \
     .help = "their size; by default rap.eps / rap.steps"},                                        \
    {"start", RAP_INT, offsetof(search_config, start), .preset = (first_iteration), .max = 1e6,    \
     .help = "the first iteration, from 0, with a search (K_LS)"},                                 \
    {"init", RAP_CHOICE, offsetof(search_config, init), .preset = "random", .choices = inits,      \
     .help = "its starting offset: the authors' code's, or the paper's"}
/* clang-format on */

static const rap_option early_options[] = {SEARCH_OPTIONS("0", "8"), {0}};
static const rap_option late_options[] = {SEARCH_OPTIONS("100", "8"), {0}};
static const rap_option fast_options[] = {
    SEARCH_OPTIONS("100", "0"),
    {"lean", RAP_PIXELS, offsetof(search_config, lean), .preset = "6/255", .max = 1,
     .help = "a free first step, against the sign of the last iteration's gradient"},
    {0},
};

static bool search_resolve(void *config, rap_config *run, rap_error *error)
{
    (void)error;
    search_config *search = config;
    if (!rap_settings_get(run->settings, "rap.step") && search->steps > 0)
        search->step = search->eps / (double)search->steps;
    /* The paper starts after 100 of 400 iterations. A run that would end first keeps that share. */
    if (!rap_settings_get(run->settings, "rap.start") && search->start >= run->iterations)
        search->start = run->iterations / 4;
    run->schedule.inner_steps = search->steps;
    run->schedule.late_start = search->start;
    return true;
}

static rap_tensor *search_emit(rap_site *site, void *config, rap_tensor *image)
{
    search_config *search = config;
    search->centre = rap_keep(image);
    rap_node *jitter = rap_launch(site->graph, RAP_STEP_JITTER, site->subjects,
                                  rap_keep(rap_scratch_like(site->graph, image)));
    jitter->in[1] = image;
    jitter->in[2] = search->last;
    jitter->params.jitter.radius = rap_levels(search->eps);
    jitter->params.jitter.noise = search->init == INIT_RANDOM ? rap_levels(search->eps) : 0.0F;
    jitter->params.jitter.lean = rap_levels(search->lean);
    jitter->params.jitter.start = (int)search->start;
    return jitter->out[0];
}

static void search_emit_inner(rap_site *site, void *config, rap_tensor *point, rap_tensor *gradient)
{
    const search_config *search = config;
    rap_site_step(site, point, gradient, -rap_levels(search->step), search->centre,
                  rap_levels(search->eps));
}

#define SEARCH_HOOKS                                                                               \
    .family = "rap", .defaults = RAP_DEFAULTS("iterations", "400", "step", "2/255"),               \
    .library_defaults = RAP_DEFAULTS("iterations", "400", "step", "2/255"),                        \
    .resolve = search_resolve, .emit[RAP_STAGE_OFFSET] = search_emit, .search = search_emit_inner

#define PUBLISHED                                                                                  \
    .paper = "Qin et al., NeurIPS 2022",                                                           \
    .variants = "The paper starts the search from no offset and uses the outer loss in it; the "   \
                "authors' code does neither."

const rap_method rap_method_rap = {
    .name = "rap",
    .summary = "reverse adversarial perturbation: the gradient at the worst point nearby",
    .options = early_options,
    PUBLISHED,
    SEARCH_HOOKS,
};

const rap_method rap_method_rap_ls = {
    .name = "rap-ls",
    .summary = "rap with a late start",
    .options = late_options,
    PUBLISHED,
    SEARCH_HOOKS,
};

static void fast_prepare(rap_site *site, void *config)
{
    ((search_config *)config)->last = rap_keep(rap_scratch_like(site->graph, site->clean));
}

static rap_tensor *fast_remember(rap_site *site, void *config, rap_tensor *gradient)
{
    rap_blend_to(site->graph, ((const search_config *)config)->last,
                 (rap_blending){gradient, .keep = 1.0F});
    return gradient;
}

const rap_method rap_method_rap_fast = {
    .name = "rap-fast",
    .summary = "rap-ls with the last iteration's gradient in place of the inner search",
    .paper = "ours, after Qin et al., NeurIPS 2022",
    .variants = "PGN also steps back from a noisy point, by a gradient of its own. MEF reuses the "
                "last iteration's, for each of 20 samples.",
    .options = fast_options,
    .prepare = fast_prepare,
    .emit[RAP_STAGE_MERGE] = fast_remember,
    SEARCH_HOOKS,
};
