/* Inception-v3 (Szegedy et al., CVPR 2016) and Inception-ResNet-v2 (AAAI 2017). Both are chains of
 * convolutions, each with a batch norm and a ReLU, whose results are joined. */
#include "models/layers.h"

enum { SAME, VALID, REDUCE }; /* padded; unpadded; unpadded with a stride of 2 */

typedef struct {
    const char *name;
    int outputs, height, width, mode;
} unit;

static rap_tensor *conv_of(rap_builder *b, const char *block, const unit *u, rap_tensor *x)
{
    const int top = u->mode == SAME ? u->height / 2 : 0, left = u->mode == SAME ? u->width / 2 : 0;
    const rap_window window = {u->height, u->width, u->mode == REDUCE ? 2 : 1, top, left,
                               top,       left};
    return rap_conv_layer(b, rap_name(b, "%s%s.conv", block, u->name), x, u->outputs, window,
                          false);
}

static rap_tensor *norm_of(rap_builder *b, const char *block, const unit *u, rap_tensor *x)
{
    return rap_relu(b->graph, rap_batch_norm(b, rap_name(b, "%s%s.bn", block, u->name), x));
}

static rap_tensor *chain(rap_builder *b, const char *block, rap_tensor *x, const unit *units)
{
    for (; units->name; units++)
        x = norm_of(b, block, units, conv_of(b, block, units, x));
    return x;
}

/* These use the `b`, `block`, `x` and `joined` of the function around them. */
#define CHAIN(input, ...) chain(b, block, input, (const unit[]){__VA_ARGS__, {0}})
#define JOIN(part) (joined = rap_concat(b->graph, joined, part))
#define FINISH(part) rap_name_layer(b, block, x, JOIN(part))
#define BRANCH(...) JOIN(CHAIN(x, __VA_ARGS__))
#define POINT(name, outputs) {name, outputs, 1, 1, SAME}
#define SQUARE(name, outputs, size, mode) {name, outputs, size, size, mode}
#define WIDE(name, outputs, size) {name, outputs, 1, size, SAME}
#define TALL(name, outputs, size) {name, outputs, size, 1, SAME}

static rap_tensor *reduce(rap_builder *b, rap_tensor *x)
{
    return rap_max_pool_layer(b->graph, x, rap_square_window(3, 2, 0));
}

/* The 1x1 convolution commutes with the pooling, and going first it leaves less to pool. */
static rap_tensor *pooled(rap_builder *b, const char *block, rap_tensor *x, unit u,
                          bool count_padding)
{
    return norm_of(b, block, &u,
                   rap_average_pool(b->graph, conv_of(b, block, &u, x), rap_square_window(3, 1, 1),
                                    count_padding));
}

static rap_tensor *stem(rap_builder *b, rap_tensor *x, const char *const names[5])
{
    const unit units[] = {SQUARE(names[0], 32, 3, REDUCE), SQUARE(names[1], 32, 3, VALID),
                          SQUARE(names[2], 64, 3, SAME), POINT(names[3], 80),
                          SQUARE(names[4], 192, 3, VALID)};
    for (int i = 0; i < 5; i++) {
        x = rap_name_layer(b, names[i], x, norm_of(b, "", &units[i], conv_of(b, "", &units[i], x)));
        if (i == 2 || i == 4)
            x = rap_name_layer(b, rap_name(b, "maxpool%d", i / 2), x, reduce(b, x));
    }
    return x;
}

static rap_tensor *v3_block35(rap_builder *b, const char *block, rap_tensor *x, int from_pool)
{
    rap_tensor *joined = NULL;
    BRANCH(POINT("branch1x1", 64));
    BRANCH(POINT("branch5x5_1", 48), SQUARE("branch5x5_2", 64, 5, SAME));
    BRANCH(POINT("branch3x3dbl_1", 64), SQUARE("branch3x3dbl_2", 96, 3, SAME),
           SQUARE("branch3x3dbl_3", 96, 3, SAME));
    return FINISH(pooled(b, block, x, (unit)POINT("branch_pool", from_pool), true));
}

