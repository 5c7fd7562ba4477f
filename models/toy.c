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
    rap_tensor *(*activate)(rap_graph *, rap_tensor *) = smooth ? silu : rap_relu;

    x = activate(graph, conv_norm(b, "stem", x, 8, 7, 2));
    if (!smooth)
        x = rap_max_pool_layer(graph, x, rap_square_window(3, 2, 1));
    rap_tensor *shortcut = conv_norm(b, "shortcut", x, 16, 1, 2);
    x = activate(graph, conv_norm(b, "down", x, 8, 3, 2));
    x = activate(graph, rap_add(graph, conv_norm(b, "widen", x, 16, 1, 1), shortcut));
    x = activate(graph, rap_add(graph, conv_norm(b, "mix", x, 16, 3, 1), x));
    return rap_classifier_head(b, "fc", x);
}

const rap_architecture rap_toys[] = {
    {"toy_smooth", build, &(const bool){true}, .size = 32, .epsilon = 1e-5F},
    {"toy_relu", build, &(const bool){false}, .size = 32, .epsilon = 1e-5F},
    {0},
};
