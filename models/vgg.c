/* VGG (Simonyan and Zisserman, ICLR 2015) with timm's parameters in torchvision's graph. Above 224
 * pixels the two differ: timm slides its head over the last map, and torchvision, which the RAP
 * paper used, pools that map to 7 x 7 first. */
#include "models/layers.h"

typedef struct {
    int convs[5];
    bool normalised;
} vgg;

static rap_tensor *build(rap_builder *b, const void *variant, rap_tensor *x)
{
    static const int widths[] = {64, 128, 256, 512, 512};
    const vgg *net = variant;
    rap_graph *graph = b->graph;
    for (int stage = 0, index = 0; stage < 5;
         stage++, index++) { /* ReLUs and pools have numbers too */
        for (int i = 0; i < net->convs[stage]; i++, index++) {
            rap_tensor *input = x;
            x = rap_conv_layer(b, rap_name(b, "features.%d", index++), x, widths[stage],
                               rap_square_window(3, 1, 1), true);
            if (net->normalised)
                x = rap_batch_norm(b, rap_name(b, "features.%d", index++), x);
            x = rap_name_layer(b, rap_name(b, "conv%d_%d", stage + 1, i + 1), input,
                               rap_relu(graph, x));
        }
        x = rap_max_pool_layer(graph, x, rap_square_window(2, 2, 0));
    }
    x = rap_adaptive_pool(graph, x, 7, 7);
    x = rap_relu(graph,
                 rap_conv_layer(b, "pre_logits.fc1", x, 4096, rap_square_window(7, 1, 0), true));
    x = rap_relu(graph, rap_linear(b, "pre_logits.fc2", x, 4096));
    return rap_classifier_head(b, "head.fc", x);
}

#define VGG(name, ...)                                                                             \
    {name, build, &(const vgg){{__VA_ARGS__}, false}, .size = 224},                                \
        {name "_bn", build, &(const vgg){{__VA_ARGS__}, true}, .size = 224, .epsilon = 1e-5F}

const rap_architecture rap_vggs[] = {
    VGG("vgg11", 1, 1, 2, 2, 2),
    VGG("vgg13", 2, 2, 2, 2, 2),
    VGG("vgg16", 2, 2, 3, 3, 3),
    VGG("vgg19", 2, 2, 4, 4, 4),
    {0},
};
