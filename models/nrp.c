/* The Neural Representation Purifier (Naseer et al., CVPR 2020), which maps an image to an image.
 */
#include "models/layers.h"

enum { BLOCKS = 23, WIDTH = 64, GROWTH = 32 };

static rap_tensor *conv(rap_builder *b, const char *name, rap_tensor *x, int outputs)
{
    return rap_conv_layer(b, name, x, outputs, rap_square_window(3, 1, 1), true);
}

static rap_tensor *add_fifth(rap_graph *graph, rap_tensor *x, rap_tensor *change)
{
    return rap_add(graph, rap_multiply(graph, change, 0.2F), x);
}

static rap_tensor *dense_block(rap_builder *b, const char *block, rap_tensor *x)
{
    rap_tensor *joined = x;
    for (int i = 1; i <= 4; i++) {
        rap_tensor *y = conv(b, rap_name(b, "%s.conv%d", block, i), joined, GROWTH);
        joined = rap_concat(b->graph, joined, rap_apply(b->graph, y, RAP_LEAKY_RELU, 0.2F, 0.0F));
    }
    return add_fifth(b->graph, x, conv(b, rap_name(b, "%s.conv5", block), joined, WIDTH));
}

static rap_tensor *build_dense(rap_builder *b, const void *variant, rap_tensor *x)
{
    (void)variant;
    x = conv(b, "conv_first", x, WIDTH);
    for (int i = 0; i < BLOCKS; i++) {
        rap_tensor *y = x;
        for (int k = 1; k <= 3; k++)
            y = dense_block(b, rap_name(b, "RRDB_trunk.%d.RDB%d", i, k), y);
        x = add_fifth(b->graph, x, y);
    }
    return conv(b, "trunk_conv", x, 3);
}

static rap_tensor *build_residual(rap_builder *b, const void *variant, rap_tensor *x)
{
    (void)variant;
    x = rap_apply(b->graph, conv(b, "conv_first", x, WIDTH), RAP_LEAKY_RELU, 0.1F, 0.0F);
    for (int i = 0; i < BLOCKS; i++) {
        rap_tensor *y =
            rap_relu(b->graph, conv(b, rap_name(b, "recon_trunk.%d.conv1", i), x, WIDTH));
        x = rap_add(b->graph, conv(b, rap_name(b, "recon_trunk.%d.conv2", i), y, WIDTH), x);
    }
    return conv(b, "conv_last", x, 3);
}

const rap_architecture rap_purifiers[] = {
    {"nrp", build_dense, .size = 32, .purifier = true},
    {"nrp_resg", build_residual, .size = 32, .purifier = true},
    {0},
};
