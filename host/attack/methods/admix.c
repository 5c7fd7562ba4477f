/* As the RAP authors' code does it: partners are clean images, and the mixture is clipped. */
#include "host/attack/method.h"

typedef struct {
    long partners;
    double weight;
} admix_config;

static const rap_option admix_options[] = {
    {"partners", RAP_INT, offsetof(admix_config, partners), .preset = "3", .min = 1, .max = 1000,
     .help = "mixed images in each iteration"},
    {"weight", RAP_REAL, offsetof(admix_config, weight), .preset = "0.2", .max = 1,
     .help = "how much of the partner is added"},
    {0},
};

static long admix_copies(const void *config)
{
    return ((const admix_config *)config)->partners;
}

static rap_tensor *admix_emit(rap_site *site, const void *config, rap_tensor *image)
{
    rap_node *draw = rap_launch(site->graph, RAP_STEP_DRAW_PARTNER, site->subjects,
                                rap_scratch(site->graph, RAP_I32, 1, 1, 1));
    draw->in[1] = site->pool_labels;
    return rap_mix(site->graph, image, (float)((const admix_config *)config)->weight, site->pool,
                   draw->out[0]);
}

const rap_method rap_method_admix = {
    .name = "admix",
    .summary = "adds a little of an image of another class; implies si",
    .paper = "Wang et al., ICCV 2021",
    .stage = RAP_STAGE_MIX,
    .implies = "si",
    .options = admix_options,
    .needs_partners = true,
    .copies = admix_copies,
    .emit = admix_emit,
};
