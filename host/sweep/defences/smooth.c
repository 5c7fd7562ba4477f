#include <math.h>

#include "host/base/statistics.h"
#include "host/sweep/defence.h"

typedef struct {
    double sigma, alpha;
    long draws;
} smooth_config;

static const rap_option smooth_options[] = {
    {"sigma", RAP_REAL, offsetof(smooth_config, sigma), .preset = "0.5", .max = 10,
     .help = "of the noise, on pixels in [0, 1]"},
    {"draws", RAP_INT, offsetof(smooth_config, draws), .preset = "1000", .min = 1, .max = 1e6,
     .help = "that vote"},
    {"alpha", RAP_REAL, offsetof(smooth_config, alpha), .preset = "0.001", .max = 1,
     .help = "it abstains at a larger p-value"},
    {0},
};

static bool smooth_apply(const rap_defence_use *use, const rap_defence_block *block,
                         rap_error *error)
{
    (void)error;
    rap_add_noise(block, (float)(255.0 * ((const smooth_config *)&use->config)->sigma), INFINITY);
    return true;
}

static long smooth_rounds(const void *config)
{
    return ((const smooth_config *)config)->draws;
}

static void add_vote(const float *logits, int classes, float *tally)
{
    tally[rap_prediction(logits, classes)]++;
}

/* The scores are shares of the votes. */
static int32_t smooth_decide(const void *config, int classes, float *tally)
{
    const smooth_config *smooth = config;
    const int32_t best = rap_prediction(tally, classes);
    float next = 0.0F;
    for (int c = 0; c < classes; c++)
        next = c == best ? next : fmaxf(next, tally[c]);
    const bool sure = rap_sign_test(tally[best], next) <= smooth->alpha;
    for (int c = 0; c < classes; c++)
        tally[c] /= (float)smooth->draws;
    return sure ? best : -1;
}

const rap_defence rap_defence_smooth = {
    .name = "smooth",
    .summary = "randomized smoothing (Cohen et al., ICML 2019)",
    .options = smooth_options,
    .apply = smooth_apply,
    .rounds = smooth_rounds,
    .tally = add_vote,
    .decide = smooth_decide,
};
