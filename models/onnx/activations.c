/* Element-wise operators of one operand. Those on constants are folded. */
#include <math.h>

#include "models/onnx/node.h"

enum {
    NOT,
    CEIL,
    FLOOR,
    ROUND,
    SIGN,
    NEG,
    ABS,
    RELU, /* up to here, integers stay integers */
    RECIPROCAL,
    SQRT,
    EXP,
    LOG,
    SIN,
    COS,
    ERF,
    SIGMOID,
    TANH
};

static double compute(int operation, double x)
{
    static double (*const functions[])(double) = {
        [CEIL] = ceil, [FLOOR] = floor, [ROUND] = rint, [ABS] = fabs, [SQRT] = sqrt, [EXP] = exp,
        [LOG] = log,   [SIN] = sin,     [COS] = cos,    [ERF] = erf,  [TANH] = tanh};
    switch (operation) {
    case NOT:
        return x == 0;
    case SIGN:
        return (x > 0) - (x < 0);
    case NEG:
        return -x;
    case RELU:
        return fmax(x, 0);
    case RECIPROCAL:
        return 1 / x;
    case SIGMOID:
        return 1 / (1 + exp(-x));
    default:
        return functions[operation](x);
    }
}

static bool fold_constant(onnx_node *node)
{
    const onnx_value *x = node->in[0];
    double *numbers = onnx_alloc(node->space, &x->shape, sizeof *numbers, false);
    for (int64_t i = 0, count = onnx_count(&x->shape); numbers && i < count; i++)
        numbers[i] = compute(node->variant, onnx_number(x, i));
    return numbers && onnx_constant(node->space, x->shape, numbers,
                                    x->integers && node->variant <= RELU, node->out[0]);
}

bool onnx_apply(onnx_node *node, onnx_value *x, rap_function function, float a, float b,
                onnx_value *result)
{
    const int inner = onnx_natural_axis(x);
    rap_tensor *y =
        rap_apply(node->graph, onnx_tensor_for_each_image(node, x, inner), function, a, b);
    *result = onnx_of_tensor(x->shape, inner, y);
    return rap_graph_ok(node->graph);
}

bool onnx_relu(onnx_node *node, onnx_value *x, onnx_value *result)
{
    const int inner = onnx_natural_axis(x);
    rap_tensor *y = rap_relu(node->graph, onnx_tensor_for_each_image(node, x, inner));
    *result = onnx_of_tensor(x->shape, inner, y);
    return rap_graph_ok(node->graph);
}

/* sigmoid(factor * x) */
static bool sigmoid(onnx_node *node, onnx_value x, float factor, onnx_value *result)
{
    return onnx_scale(node, x, factor, 0.0F, &x) &&
           onnx_apply(node, &x, RAP_SIGMOID, 0.0F, 0.0F, result);
}

/* exp(x) for x <= 0, as sigmoid(x) / sigmoid(-x). */
static bool exponential(onnx_node *node, onnx_value x, onnx_value *result)
{
    onnx_value above, below;
    if (!sigmoid(node, x, 1.0F, &above) || !sigmoid(node, x, -1.0F, &below))
        return false;
    return onnx_apply(node, &below, RAP_POWER, -1.0F, 0.0F, &below) &&
           onnx_product(node, above, below, result);
}

static bool import_erf(onnx_node *node, onnx_value *x)
{
    rap_tensor *plain = onnx_arrange(node->space, x, onnx_natural_axis(x));
    const bool normal = fabsf(x->factor - 0.70710678F) < 1e-6F && x->offset == 0.0F;
    onnx_apply(node, x, RAP_ERF, 0.0F, 0.0F, node->out[0]);
    node->out[0]->normal_of = normal ? plain : NULL;
    return true;
}

static bool import_unary(onnx_node *node)
{
    onnx_value *x = node->in[0], *y = node->out[0];
    if (!x->tensor)
        return fold_constant(node);
    if (node->is_final) { /* a sigmoid, or the logarithm of probabilities that are left out */
        *y = *x;
        return true;
    }
    switch (node->variant) {
    case RELU:
        return onnx_relu(node, x, y);
    case NEG:
        return onnx_scale(node, *x, -1.0F, 0.0F, y);
    case ABS:
        return onnx_apply(node, x, RAP_LEAKY_RELU, -1.0F, 0.0F, y);
    case RECIPROCAL:
        return onnx_apply(node, x, RAP_POWER, -1.0F, 0.0F, y);
    case SQRT:
        return onnx_apply(node, x, RAP_POWER, 0.5F, 0.0F, y);
    case ERF:
        return import_erf(node, x);
    case SIGMOID:
        return onnx_apply(node, x, RAP_SIGMOID, 0.0F, 0.0F, y);
    case TANH:
        return sigmoid(node, *x, 2.0F, y) && onnx_scale(node, *y, 2.0F, -1.0F, y);
    default:
        return node_fail(node, "%sit is supported only on constants",
                         node->variant <= SIGN ? "it has no gradient, so " : "");
    }
}

