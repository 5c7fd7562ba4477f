#include <math.h>

#include "host/attack/site.h"
#include "kernels/kernel.h"

typedef struct {
    int preset;
    double probability, canvas;
} di_config;

enum { PRESET_RAP = 0, SHRINKING_RANGE = 29 };

static const char *const names[] = {
    "rap", "vt", "transferattack", "rdi", "linbp", "blackboxbench", "everywhere", NULL};

/* All but the first resize the canvas back to the image's size. */
static const struct {
    double probability, canvas;
    bool bilinear;
    bool flush;   /* the image may fill the canvas, or touch its far edges */
    bool shrinks; /* all of a scale's copies alike */
} presets[] = {
    {0.7, 330.0 / 299, false, false, false}, {0.5, 331.0 / 299, false, false, false},
    {0.5, 1.1, true, false, false},          {1.0, 340.0 / 299, false, false, false},
    {0.5, 256.0 / 224, false, true, false},  {0.5, 299.0 / 224, false, true, false},
    {0.7, 1.0, false, false, true},
};

static const rap_option di_options[] = {
    {"preset", RAP_CHOICE, offsetof(di_config, preset), .preset = "rap", .choices = names,
     .help = "whose version"},
    {"probability", RAP_REAL, offsetof(di_config, probability), .max = 1,
     .help = "the chance that a copy is transformed; by default the preset's"},
    {"canvas", RAP_REAL, offsetof(di_config, canvas), .min = 1, .max = 4,
     .help = "the canvas's side over the image's; likewise"},
    {0},
};

static bool di_resolve(void *config, rap_config *run, rap_error *error)
{
    (void)error;
    di_config *di = config;
    if (!rap_settings_get(run->settings, "di.probability"))
        di->probability = presets[di->preset].probability;
    if (!rap_settings_get(run->settings, "di.canvas"))
        di->canvas = presets[di->preset].canvas;
    /* Where the size stays, each image can toss a coin of its own. */
    run->schedule.chance = di->preset == PRESET_RAP ? di->probability : di->probability > 0.0;
    return true;
}

static int canvas_side(const di_config *di, int side)
{
    return (int)floor(side * di->canvas + 1e-9); /* 299 * (330 / 299) may fall just short */
}

static rap_tensor *enlarge(rap_site *site, const di_config *di, rap_tensor *image)
{
    const int height = canvas_side(di, image->h), width = canvas_side(di, image->w);
    rap_node *draw = rap_launch(site->graph, RAP_STEP_DRAW_PLACEMENT, site->subjects,
                                rap_scratch(site->graph, RAP_I32, 1, 1, 4));
    draw->params.placement.height = image->h;
    draw->params.placement.width = image->w;
    draw->params.placement.canvas_height = height;
    draw->params.placement.canvas_width = width;
    return rap_place(site->graph, image, draw->out[0], height, width);
}

static rap_tensor *di_emit(rap_site *site, void *config, rap_tensor *image)
{
    const di_config *di = config;
    if (di->preset == PRESET_RAP)
        return enlarge(site, di, image);
    rap_warp_params p = {RAP_WARP_RESIZE, .resize = {.bilinear = presets[di->preset].bilinear,
                                                     .flush = presets[di->preset].flush,
                                                     .shared = presets[di->preset].shrinks,
                                                     .chance = (float)di->probability}};
    for (int axis = 0; axis < 2; axis++) {
        const int side = axis ? image->w : image->h;
        p.resize.canvas[axis] = canvas_side(di, side);
        p.resize.least[axis] = p.resize.shared ? rap_greater(side - SHRINKING_RANGE, 1) : side;
        p.resize.sizes[axis] = p.resize.canvas[axis] - p.resize.least[axis] + p.resize.flush;
    }
    return rap_warp_by(site->graph, image, rap_plan_warp(site->graph, site->subjects, image, p))
        ->out[0];
}

const rap_method rap_method_di = {
    .name = "di",
    .summary = "diverse inputs: a random enlargement at a random place on a black canvas",
    .paper = "Xie et al., CVPR 2019",
    .variants = "Implementations differ in canvas, chance and interpolation; di.preset has each.",
    .options = di_options,
    .resolve = di_resolve,
    .emit[RAP_STAGE_DIVERSIFY] = di_emit,
};
