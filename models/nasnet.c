/* NASNet-A-Large (Zoph et al., CVPR 2018), with TensorFlow's padding as timm ports it. */
#include "models/layers.h"

typedef struct {
    rap_builder *b;
    const char *name;
    int width;
} cell;

/* Several branches start by rectifying one tensor, which they then share. */
typedef struct {
    rap_tensor *plain, *rectified;
} source;

static source source_of(rap_builder *b, rap_tensor *x)
{
    return (source){x, rap_relu(b->graph, x)};
}

static rap_tensor *point_conv(const cell *c, const char *part, rap_tensor *x, int outputs)
{
    return rap_conv_layer(c->b, rap_name(c->b, "%s.%s", c->name, part), x, outputs,
                          rap_square_window(1, 1, 0), false);
}

static rap_tensor *norm(const cell *c, const char *part, rap_tensor *x)
{
    return rap_batch_norm(c->b, rap_name(c->b, "%s.%s", c->name, part), x);
}

static source squeeze(const cell *c, const char *part, source x)
{
    rap_tensor *y = point_conv(c, rap_name(c->b, "%s.conv", part), x.rectified, c->width);
    return source_of(c->b, norm(c, rap_name(c->b, "%s.bn", part), y));
}

/* Halves the size by taking every second pixel twice, from two starting points. */
static source halve(const cell *c, source x)
{
    rap_tensor *joined = NULL;
    for (int shift = 0; shift < 2; shift++) {
        rap_tensor *y = rap_average_pool(c->b->graph, x.rectified,
                                         (rap_window){1, 1, 2, -shift, -shift, shift, shift}, true);
        joined =
            rap_concat(c->b->graph, joined,
                       point_conv(c, rap_name(c->b, "path_%d.conv", shift + 1), y, c->width / 2));
    }
    return source_of(c->b, norm(c, "final_path_bn", joined));
}

static rap_tensor *separable(const cell *c, const char *branch, source input, int size, int stride)
{
    rap_builder *b = c->b;
    rap_tensor *x = input.rectified;
    for (int i = 1; i <= 2; i++) {
        const char *part = rap_name(b, "comb_iter_%s.separable_%d", branch, i);
        x = rap_grouped_conv(b, rap_name(b, "%s.%s.depthwise_conv2d", c->name, part), x, x->c, x->c,
                             rap_same_window(x, size, i == 1 ? stride : 1));
        x = point_conv(c, rap_name(b, "%s.pointwise_conv2d", part), x, c->width);
        x = norm(c, rap_name(b, "comb_iter_%s.bn_sep_%d", branch, i), x);
        x = i == 1 ? rap_relu(b->graph, x) : x;
    }
    return x;
}

static rap_tensor *average(const cell *c, rap_tensor *x, int stride)
{
    return rap_average_pool(c->b->graph, x, rap_same_window(x, 3, stride), false);
}

/* `left` is the cell before the latest, brought to this one's size and width. */
static source normal_cell(const cell *c, source latest, source left)
{
    rap_graph *graph = c->b->graph;
    const source right = squeeze(c, "conv_1x1", latest);
    rap_tensor *y = separable(c, "0_left", right, 5, 1);
    rap_tensor *joined =
        rap_concat(graph, left.plain, rap_add(graph, y, separable(c, "0_right", left, 3, 1)));
    y = separable(c, "1_left", left, 5, 1);
    joined = rap_concat(graph, joined, rap_add(graph, y, separable(c, "1_right", left, 3, 1)));
    joined = rap_concat(graph, joined, rap_add(graph, average(c, right.plain, 1), left.plain));
    joined = rap_concat(graph, joined, rap_multiply(graph, average(c, left.plain, 1), 2.0F));
    return source_of(c->b,
                     rap_concat(graph, joined,
                                rap_add(graph, separable(c, "4_left", right, 3, 1), right.plain)));
}

/* `earlier` has been brought to the size of `latest`. */
static source reduction_cell(const cell *c, source latest, source earlier)
{
    rap_graph *graph = c->b->graph;
    const source x = squeeze(c, "conv_1x1", latest);
    rap_tensor *largest = rap_max_pool_layer(graph, x.plain, rap_same_window(x.plain, 3, 2));
    rap_tensor *y = separable(c, "0_left", x, 5, 2);
    const source first = source_of(c->b, rap_add(graph, y, separable(c, "0_right", earlier, 7, 2)));
    rap_tensor *second = rap_add(graph, separable(c, "1_right", earlier, 7, 2), largest);
    y = separable(c, "2_right", earlier, 5, 2);
    rap_tensor *joined = rap_concat(graph, second, rap_add(graph, y, average(c, x.plain, 2)));
    joined = rap_concat(graph, joined, rap_add(graph, average(c, first.plain, 1), second));
    return source_of(
        c->b,
        rap_concat(graph, joined, rap_add(graph, separable(c, "4_left", first, 3, 1), largest)));
}

static rap_tensor *build(rap_builder *b, const void *variant, rap_tensor *x)
{
    (void)variant;
    x = rap_conv_layer(b, "conv0.conv", x, 96, rap_square_window(3, 2, 0), false);
    const source stem = source_of(b, rap_batch_norm(b, "conv0.bn", x));
    source earlier = reduction_cell(&(cell){b, "cell_stem_0", 42}, stem, stem);
    cell c = {b, "cell_stem_1", 84};
    source latest = reduction_cell(&c, earlier, halve(&c, stem));
    for (int i = 0; i < 18; i++) {
        const bool first_of_stage = i % 6 == 0;
        c.width *= first_of_stage ? 2 : 1;
        if (first_of_stage && i > 0) { /* the cell after a reduction looks back past its input */
            c.name = rap_name(b, "reduction_cell_%d", i / 6 - 1);
            latest = reduction_cell(&c, latest, squeeze(&c, "conv_prev_1x1", earlier));
        }
        c.name = rap_name(b, "cell_%d", i);
        const source next = normal_cell(&c, latest,
                                        first_of_stage ? halve(&c, earlier)
                                                       : squeeze(&c, "conv_prev_1x1", earlier));
        earlier = latest;
        latest = next;
    }
    return rap_classifier_head(b, "last_linear", latest.rectified);
}

const rap_architecture rap_nasnets[] = {
    {"nasnetalarge", build, .size = 331, .epsilon = 1e-3F},
    {0},
};
