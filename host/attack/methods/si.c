#include "host/attack/method.h"

typedef struct {
    long scales;
} si_config;

static const rap_option si_options[] = {
    {"scales", RAP_INT, offsetof(si_config, scales), .preset = "5", .min = 1, .max = 30,
     .help = "copies, each half as bright as the one before"},
    {0},
};

static long si_copies(const void *config)
{
    return ((const si_config *)config)->scales;
}

static rap_tensor *si_emit(rap_site *site, const void *config, rap_tensor *image)
{
    (void)config;
    return rap_halve(site->graph, image);
}

const rap_method rap_method_si = {
    .name = "si",
    .summary = "scale invariance: averages over dimmed copies",
    .paper = "Lin et al., ICLR 2020",
    .stage = RAP_STAGE_SCALE,
    .options = si_options,
    .copies = si_copies,
    .emit = si_emit,
};
