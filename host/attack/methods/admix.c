/* As the RAP authors' code does it: partners are clean images, and the mixture is clipped. */
#include "host/attack/site.h"

typedef struct {
    long partners;
    double weight;
    bool clip;
} admix_config;

static const rap_option admix_options[] = {
    {"partners", RAP_INT, offsetof(admix_config, partners), .preset = "3", .min = 1, .max = 1000,
     .help = "mixed images in each iteration"},
    {"weight", RAP_REAL, offsetof(admix_config, weight), .preset = "0.2", .max = 1,
     .help = "how much of the partner is added"},
    {"clip", RAP_FLAG, offsetof(admix_config, clip), .preset = "true",
     .help = "clip the mixture to the range of pixels"},
    {0},
};

static bool admix_resolve(void *config, rap_config *run, rap_error *error)
{
    (void)error;
    run->schedule.mixes = ((const admix_config *)config)->partners;
    run->schedule.partners = true;
    return true;
}

static rap_tensor *admix_emit(rap_site *site, void *config, rap_tensor *image)
{
    const admix_config *admix = config;
    return rap_mix(site->graph, image, (float)admix->weight, admix->clip, site->pool,
                   rap_site_partner(site));
}

const rap_method rap_method_admix = {
    .name = "admix",
    .summary = "adds a little of an image of another class; implies si",
    .paper = "Wang et al., ICCV 2021",
    .variants = "The authors and TransferAttack do not clip, and mix with the batch's current "
                "iterates, of any class.",
    .implies = "si",
    .options = admix_options,
    .library_defaults = RAP_DEFAULTS("admix.clip", "false"),
    .resolve = admix_resolve,
    .emit[RAP_STAGE_MIX] = admix_emit,
};
