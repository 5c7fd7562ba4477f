#include "host/attack/site.h"

typedef struct {
    long copies;
    double noise, spread;
} ssa_config;

static const rap_option ssa_options[] = {
    RAP_COPIES_OPTION("20"),
    {"noise", RAP_PIXELS, offsetof(ssa_config, noise), .max = 1,
     .help = "the deviation of the normal noise that comes first; by default eps"},
    {"spread", RAP_REAL, offsetof(ssa_config, spread), .preset = "0.5", .max = 1,
     .help = "each frequency is multiplied by 1 plus or minus up to this"},
    {0},
};

static bool ssa_resolve(void *config, rap_config *run, rap_error *error)
{
    if (!rap_settings_get(run->settings, "ssa.noise"))
        ((ssa_config *)config)->noise = run->eps;
    return rap_resolve_copies(config, run, error);
}

/* As its authors do, it takes the gradient at the copy for that at the image. */
static rap_tensor *ssa_emit(rap_site *site, void *config, rap_tensor *image)
{
    const ssa_config *ssa = config;
    rap_tensor *copy = rap_site_spectrum(site, image, ssa->noise, ssa->spread);
    rap_pass_through(copy, image);
    return copy;
}

const rap_method rap_method_ssa = {
    .name = "ssa",
    .summary = "spectrum simulation: noise, and a random gain for each frequency of the DCT",
    .paper = "Long et al., ECCV 2022",
    .variants =
        "The authors use no momentum; TransferAttack, which calls it SSM, and torchattack add mi.",
    .options = ssa_options,
    .brief = true,
    .resolve = ssa_resolve,
    .emit[RAP_STAGE_TRANSFORM] = ssa_emit,
};
