#include "host/attack/mixup.h"
#include "kernels/paint.h"

/* Its struct is one long. */
static const rap_option everywhere_options[] = {
    {"cells", RAP_INT, 0, .preset = "4", .min = 1, .max = RAP_CELLS,
     .help = "of a 3 x 3 grid that are attacked alone, beside the whole image"},
    {0},
};

/* A variant for each turn while the clean features are stored, and later a random one. */
static rap_tensor *vary(rap_site *site, int copies, rap_tensor *image)
{
    rap_node *draw = rap_launch(site->graph, RAP_STEP_DRAW_CELL, site->subjects,
                                rap_scratch(site->graph, RAP_I32, 1, 1, 1));
    draw->params.cell.copies = copies;
    site->variant = draw->out[0];
    return rap_paint_over(site->graph, site->subjects, image, RAP_PAINT_CELL, site->variant)
        ->out[0];
}

static rap_tensor *each_variant(rap_site *site, rap_tensor *image)
{
    return vary(site, 0, image);
}

static bool everywhere_resolve(void *config, rap_config *run, rap_error *error)
{
    (void)error;
    rap_mixing *mixing = rap_config_of(run, "cfm");
    mixing->variants = 1 + RAP_CELLS;
    mixing->each_variant = each_variant;
    rap_config_ask_copies(run, 1 + *(const long *)config);
    return true;
}

static rap_tensor *everywhere_emit(rap_site *site, void *config, rap_tensor *image)
{
    return vary(site, 1 + (int)*(const long *)config, image);
}

const rap_method rap_method_everywhere = {
    .name = "everywhere",
    .summary = "cfm on the whole image and on single cells of it, shrunk in place of RDI",
    .paper = "Zeng et al., AAAI 2025",
    .implies = "cfm",
    .options = everywhere_options,
    .defaults = RAP_DEFAULTS("step", "1.6/255", "di.preset", "everywhere"),
    .library_defaults = RAP_DEFAULTS("step", "1.6/255", "di.preset", "everywhere"),
    .resolve = everywhere_resolve,
    .emit[RAP_STAGE_TRANSFORM] = everywhere_emit,
};
