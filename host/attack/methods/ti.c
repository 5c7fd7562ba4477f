#include <math.h>

#include "host/attack/site.h"

typedef struct {
    long size;
} ti_config;

static const rap_option ti_options[] = {
    {"size", RAP_ODD_INT, offsetof(ti_config, size), .preset = "5", .min = 1, .max = RAP_MAX_TAPS,
     .help = "the Gaussian's width in pixels, which spans 6 standard deviations"},
    {0},
};

static double tap(int i, int size)
{
    const double deviations = size == 1 ? 0.0 : 6.0 * i / (size - 1) - 3.0;
    return exp(-deviations * deviations / 2.0);
}

static rap_tensor *ti_emit(rap_site *site, void *config, rap_tensor *gradient)
{
    const int size = (int)((const ti_config *)config)->size;
    rap_node *blur =
        rap_launch(site->graph, RAP_STEP_BLUR, gradient, rap_scratch_like(site->graph, gradient));
    double total = 0.0;
    for (int i = 0; i < size; i++)
        total += tap(i, size);
    for (int i = 0; i < size; i++)
        blur->params.blur.taps[i] = (float)(tap(i, size) / total);
    blur->params.blur.size = size;
    return blur->out[0];
}

const rap_method rap_method_ti = {
    .name = "ti",
    .summary = "translation invariance: blurs the gradient",
    .paper = "Dong et al., CVPR 2019",
    .variants = "The RAP code has the size 5, the VT and Admix authors 7, and TransferAttack 15.",
    .options = ti_options,
    .emit[RAP_STAGE_FILTER] = ti_emit,
};
