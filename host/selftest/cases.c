#include "host/selftest/building.h"

#include <math.h>

#include "kernels/random.h"

float *rap_case_numbers(rap_graph *graph, size_t count, float radius)
{
    const uint32_t key[2] = {(uint32_t)count, 0};
    float *values = rap_graph_alloc(graph, count, sizeof *values);
    for (size_t i = 0; values && i < count; i++)
        values[i] =
            radius *
            (2.0F * rap_uniform(rap_draw(key, RAP_STREAM_SYNTHETIC, 0, 0, (uint32_t)i).word[0]) -
             1.0F);
    return values;
}

static rap_tensor *convolve(rap_graph *graph, const rap_case *self, rap_tensor *x)
{
    const int groups = self->groups ? self->groups : 1;
    const int fan_in = x->c / groups * self->window.height * self->window.width;
    const float *weights =
        rap_case_numbers(graph, (size_t)fan_in * self->outputs, 2.0F / sqrtf((float)fan_in));
    return rap_conv(graph, x, self->outputs, groups, self->window, weights,
                    rap_case_numbers(graph, self->outputs, 0.5F));
}

static rap_tensor *normalise(rap_graph *graph, rap_tensor *x)
{
    return rap_affine(graph, x, rap_case_numbers(graph, x->c + 1, 1.5F),
                      rap_case_numbers(graph, x->c + 2, 0.5F));
}

/* Forward: folded batch norm, residual and ReLU. Backward: a second gradient and a gate, which
 * comes straight from the input so that rounding cannot flip it. */
static void conv_case(rap_graph *graph, const rap_case *self)
{
    rap_tensor *x = activation(graph, self), *rectified = rap_relu(graph, x);
    rap_tensor *y = rap_add(graph, convolve(graph, self, rectified),
                            normalise(graph, convolve(graph, self, rectified)));
    differentiate(graph, y, x);
    rap_keep(rap_relu(
        graph, rap_add(graph, normalise(graph, convolve(graph, self, x)), state_like(graph, y))));
}

/* Its biases are `offset` or its negative. A large one keeps rounding from flipping a ReLU. */
static rap_tensor *layer(rap_graph *graph, rap_tensor *x, int outputs, rap_window window,
                         float offset)
{
    const int fan_in = x->c * window.height * window.width;
    float *bias = rap_case_numbers(graph, outputs, 1.0F);
    for (int c = 0; bias && c < outputs; c++)
        bias[c] = copysignf(offset, bias[c]);
    return rap_conv(graph, x, outputs, 1, window,
                    rap_case_numbers(graph, (size_t)fan_in * outputs, 0.3F / sqrtf((float)fan_in)),
                    bias);
}

/* Two bottlenecks of `groups` channels, the first with a shortcut, and the start of a third. */
static void residual_case(rap_graph *graph, const rap_case *self)
{
    const rap_window single = rap_square_window(1, 1, 0);
    rap_tensor *x = activation(graph, self), *y = rap_relu(graph, x);
    for (int block = 0; block < 2; block++) {
        const int stride = block ? 1 : self->window.stride;
        rap_tensor *shortcut =
            block ? y : layer(graph, y, self->outputs, rap_square_window(1, stride, 0), 1.0F);
        y = rap_relu(graph, layer(graph, y, self->groups, single, 4.0F));
        y = rap_relu(graph, layer(graph, y, y->c, rap_square_window(3, stride, 1), 4.0F));
        y = rap_relu(graph, rap_add(graph, layer(graph, y, self->outputs, single, 8.0F), shortcut));
    }
    differentiate(graph, layer(graph, y, self->groups * self->window.stride, single, 1.0F), x);
}

/* Weights of 1, 0 and -1 make the sums all but exact, so that devices pool the same ties. */
static void pooled_stem_case(rap_graph *graph, const rap_case *self)
{
    const size_t count = (size_t)self->outputs * self->c * 16;
    float *weights = rap_case_numbers(graph, count, 1.0F),
          *bias = rap_case_numbers(graph, self->outputs, 3.0F);
    for (size_t i = 0; weights && i < count; i++)
        weights[i] = rintf(weights[i]);
    rap_tensor *x = activation(graph, self);
    rap_tensor *y = rap_conv(graph, x, self->outputs, 1, self->window, weights, bias);
    differentiate(graph, rap_max_pool_layer(graph, rap_relu(graph, y), rap_square_window(3, 2, 1)),
                  x);
}

static void slice_case(rap_graph *graph, const rap_case *self)
{
    rap_tensor *x = activation(graph, self);
    rap_tensor *y = convolve(graph, self, rap_channels(graph, x, 8, 16));
    rap_copy(graph, rap_add(graph, y, rap_channels(graph, x, 3, y->c)), 2.0F,
             rap_channels(graph, state_like(graph, x), 5, y->c));
}

