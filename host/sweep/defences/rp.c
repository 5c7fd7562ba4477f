/* As its authors entered it in the NIPS 2017 competition, scaled from 299 pixels to any size. */
#include <math.h>

#include "host/sweep/defence.h"
#include "kernels/random.h"

static const rap_option rp_options[] = {
    {"rounds", RAP_INT, 0, .preset = "30", .min = 1, .max = 1e6,
     .help = "whose probabilities are averaged"},
    {0},
};

static int canvas_side(int side)
{
    return side * 331 / 299;
}

static int enlarged(uint32_t word, int side)
{
    const int least = side * 310 / 299;
    return least + rap_below(word, canvas_side(side) - least);
}

static bool rp_apply(const rap_defence_use *use, const rap_defence_block *block, rap_error *error)
{
    (void)use, (void)error;
    const int rows = canvas_side(block->height), columns = canvas_side(block->width);
    float *output = block->output;
    for (size_t n = 0; n < block->count; n++) {
        const rap_random random =
            rap_draw(block->keys[n], RAP_STREAM_DEFENCE, block->round, block->position, 0);
        const int height = enlarged(random.word[0], block->height),
                  width = enlarged(random.word[0], block->width);
        const int top = rap_below(random.word[1], rows - height + 1),
                  left = rap_below(random.word[2], columns - width + 1);
        const bool flipped = rap_below(random.word[3], 2);
        for (int y = -top; y < rows - top; y++)
            for (int x = -left; x < columns - left; x++) {
                const bool inside = y >= 0 && y < height && x >= 0 && x < width;
                const int column = x * block->width / width;
                const size_t pixel =
                    (n * block->height + y * block->height / height) * block->width +
                    (flipped ? block->width - 1 - column : column);
                for (size_t c = 0; c < 3; c++)
                    *output++ = inside ? block->input[3 * pixel + c] : 127.5F;
            }
    }
    return true;
}

static long rp_rounds(const void *config)
{
    return *(const long *)config;
}

static void add_probabilities(const float *logits, int classes, float *tally)
{
    const float top = logits[rap_prediction(logits, classes)];
    float total = 0.0F;
    for (int c = 0; c < classes; c++)
        total += expf(logits[c] - top);
    for (int c = 0; c < classes; c++)
        tally[c] += expf(logits[c] - top) / total;
}

/* Logarithms, so that a margin is on the scale of logits. */
static int32_t rp_decide(const void *config, int classes, float *tally)
{
    (void)config;
    for (int c = 0; c < classes; c++)
        tally[c] = logf(fmaxf(tally[c], 1e-37F));
    return rap_prediction(tally, classes);
}

const rap_defence rap_defence_rp = {
    .name = "rp",
    .summary = "random flipping, resizing and grey padding (Xie et al., ICLR 2018)",
    .options = rp_options,
    .apply = rp_apply,
    .side = canvas_side,
    .rounds = rp_rounds,
    .tally = add_probabilities,
    .decide = rp_decide,
};
