/* ResNet (He et al., CVPR 2016) as torchvision and timm build it: a bottleneck's stride is on its
 * 3x3 convolution. */
#include "models/layers.h"

typedef struct {
    int blocks[4];
    bool bottleneck;
} resnet;

/* BLOCK.convINDEX, then BLOCK.bnINDEX. */
static rap_tensor *conv_norm(rap_builder *b, const char *block, int index, rap_tensor *x,
                             int outputs, int size, int stride)
{
    x = rap_conv_layer(b, rap_name(b, "%sconv%d", block, index), x, outputs,
                       rap_square_window(size, stride, size / 2), false);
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
        x = rap_relu(graph, conv_norm(b, block, 1, x, width, 1, 1));
        x = rap_relu(graph, conv_norm(b, block, 2, x, width, 3, stride));
        x = conv_norm(b, block, 3, x, outputs, 1, 1);
    } else {
        x = rap_relu(graph, conv_norm(b, block, 1, x, width, 3, stride));
        x = conv_norm(b, block, 2, x, outputs, 3, 1);
    }
    return rap_relu(graph, rap_add(graph, x, shortcut));
}

static rap_tensor *build(rap_builder *b, const void *variant, rap_tensor *x)
{
    const resnet *net = variant;
    x = rap_relu(b->graph, conv_norm(b, "", 1, x, 64, 7, 2));
    x = rap_max_pool_layer(b->graph, x, rap_square_window(3, 2, 1));
    for (int stage = 0; stage < 4; stage++)
        for (int i = 0; i < net->blocks[stage]; i++)
            x = residual_block(b, net, rap_name(b, "layer%d.%d.", stage + 1, i), x, 64 << stage,
                               stage > 0 && i == 0 ? 2 : 1);
    return rap_classifier_head(b, "fc", x);
}

const rap_architecture rap_resnets[] = {
    {"resnet18", build, &(const resnet){{2, 2, 2, 2}, false}, 224},
    {"resnet34", build, &(const resnet){{3, 4, 6, 3}, false}, 224},
    {"resnet50", build, &(const resnet){{3, 4, 6, 3}, true}, 224},
    {"resnet101", build, &(const resnet){{3, 4, 23, 3}, true}, 224},
    {"resnet152", build, &(const resnet){{3, 8, 36, 3}, true}, 224},
    {0},
};