static void pointwise_case(rap_graph *graph, const rap_case *self)
{
    rap_tensor *x = activation(graph, self);
    differentiate(graph, rap_add(graph, normalise(graph, rap_relu(graph, x)), x), x);
}

static void activation_case(rap_graph *graph, const rap_case *self)
{
    for (int function = RAP_GELU; function <= RAP_LEAKY_RELU; function++) {
        rap_tensor *x = activation(graph, self);
        differentiate(graph,
                      rap_apply(graph, rap_multiply(graph, x, 4.0F), (rap_function)function,
                                function == RAP_POWER ? 3.0F : 0.25F, 2.0F),
                      x);
    }
    rap_tensor *x = activation(graph, self);
    differentiate(graph, rap_times(graph, x, rap_adaptive_pool(graph, x, 1, 1)), x);
}

/* Parts that a kernel writes in place, that a library writes, and that appear twice. */
static void concat_case(rap_graph *graph, const rap_case *self)
{
    rap_tensor *x = activation(graph, self), *rectified = rap_relu(graph, x);
    rap_tensor *joined = rap_concat(
        graph, rap_concat(graph, rap_multiply(graph, x, 2.0F), convolve(graph, self, rectified)),
        rectified);
    joined = rap_concat(graph, joined, normalise(graph, joined));
    differentiate(graph, rap_reshape(graph, joined, 1, joined->h * joined->w * 2, joined->c / 2),
                  x);
}

/* A batch norm of the input comes first, so that rounding cannot flip the ReLU. */
static void dense_case(rap_graph *graph, const rap_case *self)
{
    rap_tensor *x = activation(graph, self);
    rap_tensor *y = convolve(graph, self, rap_relu(graph, normalise(graph, x)));
    differentiate(graph, rap_concat(graph, x, y), x);
}

static void resample_case(rap_graph *graph, const rap_case *self)
{
    rap_tensor *x = activation(graph, self);
    differentiate(graph, rap_resize(graph, rap_average_pool(graph, x, self->window, false), 3, 7),
                  x);
}

static void attention_case(rap_graph *graph, const rap_case *self)
{
    rap_tensor *x = activation(graph, self);
    rap_tensor *y = rap_normalise_channels(graph, x, rap_case_numbers(graph, x->c, 0.5F),
                                           rap_case_numbers(graph, x->c + 1, 0.5F), 1e-3F);
    rap_tensor *shares = rap_softmax_channels(graph, rap_matmul(graph, y, false, x, true));
    differentiate(graph,
                  rap_matmul(graph, rap_matmul(graph, shares, false, x, false), true, shares, true),
                  x);
}

static void heads_case(rap_graph *graph, const rap_case *self)
{
    rap_tensor *inputs[] = {state(graph, graph->precision, 1, self->outputs, self->c),
                            activation(graph, self), activation(graph, self)};
    rap_tensor *x = rap_multiply(graph, inputs[1], 1.0F);
    rap_tensor *queries = rap_add(graph, inputs[0], rap_shift_pixels(graph, x, 0, self->outputs));
    differentiate(graph,
                  rap_attention(graph, rap_multiply(graph, queries, 0.125F), x,
                                rap_add(graph, inputs[2], x), self->c / RAP_HEAD_SIZE),
                  x);
}

static void max_pool_case(rap_graph *graph, const rap_case *self)
{
    rap_tensor *x = activation(graph, self);
    differentiate(graph, rap_max_pool_layer(graph, rap_relu(graph, x), self->window), x);
}

static void mask_case(rap_graph *graph, const rap_case *self)
{
    rap_tensor *x = activation(graph, self);
    rap_tensor *mask = rap_mask_for(graph, x);
    rap_launch(graph, RAP_STEP_MASK, x, mask);
    rap_launch(graph, RAP_STEP_UNMASK, state_like(graph, x), state_like(graph, x))
        ->in[RAP_IN_GATE] = mask;
}

static void head_case(rap_graph *graph, const rap_case *self)
{
    rap_tensor *x = activation(graph, self);
    differentiate(graph, convolve(graph, self, rap_global_pool(graph, rap_relu(graph, x))), x);
}

static void stem_case(rap_graph *graph, const rap_case *self)
{
    static const int32_t labels[] = {0, 1, 2, 1};
    static const float mean[] = {0.5F, 0.4F, 0.3F}, std[] = {0.2F, 0.3F, 0.4F};
    const int count = RAP_COUNT(labels), height = self->h + 4, width = self->w + 3;
    rap_tensor *x = image(graph, self), *who = subjects(graph);
    const float *any_bytes = rap_case_numbers(graph, rap_tensor_bytes(x), 1.0F);

    rap_node *partner =
        rap_launch(graph, RAP_STEP_DRAW_PARTNER, who, rap_scratch(graph, RAP_I32, 1, 1, 1));
    partner->in[1] = rap_constant(graph, RAP_I32, count, 1, 1, 1, labels);
    rap_node *place =
        rap_launch(graph, RAP_STEP_DRAW_PLACEMENT, who, rap_scratch(graph, RAP_I32, 1, 1, 4));
    place->params = (rap_params){.placement = {self->h, self->w, height, width}};
    rap_tensor *y = rap_mix(graph, x, 0.2F, true,
                            rap_constant(graph, RAP_U8, count, self->h, self->w, 3, any_bytes),
                            partner->out[0]);
    y = rap_place(graph, rap_halve(graph, y), place->out[0], height, width);
    differentiate(graph, convolve(graph, self, rap_normalise(graph, y, mean, std)), x);
}

