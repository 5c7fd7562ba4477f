/* TTP's generator (Naseer et al., ICCV 2021), which maps an image to an image. */
#include "models/layers.h"

/* MODULE.INDEX is the convolution, and the next index its batch norm. */
static rap_tensor *conv_norm(rap_builder *b, const char *module, int index, rap_tensor *x,
                             int outputs, rap_window window)
{
    x = rap_conv_layer(b, rap_name(b, "%s.%d", module, index), x, outputs, window, false);
    return rap_batch_norm(b, rap_name(b, "%s.%d", module, index + 1), x);
}

static rap_tensor *build(rap_builder *b, const void *variant, rap_tensor *x)
{
    (void)variant;
    rap_graph *graph = b->graph;
    const int height = x->h, width = x->w;
    const rap_window wide = rap_square_window(7, 1, 0), narrow = rap_square_window(3, 1, 0);
    x = rap_relu(graph, conv_norm(b, "block1", 1, rap_reflect(graph, x, 3), 64, wide));
    for (int i = 2; i <= 3; i++)
        x = rap_relu(graph, conv_norm(b, rap_name(b, "block%d", i), 0, x, 2 * x->c,
                                      rap_square_window(3, 2, 1)));
    for (int i = 1; i <= 6; i++) {
        const char *block = rap_name(b, "resblock%d.block", i);
        rap_tensor *y =
            rap_relu(graph, conv_norm(b, block, 1, rap_reflect(graph, x, 1), x->c, narrow));
        x = rap_add(graph, conv_norm(b, block, 6, rap_reflect(graph, y, 1), x->c, narrow), x);
    }
    for (int i = 1; i <= 2; i++) {
        const float *weights =
            rap_parameter_of(b, rap_name(b, "upsampl%d.0", i), "weight", x->c, x->c / 2, 3, 3);
        x = rap_double_conv(graph, x, x->c / 2, weights);
        x = rap_relu(graph, rap_batch_norm(b, rap_name(b, "upsampl%d.1", i), x));
    }
    x = rap_conv_layer(b, "blockf.1", rap_reflect(graph, x, 3), 3, wide, true);
    x = rap_apply(graph, rap_multiply(graph, x, 2.0F), RAP_SIGMOID, 0.0F,
                  0.0F); /* (tanh + 1) / 2 */
    /* The sides have grown to multiples of 4. The top rows and the right columns go. */
    return rap_crop(graph, x, x->h - height, 0, height, width);
}

const rap_architecture rap_generators[] = {
    {"ttp", build, .size = 32, .epsilon = 1e-5F, .purifier = true},
    {0},
};
