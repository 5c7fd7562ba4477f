#include "host/attack/site.h"

static void ni_prepare(rap_site *site, void *config)
{
    (void)config;
    site->momentum = rap_site_state(site, site->clean, 0.0F);
}

static rap_tensor *ni_emit(rap_site *site, void *config, rap_tensor *image)
{
    (void)config;
    const double decay = *(const double *)rap_config_of(&site->config, "mi");
    return rap_blend_to(site->graph, NULL,
                        (rap_blending){image, site->momentum, .keep = 1.0F,
                                       .factor = rap_levels(site->config.step * decay)});
}

const rap_method rap_method_ni = {
    .name = "ni",
    .summary = "Nesterov momentum: the gradient one step of the momentum ahead",
    .paper = "Lin et al., ICLR 2020",
    .variants = "torchattack 1.7 puts the latest gradient in place of the momentum.",
    .implies = "mi",
    .brief = true,
    .prepare = ni_prepare,
    .emit[RAP_STAGE_LOOK_AHEAD] = ni_emit,
};