static rap_tensor *v3_reduce35(rap_builder *b, const char *block, rap_tensor *x)
{
    rap_tensor *joined = NULL;
    BRANCH(SQUARE("branch3x3", 384, 3, REDUCE));
    BRANCH(POINT("branch3x3dbl_1", 64), SQUARE("branch3x3dbl_2", 96, 3, SAME),
           SQUARE("branch3x3dbl_3", 96, 3, REDUCE));
    return FINISH(reduce(b, x));
}

static rap_tensor *v3_block17(rap_builder *b, const char *block, rap_tensor *x, int inner)
{
    rap_tensor *joined = NULL;
    BRANCH(POINT("branch1x1", 192));
    BRANCH(POINT("branch7x7_1", inner), WIDE("branch7x7_2", inner, 7), TALL("branch7x7_3", 192, 7));
    BRANCH(POINT("branch7x7dbl_1", inner), TALL("branch7x7dbl_2", inner, 7),
           WIDE("branch7x7dbl_3", inner, 7), TALL("branch7x7dbl_4", inner, 7),
           WIDE("branch7x7dbl_5", 192, 7));
    return FINISH(pooled(b, block, x, (unit)POINT("branch_pool", 192), true));
}

static rap_tensor *v3_reduce17(rap_builder *b, const char *block, rap_tensor *x)
{
    rap_tensor *joined = NULL;
    BRANCH(POINT("branch3x3_1", 192), SQUARE("branch3x3_2", 320, 3, REDUCE));
    BRANCH(POINT("branch7x7x3_1", 192), WIDE("branch7x7x3_2", 192, 7),
           TALL("branch7x7x3_3", 192, 7), SQUARE("branch7x7x3_4", 192, 3, REDUCE));
    return FINISH(reduce(b, x));
}

static rap_tensor *v3_block8(rap_builder *b, const char *block, rap_tensor *x)
{
    rap_tensor *joined = NULL;
    BRANCH(POINT("branch1x1", 320));
    rap_tensor *fork = CHAIN(x, POINT("branch3x3_1", 384));
    JOIN(CHAIN(fork, WIDE("branch3x3_2a", 384, 3)));
    JOIN(CHAIN(fork, TALL("branch3x3_2b", 384, 3)));
    fork = CHAIN(x, POINT("branch3x3dbl_1", 448), SQUARE("branch3x3dbl_2", 384, 3, SAME));
    JOIN(CHAIN(fork, WIDE("branch3x3dbl_3a", 384, 3)));
    JOIN(CHAIN(fork, TALL("branch3x3dbl_3b", 384, 3)));
    return FINISH(pooled(b, block, x, (unit)POINT("branch_pool", 192), true));
}

static rap_tensor *build_v3(rap_builder *b, const void *variant, rap_tensor *x)
{
    (void)variant;
    static const int inner[] = {128, 160, 160, 192};
    x = stem(b, x,
             (const char *const[]){"Conv2d_1a_3x3", "Conv2d_2a_3x3", "Conv2d_2b_3x3",
                                   "Conv2d_3b_1x1", "Conv2d_4a_3x3"});
    for (int i = 0; i < 3; i++)
        x = v3_block35(b, rap_name(b, "Mixed_5%c.", 'b' + i), x, i == 0 ? 32 : 64);
    x = v3_reduce35(b, "Mixed_6a.", x);
    for (int i = 0; i < 4; i++)
        x = v3_block17(b, rap_name(b, "Mixed_6%c.", 'b' + i), x, inner[i]);
    x = v3_reduce17(b, "Mixed_7a.", x);
    return rap_classifier_head(b, "fc", v3_block8(b, "Mixed_7c.", v3_block8(b, "Mixed_7b.", x)));
}

static rap_tensor *residual(rap_builder *b, const char *block, rap_tensor *x, rap_tensor *joined,
                            float scale, rap_activator *activate)
{
    rap_tensor *branch =
        rap_multiply(b->graph, rap_linear(b, rap_name(b, "%sconv2d", block), joined, x->c), scale);
    return rap_end_block(b, block, x, branch, x, activate, false);
}

