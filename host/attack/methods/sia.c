#include "host/attack/site.h"

typedef struct {
    long copies, operations;
} sia_config;

static const rap_option sia_options[] = {
    RAP_COPIES_OPTION("20"),
    {"operations", RAP_INT, offsetof(sia_config, operations), .preset = "10", .min = 1, .max = 10,
     .help = "a block undergoes one of the first N"},
    {0},
};

static rap_tensor *sia_emit(rap_site *site, void *config, rap_tensor *image)
{
    rap_graph *graph = site->graph;
    const rap_warp_params params = {RAP_WARP_BLOCKS,
                                    .operations = (int)((const sia_config *)config)->operations};
    const rap_node *plan = rap_plan_warp(graph, site->subjects, image, params);
    image = rap_low_pass_blocks(graph, rap_warp_by(graph, image, plan)->out[0], plan);
    return rap_paint_over(graph, site->subjects, image, RAP_PAINT_BLOCKS, plan->out[0])->out[0];
}

const rap_method rap_method_sia = {
    .name = "sia",
    .summary = "structure invariance: a random operation on each of 3 x 3 random blocks",
    .paper = "Wang et al., ICCV 2023",
    .variants =
        "TransferAttack has the first 7 operations only. The authors' driver has no momentum.",
    .implies = "mi",
    .options = sia_options,
    .brief = true,
    .library_defaults = RAP_DEFAULTS("sia.operations", "7"),
    .resolve = rap_resolve_copies,
    .emit[RAP_STAGE_TRANSFORM] = sia_emit,
};
