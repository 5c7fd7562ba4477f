/* The first convolution, rewritten together with the step that presents the image to it.
 *
 * Libraries are slow on three channels, above all in the backward pass. A stride of 2 over pixels
 * is a stride of 1 over cells of 2 x 2 pixels, which that step can write at no cost.
 *
 * Rounding the input is also the largest error of a bf16 gradient. Whole levels less a whole mean
 * are exact in bf16, so the rest of the normalisation moves into the weights and the bias. */
#include <math.h>

#include "host/graph/ops.h"
#include "host/graph/passes.h"
#include "kernels/present.h"

static void rewrite_filter(rap_graph *graph, rap_filter *filter, const rap_params *image)
{
    const rap_filter old = *filter;
    const int cell = image->present.cell;
    filter->inputs = (int)rap_round_up((size_t)3 * cell * cell, graph->backend->channel_multiple);
    filter->height = rap_ceil_div(old.height, cell);
    filter->width = rap_ceil_div(old.width, cell);
    float *weights = rap_graph_alloc(graph, rap_filter_count(filter), sizeof *weights);
    float *bias = rap_graph_alloc(graph, old.outputs, sizeof *bias);
    const float *source = old.weights;
    for (size_t o = 0; weights && bias && o < (size_t)old.outputs; o++) {
        double offset = old.bias ? old.bias[o] : 0.0;
        for (int c = 0; c < 3; c++)
            for (int tap = 0; tap < old.height * old.width; tap++) {
                const int y = tap / old.width, x = tap % old.width,
                          channel = 3 * (y % cell * cell + x % cell) + c;
                const float weight = *source++ * image->present.gain[c];
                weights[((o * filter->inputs + channel) * filter->height + y / cell) *
                            filter->width +
                        x / cell] = weight;
                offset -= (double)weight * image->present.padding[c];
            }
        bias[o] = (float)offset;
    }
    filter->weights = weights;
    filter->bias = bias;
}

void rap_fold_stem(rap_graph *graph, rap_node *conv)
{
    rap_node *producer = rap_sole_producer(conv, RAP_IN_X);
    if (!producer || conv->filter.groups != 1 || conv->filter.flat ||
        producer->op->kind != RAP_STEP_PRESENT ||
        (producer->params.parts & (RAP_PART_NORMALISE | RAP_PART_CELLS)) != RAP_PART_NORMALISE)
        return;
    const rap_window window = conv->params.window;
    rap_params *image = &producer->params;
    image->parts |= RAP_PART_CELLS;
    image->present.cell = window.stride % RAP_LARGEST_CELL == 0 ? RAP_LARGEST_CELL : 1;
    image->present.top = window.top;
    image->present.left = window.left;
    for (int c = 0; c < 3; c++)
        image->present.padding[c] = image->present.mean[c] - rintf(image->present.mean[c]);
    rewrite_filter(graph, &conv->filter, image);
    for (int c = 0; c < 3; c++) {
        image->present.mean[c] = rintf(image->present.mean[c]);
        image->present.gain[c] = 1.0F;
    }

    const int stride = window.stride / image->present.cell;
    conv->params.window =
        (rap_window){.height = conv->filter.height, .width = conv->filter.width, .stride = stride};
    rap_tensor *cells = producer->out[0];
    cells->h = (conv->out[0]->h - 1) * stride + conv->filter.height;
    cells->w = (conv->out[0]->w - 1) * stride + conv->filter.width;
    cells->c = conv->filter.inputs;
}
