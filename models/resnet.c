/* ResNet (He et al., CVPR 2016), ResNeXt and wide ResNets as torchvision and timm build them: a bottleneck's stride is on its
 * 3x3 convolution. */
#include "models/layers.h"

typedef struct {
    int blocks[4];
    bool bottleneck;
    int groups, group_width; /* of a bottleneck's 3x3 convolution in the first stage */
} resnet;

/* BLOCK.convINDEX, then BLOCK.bnINDEX. */
static rap_tensor *conv_norm(rap_builder *b, const char *block, int index, rap_tensor *x,
                             int outputs, int size, int stride, int groups)
{
    x = rap_grouped_conv(b, rap_name(b, "%sconv%d", block, index), x, outputs, groups, rap_square_window(size, stride, size / 2));
    return rap_batch_norm(b, rap_name(b, "%sbn%d", block, index), x);
}

static rap_tensor *residual_block(rap_builder *b, const resnet *net, const char *block,
                                  rap_tensor *x, int width, int stride)
{
    rap_graph *graph = b->graph;
    const int outputs = net->bottleneck ? 4 * width : width;
    rap_tensor *shortcut = x;
    if (stride != 1 || x->c != outputs) {
        shortcut = rap_conv_layer(b, rap_name(b, "%sdownsample.0", block), x, outputs,
                                  rap_square_window(1, stride, 0), false);
        shortcut = rap_batch_norm(b, rap_name(b, "%sdownsample.1", block), shortcut);
    }
    if (net->bottleneck) {
        const int inner = width / 64 * net->groups * net->group_width;
        x = rap_relu(graph, conv_norm(b, block, 1, x, inner, 1, 1, 1));
        x = rap_relu(graph, conv_norm(b, block, 2, x, inner, 3, stride, net->groups));
        x = conv_norm(b, block, 3, x, outputs, 1, 1, 1);
    } else {
        x = rap_relu(graph, conv_norm(b, block, 1, x, width, 3, stride, 1));
        x = conv_norm(b, block, 2, x, outputs, 3, 1, 1);
    }
    return rap_relu(graph, rap_add(graph, x, shortcut));
}

static rap_tensor *build(rap_builder *b, const void *variant, rap_tensor *x)
{
    const resnet *net = variant;
    x = rap_relu(b->graph, conv_norm(b, "", 1, x, 64, 7, 2, 1));
    x = rap_max_pool_layer(b->graph, x, rap_square_window(3, 2, 1));
    for (int stage = 0; stage < 4; stage++)
        for (int i = 0; i < net->blocks[stage]; i++)
            x = residual_block(b, net, rap_name(b, "layer%d.%d.", stage + 1, i), x, 64 << stage,
                               stage > 0 && i == 0 ? 2 : 1);
    return rap_classifier_head(b, "fc", x);
}

#define RESNET(name, ...) {name, build, &(const resnet){__VA_ARGS__}, .size = 224, .epsilon = 1e-5F}

const rap_architecture rap_resnets[] = {
    RESNET("resnet18", {2, 2, 2, 2}, false, 1, 64),
    RESNET("resnet34", {3, 4, 6, 3}, false, 1, 64),
    RESNET("resnet50", {3, 4, 6, 3}, true, 1, 64),
    RESNET("resnet101", {3, 4, 23, 3}, true, 1, 64),
    RESNET("resnet152", {3, 8, 36, 3}, true, 1, 64),
    RESNET("wide_resnet50_2", {3, 4, 6, 3}, true, 1, 128),
    RESNET("wide_resnet101_2", {3, 4, 23, 3}, true, 1, 128),
    RESNET("resnext50_32x4d", {3, 4, 6, 3}, true, 32, 4),
    RESNET("resnext101_32x4d", {3, 4, 23, 3}, true, 32, 4),
    RESNET("resnext101_32x8d", {3, 4, 23, 3}, true, 32, 8),
    RESNET("resnext101_32x16d", {3, 4, 23, 3}, true, 32, 16),
    RESNET("resnext101_64x4d", {3, 4, 23, 3}, true, 64, 4),
    {0},
};
