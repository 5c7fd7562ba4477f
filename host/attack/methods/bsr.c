#include "host/attack/site.h"
#include "kernels/warps/strips.h"

typedef struct {
    long copies, strips;
    double angle;
} bsr_config;

static const rap_option bsr_options[] = {
    RAP_COPIES_OPTION("20"),
    {"strips", RAP_INT, offsetof(bsr_config, strips), .preset = "3", .min = 1,
     .max = RAP_MOST_STRIPS, .help = "on each axis"},
    {"angle", RAP_REAL, offsetof(bsr_config, angle), .preset = "24", .max = 180,
     .help = "the most degrees that a strip turns"},
    {0},
};

static rap_tensor *bsr_emit(rap_site *site, void *config, rap_tensor *image)
{
    const bsr_config *bsr = config;
    const rap_warp_params params = {RAP_WARP_STRIPS,
                                    .strips = {(int)bsr->strips, (float)(bsr->angle * M_PI / 180)}};
    const rap_node *plan = rap_plan_warp(site->graph, site->subjects, image, params);
    return rap_warp_by(site->graph, image, plan)->out[0];
}

const rap_method rap_method_bsr = {
    .name = "bsr",
    .summary = "block shuffle and rotation",
    .paper = "Wang et al., CVPR 2024",
    .variants = "This is TransferAttack's. The authors shuffle a 2 x 2 grid, and turn each block "
                "by a normal angle.",
    .implies = "mi",
    .options = bsr_options,
    .brief = true,
    .resolve = rap_resolve_copies,
    .emit[RAP_STAGE_TRANSFORM] = bsr_emit,
};