const rap_case rap_network_cases[] = {
    {"conv 1x1", conv_case, 9, 7, 64, 32, SQUARE(1, 1, 0), false, 0},
    {"conv 3x3", conv_case, 9, 7, 32, 48, SQUARE(3, 1, 1), false, 0},
    {"conv 1x1 stride 2", conv_case, 10, 7, 32, 64, SQUARE(1, 2, 0), false, 0},
    {"conv 3x3 stride 2", conv_case, 10, 7, 32, 32, SQUARE(3, 2, 1), false, 0},
    {"conv 1x7, odd channels", conv_case, 5, 9, 11, 21, {1, 7, 1, 0, 3, 0, 2}, false, 0},
    {"conv over all pixels", conv_case, 3, 3, 16, 24, SQUARE(3, 1, 0), false, 0},
    {"conv in groups", conv_case, 6, 7, 16, 32, SQUARE(3, 1, 1), false, 4},
    {"depthwise conv, stride 2", conv_case, 8, 7, 42, 42, {5, 5, 2, 1, 2, 2, 2}, false, 42},
    {"conv 1x7, few channels", conv_case, 5, 9, 16, 72, {1, 7, 1, 0, 3, 0, 2}, false, 0},
    {"conv 5x3 stride 2", conv_case, 9, 8, 8, 16, {5, 3, 2, 1, 0, 2, 0}, false, 0},
    {"residual blocks", residual_case, 5, 4, 72, 48, SQUARE(3, 1, 1), false, 24},
    {"the same, chained", residual_case, 7, 6, 24, 128, SQUARE(3, 2, 1), false, 64},
    {"the same, wider", residual_case, 2, 3, 8, 192, SQUARE(3, 2, 1), false, 128},
    {"stem with its pool", pooled_stem_case, 8, 25, 16, 64, SQUARE(4, 1, 0), false, 0},
    {"activations", activation_case, 3, 4, 43, 0, {0}, false, 0},
    {"concatenation", concat_case, 3, 4, 20, 16, SQUARE(1, 1, 0), false, 0},
    {"average pool, resize", resample_case, 9, 8, 40, 0, SQUARE(3, 2, 1), false, 0},
    {"layer norm, attention", attention_case, 2, 5, 36, 0, {0}, false, 0},
    {"attention in heads", heads_case, 1, 70, 128, 19, {0}, false, 0},
    {"dense layer", dense_case, 3, 5, 56, 16, SQUARE(3, 1, 1), false, 0},
    {"the same, linked", dense_case, 6, 5, 96, 128, SQUARE(1, 1, 0), false, 0},
    {"max pool 2x2", max_pool_case, 7, 6, 16, 0, SQUARE(2, 2, 0), false, 0},
    {"channel slices", slice_case, 5, 6, 40, 16, SQUARE(3, 1, 1), false, 0},
    {"pointwise", pointwise_case, 5, 6, 75, 0, {0}, false, 0},
    {"max pool", max_pool_case, 10, 7, 72, 0, SQUARE(3, 2, 1), false, 0},
    {"masks", mask_case, 5, 7, 33, 0, {0}, false, 0},
    {"head", head_case, 3, 4, 72, 10, SQUARE(1, 1, 0), false, 0},
    {"mix, scale, place, stem", stem_case, 17, 14, 3, 16, SQUARE(7, 2, 3), false, 0},
    {"the same, stride 1", stem_case, 8, 9, 3, 16, SQUARE(3, 1, 1), false, 0},
    {0},
};

/* Each has enough channels for 8 bits in both directions. */
const rap_case rap_int8_cases[] = {
    {"conv 1x1", conv_case, 9, 7, 64, 96, SQUARE(1, 1, 0), false, 0},
    {"conv 3x3", conv_case, 9, 7, 32, 48, SQUARE(3, 1, 1), false, 0},
    {"conv 1x7, odd channels", conv_case, 5, 9, 35, 41, {1, 7, 1, 0, 3, 0, 3}, false, 0},
    {"conv 1x1 stride 2", conv_case, 13, 13, 64, 128, SQUARE(1, 2, 0), false, 0},
    {"conv 3x3 stride 2", conv_case, 13, 13, 64, 128, SQUARE(3, 2, 1), false, 0},
    {0},
};
