/* Vision transformers (Dosovitskiy et al., ICLR 2021). The tokens are one row of pixels. */
#include <math.h>

#include "models/layers.h"

typedef struct {
    int patch, width, depth, heads;
} vit;

/* The queries (0), keys (1) or values (2). timm stacks their weights;
 * the transformers library keeps them apart. */
static rap_tensor *project(rap_builder *b, const vit *net, const char *block, int which,
                           rap_tensor *x)
{
    static const char *const apart[] = {"query", "key", "value"};
    const int width = net->width, size = width / net->heads;
    const char *own = rap_name(b, "%s.attn.%s", block, apart[which]),
               *stacked = rap_name(b, "%s.attn.qkv", block);
    if (rap_weights_has(&b->model->weights, rap_name(b, "%s.weight", own))) {
        x = rap_linear(b, own, x, width);
    } else {
        const float *weights = rap_parameter_of(b, stacked, "weight", 3 * width, width, 1, 1);
        const float *bias = rap_parameter_of(b, stacked, "bias", 3 * width, 1, 1, 1);
        if (!weights || !bias)
            return x;
        x = rap_conv(b->graph, x, width, 1, rap_square_window(1, 1, 0),
                     weights + (size_t)which * width * width, bias + which * width);
    }
    return which == 0 ? rap_multiply(b->graph, x, 1.0F / sqrtf((float)size)) : x;
}

/* Only the class token is read after the last block, so that block computes no other. */
static rap_tensor *encode(rap_builder *b, const vit *net, const char *block, rap_tensor *x,
                          bool last)
{
    rap_graph *graph = b->graph;
    rap_tensor *all = rap_layer_norm_of(b, rap_name(b, "%s.norm1", block), x);
    rap_tensor *queries =
        project(b, net, block, 0, last ? rap_shift_pixels(graph, all, 0, 1) : all);
    rap_tensor *keys = project(b, net, block, 1, all), *values = project(b, net, block, 2, all);
    rap_tensor *y = rap_linear(b, rap_name(b, "%s.attn.proj", block),
                               rap_attention(graph, queries, keys, values, net->heads), net->width);
    x = last ? rap_shift_pixels(graph, x, 0, 1) : x;
    x = rap_add(graph, y, x);

    y = rap_layer_norm_of(b, rap_name(b, "%s.norm2", block), x);
    y = rap_apply(graph, rap_linear(b, rap_name(b, "%s.mlp.fc1", block), y, 4 * net->width),
                  RAP_GELU, 0.0F, 0.0F);
    return rap_add(graph, rap_linear(b, rap_name(b, "%s.mlp.fc2", block), y, net->width), x);
}

static const float *embedding(rap_builder *b, const char *name, int tokens, int width)
{
    const int64_t shape[4] = {1, tokens, width, 1};
    return rap_graph_ok(b->graph)
               ? rap_weights_get(&b->model->weights, name, shape, &b->graph->error)
               : NULL;
}

static rap_tensor *build(rap_builder *b, const void *variant, rap_tensor *x)
{
    const vit *net = variant;
    rap_graph *graph = b->graph;
    x = rap_conv_layer(b, "patch_embed.proj", x, net->width,
                       rap_square_window(net->patch, net->patch, 0), true);
    const int tokens = x->h * x->w + 1;
    const float *positions = embedding(b, "pos_embed", tokens, net->width),
                *first = embedding(b, "cls_token", 1, net->width);
    float *offsets = rap_graph_alloc(graph, (size_t)tokens * net->width, sizeof *offsets);
    for (int i = 0; positions && first && offsets && i < tokens * net->width; i++)
        offsets[i] = positions[i] + (i < net->width ? first[i] : 0.0F);
    x = rap_add(graph, rap_shift_pixels(graph, x, 1, tokens),
                rap_constant(graph, RAP_F32, 1, 1, tokens, net->width, offsets));
    for (int i = 0; i < net->depth; i++) {
        const char *block = rap_name(b, "blocks.%d", i);
        x = rap_name_layer(b, block, x, encode(b, net, block, x, i == net->depth - 1));
    }
    return rap_classifier_head(b, "head", rap_layer_norm_of(b, "norm", x));
}

#define VIT(scale, patch, side, ...)                                                               \
    {"vit_" #scale "_patch" #patch "_" #side,                                                      \
     build,                                                                                        \
     &(const vit){patch, __VA_ARGS__},                                                             \
     .size = side,                                                                                 \
     .epsilon = 1e-6F,                                                                             \
     .fixed_size = true,                                                                           \
     .pooling = "token"}
#define BOTH_SIZES(scale, patch, ...)                                                              \
    VIT(scale, patch, 224, __VA_ARGS__), VIT(scale, patch, 384, __VA_ARGS__)

const rap_architecture rap_vits[] = {
    BOTH_SIZES(tiny, 16, 192, 12, 3),
    BOTH_SIZES(small, 16, 384, 12, 6),
    BOTH_SIZES(small, 32, 384, 12, 6),
    BOTH_SIZES(base, 16, 768, 12, 12),
    BOTH_SIZES(base, 32, 768, 12, 12),
    VIT(base, 8, 224, 768, 12, 12),
    BOTH_SIZES(large, 16, 1024, 24, 16),
    BOTH_SIZES(large, 32, 1024, 24, 16),
    {0},
};
