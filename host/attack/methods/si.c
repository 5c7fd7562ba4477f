#include "host/attack/site.h"

typedef struct {
    long scales;
} si_config;

static const rap_option si_options[] = {
    {"scales", RAP_INT, offsetof(si_config, scales), .preset = "5", .min = 1, .max = 30,
     .help = "copies, each half as bright as the one before"},
    {0},
};

static bool si_resolve(void *config, rap_config *run, rap_error *error)
{
    (void)error;
    run->schedule.scales = ((const si_config *)config)->scales;
    return true;
}

static rap_tensor *si_emit(rap_site *site, void *config, rap_tensor *image)
{
    (void)config;
    return rap_halve(site->graph, image);
}

const rap_method rap_method_si = {
    .name = "si",
    .summary = "scale invariance: averages over dimmed copies",
    .paper = "Lin et al., ICLR 2020",
    .options = si_options,
    .resolve = si_resolve,
    .emit[RAP_STAGE_SCALE] = si_emit,
};
