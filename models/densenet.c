/* DenseNet (Huang et al., CVPR 2017). */
#include "models/layers.h"

typedef struct {
    int layers[4], growth;
} densenet;

static rap_tensor *norm_relu(rap_builder *b, const char *norm, rap_tensor *x)
{
    return rap_relu(b->graph, rap_batch_norm(b, norm, x));
}

static rap_tensor *conv(rap_builder *b, const char *name, rap_tensor *x, int outputs, int size,
                        int stride)
{
    return rap_conv_layer(b, name, x, outputs, rap_square_window(size, stride, size / 2), false);
}

static rap_tensor *dense_layer(rap_builder *b, const char *layer, rap_tensor *x, int growth)
{
    rap_tensor *y = norm_relu(b, rap_name(b, "%s.norm1", layer), x);
    y = conv(b, rap_name(b, "%s.conv1", layer), y, 4 * growth, 1, 1);
    y = norm_relu(b, rap_name(b, "%s.norm2", layer), y);
    y = conv(b, rap_name(b, "%s.conv2", layer), y, growth, 3, 1);
    x = rap_name_layer(b, layer + (*layer ? strlen("features.") : 0), x,
                       rap_concat(b->graph, x, y));
    rap_note_skip(b, y, NULL, false);
    return x;
}

static rap_tensor *transition(rap_builder *b, int index, rap_tensor *x)
{
    x = norm_relu(b, rap_name(b, "features.transition%d.norm", index), x);
    x = conv(b, rap_name(b, "features.transition%d.conv", index), x, x->c / 2, 1, 1);
    return rap_average_pool(b->graph, x, rap_square_window(2, 2, 0), true);
}

static rap_tensor *build(rap_builder *b, const void *variant, rap_tensor *x)
{
    const densenet *net = variant;
    x = norm_relu(b, "features.norm0", conv(b, "features.conv0", x, 2 * net->growth, 7, 2));
    x = rap_max_pool_layer(b->graph, x, rap_square_window(3, 2, 1));
    for (int block = 1; block <= 4; block++) {
        rap_tensor *input = x;
        for (int i = 1; i <= net->layers[block - 1]; i++)
            x = dense_layer(b, rap_name(b, "features.denseblock%d.denselayer%d", block, i), x,
                            net->growth);
        rap_name_layer(b, rap_name(b, "denseblock%d", block), input, x);
        x = block < 4 ? transition(b, block, x) : norm_relu(b, "features.norm5", x);
    }
    return rap_classifier_head(b, "classifier", x);
}

#define DENSENET(name, ...)                                                                        \
    {name, build, &(const densenet){__VA_ARGS__}, .size = 224, .epsilon = 1e-5F}

const rap_architecture rap_densenets[] = {
    DENSENET("densenet121", {6, 12, 24, 16}, 32),
    DENSENET("densenet161", {6, 12, 36, 24}, 48),
    DENSENET("densenet169", {6, 12, 32, 32}, 32),
    DENSENET("densenet201", {6, 12, 48, 32}, 32),
    {0},
};