static rap_tensor *v2_stage35(rap_builder *b, rap_tensor *x)
{
    const char *block = "mixed_5b.";
    rap_tensor *joined = NULL;
    BRANCH(POINT("branch0", 96));
    BRANCH(POINT("branch1.0", 48), SQUARE("branch1.1", 64, 5, SAME));
    BRANCH(POINT("branch2.0", 64), SQUARE("branch2.1", 96, 3, SAME),
           SQUARE("branch2.2", 96, 3, SAME));
    x = FINISH(pooled(b, block, x, (unit)POINT("branch3.1", 64), false));
    for (int i = 0; i < 10; i++) {
        block = rap_name(b, "repeat.%d.", i);
        joined = CHAIN(x, POINT("branch0", 32));
        BRANCH(POINT("branch1.0", 32), SQUARE("branch1.1", 32, 3, SAME));
        BRANCH(POINT("branch2.0", 32), SQUARE("branch2.1", 48, 3, SAME),
               SQUARE("branch2.2", 64, 3, SAME));
        x = residual(b, block, x, joined, 0.17F, rap_relu);
    }
    return x;
}

static rap_tensor *v2_stage17(rap_builder *b, rap_tensor *x)
{
    const char *block = "mixed_6a.";
    rap_tensor *joined = CHAIN(x, SQUARE("branch0", 384, 3, REDUCE));
    BRANCH(POINT("branch1.0", 256), SQUARE("branch1.1", 256, 3, SAME),
           SQUARE("branch1.2", 384, 3, REDUCE));
    x = FINISH(reduce(b, x));
    for (int i = 0; i < 20; i++) {
        block = rap_name(b, "repeat_1.%d.", i);
        joined = CHAIN(x, POINT("branch0", 192));
        BRANCH(POINT("branch1.0", 128), WIDE("branch1.1", 160, 7), TALL("branch1.2", 192, 7));
        x = residual(b, block, x, joined, 0.1F, rap_relu);
    }
    return x;
}

static rap_tensor *v2_stage8(rap_builder *b, rap_tensor *x)
{
    const char *block = "mixed_7a.";
    rap_tensor *joined = CHAIN(x, POINT("branch0.0", 256), SQUARE("branch0.1", 384, 3, REDUCE));
    BRANCH(POINT("branch1.0", 256), SQUARE("branch1.1", 288, 3, REDUCE));
    BRANCH(POINT("branch2.0", 256), SQUARE("branch2.1", 288, 3, SAME),
           SQUARE("branch2.2", 320, 3, REDUCE));
    x = FINISH(reduce(b, x));
    for (int i = 0; i < 10; i++) {
        const bool last = i == 9;
        block = last ? "block8." : rap_name(b, "repeat_2.%d.", i);
        joined = CHAIN(x, POINT("branch0", 192));
        BRANCH(POINT("branch1.0", 192), WIDE("branch1.1", 224, 3), TALL("branch1.2", 256, 3));
        x = residual(b, block, x, joined, last ? 1.0F : 0.2F, last ? NULL : rap_relu);
    }
    return x;
}

static rap_tensor *build_resnet_v2(rap_builder *b, const void *variant, rap_tensor *x)
{
    (void)variant;
    const char *block = "";
    x = stem(
        b, x,
        (const char *const[]){"conv2d_1a", "conv2d_2a", "conv2d_2b", "conv2d_3b", "conv2d_4a"});
    x = v2_stage8(b, v2_stage17(b, v2_stage35(b, x)));
    return rap_classifier_head(b, "classif", CHAIN(x, POINT("conv2d_7b", 1536)));
}

const rap_architecture rap_inceptions[] = {
    {"inception_v3", build_v3, .size = 299, .epsilon = 1e-3F, .ignored = "AuxLogits."},
    {"inception_resnet_v2", build_resnet_v2, .size = 299, .epsilon = 1e-3F},
    {0},
};