static bool import_leaky_relu(onnx_node *node)
{
    return onnx_apply(node, node->in[0], RAP_LEAKY_RELU, onnx_float(node, "alpha", 0.01F), 0.0F,
                      node->out[0]);
}

/* relu(x) and min(x, 0), of which only the second passes a gradient at 0. */
static bool split_at_zero(onnx_node *node, onnx_value *positive, onnx_value *negative)
{
    return onnx_relu(node, node->in[0], positive) &&
           onnx_scale(node, *positive, -1.0F, 0.0F, negative) &&
           onnx_sum(node, *node->in[0], *negative, negative);
}

static bool import_prelu(onnx_node *node)
{
    const int rank = node->in[0]->shape.rank;
    onnx_value slopes = *node->in[1], positive, negative;
    if (node->opset < 7 && slopes.shape.rank == 1 &&
        !onnx_along_axis(node, ONNX_CHANNEL_AXIS, rank, &slopes))
        return false;
    return split_at_zero(node, &positive, &negative) &&
           onnx_product(node, negative, slopes, &negative) &&
           onnx_sum(node, positive, negative, node->out[0]);
}

/* Elu, or with the variant set, Selu. */
static bool import_elu(onnx_node *node)
{
    const float alpha = onnx_float(node, "alpha", node->variant ? 1.67326319F : 1.0F);
    const float gamma = onnx_float(node, "gamma", node->variant ? 1.05070102F : 1.0F);
    onnx_value positive, negative, *y = node->out[0];
    if (!split_at_zero(node, &positive, &negative) || !exponential(node, negative, &negative) ||
        !onnx_scale(node, negative, alpha, -alpha, &negative))
        return false;
    return onnx_sum(node, positive, negative, y) && onnx_scale(node, *y, gamma, 0.0F, y);
}

static bool import_hard_swish(onnx_node *node)
{
    return onnx_apply(node, node->in[0], RAP_HARD_SWISH, 0.0F, 0.0F, node->out[0]);
}

static bool import_hard_sigmoid(onnx_node *node)
{
    onnx_value *y = node->out[0];
    return onnx_scale(node, *node->in[0], onnx_float(node, "alpha", 0.2F),
                      onnx_float(node, "beta", 0.5F), y) &&
           onnx_apply(node, y, RAP_CLIP, 0.0F, 1.0F, y);
}

/* The approximation is x * sigmoid(2 * sqrt(2 / pi) * x * (1 + 0.044715 * x * x)). */
static bool import_gelu(onnx_node *node)
{
    onnx_value *x = node->in[0], *y = node->out[0];
    const char *form = onnx_text(node, "approximate", "none");
    if (strcmp(form, "none") == 0)
        return onnx_apply(node, x, RAP_GELU, 0.0F, 0.0F, y);
    if (strcmp(form, "tanh") != 0)
        return node_fail(node, "the approximation '%s' is not supported", form);
    if (!onnx_product(node, *x, *x, y) || !onnx_scale(node, *y, 0.044715F, 1.0F, y) ||
        !onnx_product(node, *x, *y, y))
        return false;
    return sigmoid(node, *y, 1.59576912F, y) && onnx_product(node, *x, *y, y);
}

static bool import_clip(onnx_node *node)
{
    double low = 0, high = 0;
    return onnx_scalar(node, 1, onnx_float(node, "min", -INFINITY), &low) &&
           onnx_scalar(node, 2, onnx_float(node, "max", INFINITY), &high) &&
           onnx_clip(node, node->in[0], low, high, node->out[0]);
}

const onnx_operator onnx_activations[] = {
    {"Not", import_unary, 1, NOT, ""},
    {"Ceil", import_unary, 1, CEIL, ""},
    {"Floor", import_unary, 1, FLOOR, ""},
    {"Round", import_unary, 1, ROUND, ""},
    {"Sign", import_unary, 1, SIGN, ""},
    {"Neg", import_unary, 1, NEG, ""},
    {"Abs", import_unary, 1, ABS, ""},
    {"Relu", import_unary, 1, RELU, ""},
    {"Reciprocal", import_unary, 1, RECIPROCAL, ""},
    {"Sqrt", import_unary, 1, SQRT, ""},
    {"Exp", import_unary, 1, EXP, ""},
    {"Log", import_unary, 1, LOG, ""},
    {"Sin", import_unary, 1, SIN, ""},
    {"Cos", import_unary, 1, COS, ""},
    {"Erf", import_unary, 1, ERF, ""},
    {"Sigmoid", import_unary, 1, SIGMOID, ""},
    {"Tanh", import_unary, 1, TANH, ""},
    {"LeakyRelu", import_leaky_relu, 1, 0, "alpha"},
    {"PRelu", import_prelu, 2, 0, ""},
    {"Elu", import_elu, 1, 0, "alpha"},
    {"Selu", import_elu, 1, 1, "alpha gamma"},
    {"HardSigmoid", import_hard_sigmoid, 1, 0, "alpha beta"},
    {"HardSwish", import_hard_swish, 1, 0, ""},
    {"Gelu", import_gelu, 1, 0, "approximate"},
    {"Clip", import_clip, 1, 0, "min max"},
    {0},
};
