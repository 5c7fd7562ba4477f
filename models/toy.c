/* A tiny residual network for tests. With SiLU it is smooth, so two correct implementations of an
 * attack stay together for a whole run; with ReLU and max pooling it has a real ResNet's steps. */
#include "models/layers.h"

static rap_tensor *conv_norm(rap_builder *b, const char *name, rap_tensor *x, int outputs, int size,
                             int stride)
{
    x = rap_conv_layer(b, rap_name(b, "%s.0", name), x, outputs,
                       rap_square_window(size, stride, size / 2), false);
    return rap_batch_norm(b, rap_name(b, "%s.1", name), x);
}

static rap_tensor *silu(rap_graph *graph, rap_tensor *x)
{
    return rap_apply(graph, x, RAP_SILU, 0.0F, 0.0F);
}

static rap_tensor *build(rap_builder *b, const void *variant, rap_tensor *x)
{
    rap_graph *graph = b->graph;
    const bool smooth = *(const bool *)variant;
    rap_activator *activate = smooth ? silu : rap_relu;

    /* Its parts have the names at which methods act on a ResNet. */
    rap_tensor *y = activate(graph, conv_norm(b, "stem", x, 8, 7, 2));
    if (!smooth)
        y = rap_max_pool_layer(graph, y, rap_square_window(3, 2, 1));
    x = rap_name_layer(b, "layer2", x, rap_name_layer(b, "layer2.1", x, y));
    rap_tensor *shortcut = conv_norm(b, "shortcut", x, 16, 1, 2);
    y = conv_norm(b, "widen", activate(graph, conv_norm(b, "down", x, 8, 3, 2)), 16, 1, 1);
    x = rap_end_block(b, "layer3.1", x, y, shortcut, activate, false);
    x = rap_end_block(b, "layer3.2", x, conv_norm(b, "mix", x, 16, 3, 1), x, activate, false);
    return rap_classifier_head(b, "fc", x);
}

const rap_architecture rap_toys[] = {
    {"toy_smooth", build, &(const bool){true}, .size = 32, .epsilon = 1e-5F},
    {"toy_relu", build, &(const bool){false}, .size = 32, .epsilon = 1e-5F},
    {0},
};
