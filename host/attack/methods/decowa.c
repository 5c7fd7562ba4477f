/* The centre of a 3 x 3 grid moves by a random vector, and a thin-plate spline takes the image
 * along. A first pass moves that vector down the objective's slope. */
#include <math.h>

#include "host/attack/site.h"

typedef struct {
    long copies;
    double range, rate;
    rap_tensor *shares, *change;
    const rap_node *warp; /* of the program that is being built */
} decowa_config;

/* The published rate of 0.01 is for one vector that a batch of 32 images shares, on their mean
 * loss. An image's own slope thus enters at 0.01 / 32. At the full rate it steers every copy to an
 * easy bend, and the attack loses a third of its margin. */
static const rap_option decowa_options[] = {
    RAP_COPIES_OPTION("20"),
    {"range", RAP_REAL, offsetof(decowa_config, range), .preset = "1", .max = 2,
     .help = "the most that the centre moves, in half sides"},
    {"rate", RAP_REAL, offsetof(decowa_config, rate), .preset = "0.01/32", .max = 100,
     .help = "of the step on that vector; 0 saves its gradient"},
    {0},
};

static bool decowa_resolve(void *config, rap_config *run, rap_error *error)
{
    run->schedule.tunes = ((const decowa_config *)config)->rate > 0.0;
    return rap_resolve_copies(config, run, error);
}

static double basis(double squared)
{
    return squared * log(squared + 1e-9);
}

/* The spline that is 1 at the centre and 0 at the other eight points. By symmetry it has no linear
 * part, and one weight each for the centre, the edges and the corners. */
static double spline(double x, double y)
{
    const double a = 2 * basis(2) + basis(4), b = 2 * basis(5) - 4 * basis(2),
                 c = 2 * basis(4) + basis(8) - 8 * basis(2);
    const double edge = (b - c) / (a * c - b * b), corner = (b - a) / (a * c - b * b);
    const double weights[] = {-4 * (edge + corner), edge, corner};
    double sum = 1 - 4 * basis(2) * corner;
    for (int i = -1; i <= 1; i++)
        for (int j = -1; j <= 1; j++)
            sum += weights[i * i + j * j] * basis((x - j) * (x - j) + (y - i) * (y - i));
    return sum;
}

static void decowa_prepare(rap_site *site, void *config)
{
    decowa_config *decowa = config;
    const int h = site->clean->h, w = site->clean->w;
    float *shares = rap_graph_alloc(site->graph, (size_t)h * w, sizeof *shares);
    for (int y = 0; shares && y < h; y++)
        for (int x = 0; x < w; x++)
            shares[y * w + x] =
                (float)spline(2 * x / fmax(w - 1, 1) - 1, 2 * y / fmax(h - 1, 1) - 1);
    decowa->shares = rap_constant(site->graph, RAP_F32, 1, h, w, 1, shares);
    if (site->config.schedule.tunes)
        decowa->change = rap_site_state(site, &(rap_tensor){RAP_F32, 1, 1, .c = 2}, 0.0F);
}

static rap_tensor *decowa_emit(rap_site *site, void *config, rap_tensor *image)
{
    decowa_config *decowa = config;
    rap_node *plan = rap_plan_warp(site->graph, site->subjects, image,
                                   (rap_warp_params){RAP_WARP_BEND, .range = (float)decowa->range});
    plan->in[1] = site->tuning ? NULL : decowa->change;
    rap_node *warp = rap_warp_by(site->graph, image, plan);
    warp->in[2] = decowa->shares;
    decowa->warp = warp;
    return warp->out[0];
}

static void decowa_tune(rap_site *site, void *config, rap_tensor *image)
{
    const decowa_config *decowa = config;
    if (!rap_graph_ok(site->graph))
        return;
    const rap_node *warp = decowa->warp;
    rap_tensor *gradient = rap_site_gradient(site, image, warp->out[0]);
    rap_node *slopes = rap_launch(site->graph, RAP_STEP_BEND_SLOPE, warp->in[0],
                                  rap_scratch(site->graph, RAP_F32, gradient->h, gradient->w, 2));
    slopes->in[1] = warp->in[1];
    slopes->in[2] = warp->in[2];
    slopes->in[3] = gradient;
    rap_blend_to(
        site->graph, decowa->change,
        (rap_blending){.y = rap_total(site->graph, slopes->out[0], RAP_SUM_PLAIN, true, NULL),
                       .factor = -(float)decowa->rate,
                       .above = site->log_weight,
                       .reading = RAP_AS_LOGARITHM});
}

const rap_method rap_method_decowa = {
    .name = "decowa",
    .summary = "deformation-constrained warping: a random bend, eased by one gradient step",
    .paper = "Lin et al., AAAI 2024",
    .variants = "TransferAttack gives a batch of 32 one bend, and tunes it on their mean loss at "
                "the rate 0.01.",
    .implies = "mi",
    .options = decowa_options,
    .brief = true,
    .resolve = decowa_resolve,
    .prepare = decowa_prepare,
    .emit[RAP_STAGE_TRANSFORM] = decowa_emit,
    .tune = decowa_tune,
};
