/* As the RAP authors' code does it: the enlarged canvas goes to the network as it is. */
#include <math.h>

#include "host/attack/method.h"

typedef struct {
    double probability, canvas;
} di_config;

static const rap_option di_options[] = {
    {"probability", RAP_REAL, offsetof(di_config, probability), .preset = "0.7", .max = 1,
     .help = "the chance that a copy is transformed"},
    {"canvas", RAP_REAL, offsetof(di_config, canvas), .preset = "330/299", .min = 1, .max = 4,
     .help = "the canvas's side over the image's"},
    {0},
};

static int canvas_side(const di_config *config, int side)
{
    return (int)floor(side * config->canvas + 1e-9); /* 299 * (330 / 299) may fall just short */
}

static rap_tensor *di_emit(rap_site *site, const void *config, rap_tensor *image)
{
    const int height = canvas_side(config, image->h), width = canvas_side(config, image->w);
    rap_node *draw = rap_launch(site->graph, RAP_STEP_DRAW_PLACEMENT, site->subjects,
                                rap_scratch(site->graph, RAP_I32, 1, 1, 4));
    draw->params.placement.height = image->h;
    draw->params.placement.width = image->w;
    draw->params.placement.canvas_height = height;
    draw->params.placement.canvas_width = width;
    return rap_place(site->graph, image, draw->out[0], height, width);
}

static double di_chance(const void *config)
{
    return ((const di_config *)config)->probability;
}

const rap_method rap_method_di = {
    .name = "di",
    .summary = "diverse inputs: a random enlargement at a random place on a black canvas",
    .paper = "Xie et al., CVPR 2019",
    .stage = RAP_STAGE_TRANSFORM,
    .options = di_options,
    .emit = di_emit,
    .chance = di_chance,
};
