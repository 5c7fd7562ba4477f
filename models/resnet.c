/* ResNet (He et al., CVPR 2016), ResNeXt and wide ResNets as torchvision and timm build them: a
 * bottleneck's stride is on its 3x3 convolution. */
#include <math.h>

#include "models/layers.h"

/* Feature Denoising's networks (Xie et al., CVPR 2019) are padded as TensorFlow does it. */
typedef enum { TORCH, TENSORFLOW, DENOISE_STAGES, DENOISE_BLOCKS } flavour;

typedef struct {
    int blocks[4];
    bool bottleneck;
    int groups, group_width; /* of a bottleneck's 3x3 convolution in the first stage */
    flavour flavour;
} resnet;

static rap_window window_of(const resnet *net, const rap_tensor *x, int size, int stride)
{
    return net->flavour == TORCH ? rap_square_window(size, stride, size / 2)
                                 : rap_same_window(x, size, stride);
}

/* Adds a mean over all pixels, weighted by their likeness to this one. */
static rap_tensor *denoise(rap_builder *b, const char *module, rap_tensor *x, bool embedded)
{
    rap_graph *graph = b->graph;
    const rap_window point = rap_square_window(1, 1, 0);
    const int pixels = x->h * x->w, half = x->c / 2;
    rap_tensor *rows = rap_reshape(graph, x, 1, pixels, x->c), *mean = NULL;
    if (embedded) {
        rap_tensor *theta =
            rap_conv_layer(b, rap_name(b, "%s.theta", module), rows, half, point, false);
        theta = rap_multiply(graph, theta, 1.0F / sqrtf((float)half));
        rap_tensor *phi =
            rap_conv_layer(b, rap_name(b, "%s.phi", module), rows, half, point, false);
        mean = rap_matmul(graph,
                          rap_softmax_channels(graph, rap_matmul(graph, theta, false, phi, true)),
                          false, rows, false);
    } else { /* X X' X, in the cheaper order */
        mean =
            pixels > x->c
                ? rap_matmul(graph, rows, false, rap_matmul(graph, rows, true, rows, false), false)
                : rap_matmul(graph, rap_matmul(graph, rows, false, rows, true), false, rows, false);
    }
    mean = rap_conv_layer(b, rap_name(b, "%s.conv", module),
                          rap_reshape(graph, mean, x->h, x->w, x->c), x->c, point, false);
    mean = rap_multiply(graph, mean, embedded ? 1.0F : 1.0F / (float)pixels);
    return rap_add(graph, rap_batch_norm(b, rap_name(b, "%s.bn", module), mean), x);
}

/* BLOCK.convINDEX, then BLOCK.bnINDEX. */
static rap_tensor *conv_norm(rap_builder *b, const resnet *net, const char *block, int index,
                             rap_tensor *x, int outputs, int size, int stride, int groups)
{
    x = rap_grouped_conv(b, rap_name(b, "%sconv%d", block, index), x, outputs, groups,
                         window_of(net, x, size, stride));
    return rap_batch_norm(b, rap_name(b, "%sbn%d", block, index), x);
}

static rap_tensor *residual_block(rap_builder *b, const resnet *net, const char *block,
                                  rap_tensor *x, int width, int stride, bool first)
{
    rap_graph *graph = b->graph;
    const int outputs = net->bottleneck ? 4 * width : width;
    rap_tensor *input = x, *shortcut = x;
    if (stride != 1 || x->c != outputs) {
        shortcut = rap_conv_layer(b, rap_name(b, "%sdownsample.0", block), x, outputs,
                                  rap_square_window(1, stride, 0), false);
        shortcut = rap_batch_norm(b, rap_name(b, "%sdownsample.1", block), shortcut);
    }
    if (net->bottleneck) {
        const int inner = width / 64 * net->groups * net->group_width;
        x = rap_relu(graph, conv_norm(b, net, block, 1, x, inner, 1, 1, 1));
        x = rap_relu(graph, conv_norm(b, net, block, 2, x, inner, 3, stride, net->groups));
        x = conv_norm(b, net, block, 3, x, outputs, 1, 1, 1);
    } else {
        x = rap_relu(graph, conv_norm(b, net, block, 1, x, width, 3, stride, 1));
        x = conv_norm(b, net, block, 2, x, outputs, 3, 1, 1);
    }
    x = rap_end_block(b, block, input, x, shortcut, rap_relu, first);
    return net->flavour == DENOISE_BLOCKS ? denoise(b, rap_name(b, "%sdenoise", block), x, false)
                                          : x;
}

static rap_tensor *build(rap_builder *b, const void *variant, rap_tensor *x)
{
    const resnet *net = variant;
    x = rap_relu(b->graph, conv_norm(b, net, "", 1, x, 64, 7, 2, 1));
    x = rap_max_pool_layer(b->graph, x, window_of(net, x, 3, 2));
    for (int stage = 0; stage < 4; stage++) {
        rap_tensor *input = x;
        for (int i = 0; i < net->blocks[stage]; i++)
            x = residual_block(b, net, rap_name(b, "layer%d.%d.", stage + 1, i), x, 64 << stage,
                               stage > 0 && i == 0 ? 2 : 1, i == 0);
        if (net->flavour == DENOISE_STAGES)
            x = denoise(b, rap_name(b, "denoise%d", stage + 1), x, true);
        rap_name_layer(b, rap_name(b, "layer%d", stage + 1), input, x);
    }
    return rap_classifier_head(b, "fc", x);
}

#define RESNET(name, ...) {name, build, &(const resnet){__VA_ARGS__}, .size = 224, .epsilon = 1e-5F}

const rap_architecture rap_resnets[] = {
    RESNET("resnet18", {2, 2, 2, 2}, false, 1, 64, TORCH),
    RESNET("resnet34", {3, 4, 6, 3}, false, 1, 64, TORCH),
    RESNET("resnet50", {3, 4, 6, 3}, true, 1, 64, TORCH),
    RESNET("resnet101", {3, 4, 23, 3}, true, 1, 64, TORCH),
    RESNET("resnet152", {3, 8, 36, 3}, true, 1, 64, TORCH),
    RESNET("wide_resnet50_2", {3, 4, 6, 3}, true, 1, 128, TORCH),
    RESNET("wide_resnet101_2", {3, 4, 23, 3}, true, 1, 128, TORCH),
    RESNET("resnext50_32x4d", {3, 4, 6, 3}, true, 32, 4, TORCH),
    RESNET("resnext101_32x4d", {3, 4, 23, 3}, true, 32, 4, TORCH),
    RESNET("resnext101_32x8d", {3, 4, 23, 3}, true, 32, 8, TORCH),
    RESNET("resnext101_32x16d", {3, 4, 23, 3}, true, 32, 16, TORCH),
    RESNET("resnext101_64x4d", {3, 4, 23, 3}, true, 64, 4, TORCH),
    RESNET("fd_resnet152", {3, 8, 36, 3}, true, 1, 64, TENSORFLOW),
    RESNET("fd_resnet152_denoise", {3, 8, 36, 3}, true, 1, 64, DENOISE_STAGES),
    RESNET("fd_resnext101_denoise_all", {3, 4, 23, 3}, true, 32, 8, DENOISE_BLOCKS),
    {0},
};
