/* Element-wise operators and reductions. On constants, such as shapes, they are computed here. */
#include <math.h>

#include "models/onnx/node.h"

enum {
    ADD,
    SUB,
    MUL,
    DIV,
    POW,
    MOD,
    MAX,
    MIN,
    EQUAL,
    LESS,
    GREATER,
    AT_MOST,
    AT_LEAST,
    AND,
    OR, /* two operands */
    NOT,
    NEG,
    CEIL,
    FLOOR,
    EXP,
    SQRT,
    ERF,
    SIGMOID,
    RELU,
    LEAKY,
    HARD_SIGMOID,
    HARD_SWISH,
    GELU,
    TANH
};

static double compute(int operation, double a, double b, bool integer)
{
    const double results[] = {[ADD] = a + b,
                              [SUB] = a - b,
                              [MUL] = a * b,
                              [DIV] = integer ? trunc(a / b) : a / b,
                              [MOD] = a - b * floor(a / b),
                              [MAX] = fmax(a, b),
                              [MIN] = fmin(a, b),
                              [EQUAL] = a == b,
                              [LESS] = (a < b),
                              [GREATER] = (a > b),
                              [AT_MOST] = a <= b,
                              [AT_LEAST] = a >= b,
                              [AND] = a != 0 && b != 0,
                              [OR] = a != 0 || b != 0,
                              [NOT] = a == 0,
                              [NEG] = -a,
                              [CEIL] = ceil(a),
                              [FLOOR] = floor(a),
                              [SQRT] = sqrt(fabs(a)),
                              [RELU] = fmax(a, 0)};
    switch (operation) {
    case POW:
        return pow(a, b);
    case EXP:
        return exp(a);
    case ERF:
        return erf(a);
    case SIGMOID:
        return 1 / (1 + exp(-a));
    default:
        return operation <= RELU ? results[operation] : NAN;
    }
}

static bool fold_constants(onnx_node *node, int operation, onnx_value a, onnx_value b,
                           onnx_value *result)
{
    onnx_shape shape = a.shape;
    if (operation > RELU || onnx_int(node, "fmod", 0))
        return node_fail(node, "it is not supported on a constant");
    if (!onnx_common_shape(node, &shape, &b.shape) || !onnx_broadcast(node->space, &a, shape, &a) ||
        !onnx_broadcast(node->space, &b, shape, &b))
        return false;
    const bool integer = a.integers && b.integers, truth = operation >= EQUAL && operation <= NOT;
    double *numbers = onnx_alloc(node->space, &shape, sizeof *numbers, false);
    for (int64_t i = 0, count = onnx_count(&shape); numbers && i < count; i++)
        numbers[i] = compute(operation, onnx_number(&a, i), onnx_number(&b, i), integer);
    return numbers && onnx_constant(node->space, shape, numbers, integer || truth, result);
}

static bool apply(onnx_node *node, onnx_value *x, rap_function function, float a, float b,
                  onnx_value *result)
{
    const int inner = onnx_natural_axis(x);
    *result =
        onnx_of_tensor(x->shape, inner,
                       rap_apply(node->graph, onnx_tensor(node->space, x, inner), function, a, b));
    return true;
}

/* Whether `small`, broadcast to `shape`, varies along the axis `inner` alone. */
static bool is_vector(const onnx_shape *small, const onnx_shape *shape, int inner)
{
    const int axis = inner - (shape->rank - small->rank);
    return axis >= 0 && small->dims[axis] == shape->dims[inner] &&
           onnx_count(small) == shape->dims[inner];
}

/* x + or * a constant vector along the channels, which may fold into a convolution. */
static rap_tensor *with_vector(onnx_node *node, bool add, rap_tensor *x, const onnx_value *vector)
{
    float *numbers = rap_graph_alloc(node->graph, 2 * (size_t)x->c, sizeof *numbers);
    if (!numbers)
        return x;
    for (int c = 0; c < x->c; c++) {
        numbers[c] = add ? 1.0F : (float)onnx_number(vector, c);
        numbers[x->c + c] = add ? (float)onnx_number(vector, c) : 0.0F;
    }
    return rap_affine(node->graph, x, numbers, numbers + x->c);
}

/* Exporters write GELU as x * (1 + erf(x / sqrt 2)) / 2. */
static bool is_gelu(const onnx_value *x, const onnx_value *gate)
{
    return gate->normal_of && gate->normal_of == x->tensor && gate->factor == gate->offset &&
           x->offset == 0.0F && !x->map;
}

static bool add_or_multiply(onnx_node *node, bool add, onnx_value a, onnx_value b,
                            onnx_value *result)
{
    onnx_space *space = node->space;
    if (!a.tensor && !b.tensor)
        return fold_constants(node, add ? ADD : MUL, a, b, result);
    if (!a.tensor || (b.tensor && (onnx_count(&b.shape) > onnx_count(&a.shape) || is_gelu(&b, &a))))
        return add_or_multiply(node, add, b, a, result);
    onnx_shape shape = a.shape;
    if (!onnx_common_shape(node, &shape, &b.shape) || !onnx_broadcast(space, &a, shape, &a))
        return false;
    if (!b.tensor && onnx_count(&b.shape) == 1) {
        const float number = (float)onnx_number(&b, 0);
        a.factor *= add ? 1.0F : number;
        a.offset = add ? a.offset + number : a.offset * number;
        *result = a;
        return true;
    }
    if (!add && is_gelu(&a, &b)) {
        *result =
            onnx_of_tensor(shape, a.inner, rap_apply(node->graph, a.tensor, RAP_GELU, 0.0F, 0.0F));
        result->factor = 2.0F * a.factor * b.factor;
        return true;
    }

    const int inner = onnx_natural_axis(&a);
    rap_tensor *x = onnx_tensor(space, &a, inner);
    const bool vector = rap_graph_ok(node->graph) && is_vector(&b.shape, &shape, inner);
    if (vector && !b.tensor)
        x = with_vector(node, add, x, &b);
    else if (vector && !add)
        x = rap_times(node->graph, x, onnx_tensor(space, &b, inner - (shape.rank - b.shape.rank)));
    else if (onnx_broadcast(space, &b, shape, &b))
        x = (add ? rap_add : rap_times)(node->graph, x, onnx_tensor(space, &b, inner));
    *result = onnx_of_tensor(shape, inner, x);
    return rap_graph_ok(node->graph);
}

bool onnx_sum(onnx_node *node, onnx_value a, onnx_value b, onnx_value *sum)
{
    return add_or_multiply(node, true, a, b, sum);
}

static onnx_value number_value(const float *number)
{
    return (onnx_value){.floats = number};
}

static bool import_binary(onnx_node *node)
{
    static const float one = 1.0F, minus_one = -1.0F;
    onnx_value *a = node->in[0], b = *node->in[1], *result = node->out[0];
    const int operation = node->variant;
    double power = 0;
    if (node->input_count > 2)
        return node_fail(node, "it has more than two operands");
    if (!a->tensor && !b.tensor)
        return fold_constants(node, operation, *a, b, result);
    if (operation == POW)
        return onnx_scalar(node, 1, 1, &power) &&
               apply(node, a, RAP_POWER, (float)power, 0.0F, result);
    if (operation > DIV)
        return node_fail(node, "it is supported only on constants");
    if ((operation == SUB && !add_or_multiply(node, false, b, number_value(&minus_one), &b)) ||
        (operation == DIV && !(b.tensor ? apply(node, node->in[1], RAP_POWER, -1.0F, 0.0F, &b)
                                        : fold_constants(node, DIV, number_value(&one), b, &b))))
        return false;
    return add_or_multiply(node, operation <= SUB, *a, b, result);
}

static bool import_erf(onnx_node *node, onnx_value *x)
{
    rap_tensor *plain = onnx_arrange(node->space, x, onnx_natural_axis(x));
    const bool normal = fabsf(x->factor - 0.70710678F) < 1e-6F && x->offset == 0.0F;
    apply(node, x, RAP_ERF, 0.0F, 0.0F, node->out[0]);
    node->out[0]->normal_of = normal ? plain : NULL;
    return true;
}

static bool import_unary(onnx_node *node)
{
    onnx_value x = *node->in[0], *result = node->out[0];
    if (!x.tensor)
        return fold_constants(node, node->variant, x, x, result);
    const int inner = onnx_natural_axis(&x);
    const float slope = onnx_float(node, "alpha", 0.2F);
    switch (node->variant) {
    case RELU:
        *result = onnx_of_tensor(
            x.shape, inner, rap_relu(node->graph, onnx_tensor(node->space, node->in[0], inner)));
        return true;
    case NEG:
        return add_or_multiply(node, false, x, number_value(&(float){-1.0F}), result);
    case SQRT:
        return apply(node, node->in[0], RAP_POWER, 0.5F, 0.0F, result);
    case ERF:
        return import_erf(node, node->in[0]);
    case SIGMOID:
        return apply(node, node->in[0], RAP_SIGMOID, 0.0F, 0.0F, result);
    case TANH: /* 2 sigmoid(2 x) - 1 */
        x.factor *= 2.0F;
        x.offset *= 2.0F;
        apply(node, &x, RAP_SIGMOID, 0.0F, 0.0F, result);
        result->factor = 2.0F;
        result->offset = -1.0F;
        return true;
    case LEAKY:
        return apply(node, node->in[0], RAP_LEAKY_RELU, onnx_float(node, "alpha", 0.01F), 0.0F,
                     result);
    case HARD_SWISH:
        return apply(node, node->in[0], RAP_HARD_SWISH, 0.0F, 0.0F, result);
    case HARD_SIGMOID:
        x.factor *= slope;
        x.offset = x.offset * slope + onnx_float(node, "beta", 0.5F);
        return apply(node, &x, RAP_CLIP, 0.0F, 1.0F, result);
    case GELU:
        return strcmp(onnx_text(node, "approximate", "none"), "none") == 0
                   ? apply(node, node->in[0], RAP_GELU, 0.0F, 0.0F, result)
                   : node_fail(node, "only the exact GELU is supported");
    default:
        return node_fail(node, "it is supported only on constants");
    }
}

static bool import_clip(onnx_node *node)
{
    double low = 0, high = 0;
    if (!onnx_scalar(node, 1, onnx_float(node, "min", -INFINITY), &low) ||
        !onnx_scalar(node, 2, onnx_float(node, "max", INFINITY), &high))
        return false;
    onnx_value *x = node->in[0], *result = node->out[0];
    if (x->tensor)
        return apply(node, x, RAP_CLIP, (float)low, (float)high, result);
    return fold_constants(node, MAX, *x, (onnx_value){.integers = &low}, result) &&
           fold_constants(node, MIN, *result, (onnx_value){.integers = &high}, result);
}

enum { MEAN, TOTAL, LENGTH, POOL };

/* `factor` times the sum over the axes at which `kept` is 1. */
static bool add_up(onnx_node *node, onnx_value *x, onnx_shape kept, double factor,
                   onnx_value *result)
{
    const int inner = onnx_natural_axis(x);
    rap_tensor *all = onnx_tensor(node->space, x, inner);
    if (!rap_graph_ok(node->graph))
        return false;
    if (onnx_count(&kept) == all->c && kept.dims[inner] == all->c) {
        *result = onnx_of_tensor(kept, inner, rap_global_pool(node->graph, all));
        result->factor = (float)(factor * all->h * all->w);
        return true;
    }
    /* Any other reduction is rare, and goes element by element. */
    int64_t own[ONNX_MOST_RANK], strides[ONNX_MOST_RANK];
    onnx_strides(&x->shape, inner, own);
    onnx_strides(&kept, inner, strides);
    for (int axis = 0; axis < kept.rank; axis++)
        strides[axis] *= kept.dims[axis] > 1;
    const int32_t *from = onnx_indices(node->space, &x->shape, own, 0),
                  *to = onnx_indices(node->space, &x->shape, strides, 0);
    rap_term *terms = onnx_alloc(node->space, &x->shape, sizeof *terms, false);
    const int count = (int)onnx_count(&x->shape);
    if (!from || !to || !terms)
        return false;
    for (int i = 0; i < count; i++)
        terms[i] = (rap_term){to[i], from[i], (float)factor};
    *result = onnx_of_tensor(kept, inner,
                             rap_combine(node->graph, rap_reshape(node->graph, all, count, 1, 1),
                                         (int)onnx_count(&kept), 1, terms, count));
    return true;
}

static bool import_reduction(onnx_node *node)
{
    onnx_value x = *node->in[0], *result = node->out[0];
    onnx_shape kept = x.shape, dropped = {0};
    onnx_list axes = {2, {2, 3}};
    bool reduced[ONNX_MOST_RANK] = {false};
    if (!x.tensor || (node->variant != POOL && !onnx_list_of(node, "axes", 1, &axes)) ||
        axes.count < 1)
        return node_fail(node, "it must name axes of a value that depends on the image");
    for (int i = 0, axis = 0; i < axes.count; i++) {
        if (!onnx_axis(node, axes.items[i], kept.rank, &axis))
            return false;
        kept.dims[axis] = 1;
        reduced[axis] = true;
    }
    const bool mean = node->variant == MEAN || node->variant == POOL,
               length = node->variant == LENGTH;
    if ((length && !add_or_multiply(node, false, x, x, &x)) ||
        !add_up(node, &x, kept,
                mean ? (double)onnx_count(&kept) / (double)onnx_count(&x.shape) : 1.0, result) ||
        (length && !apply(node, result, RAP_POWER, 0.5F, 0.0F, result)))
        return false;
    if (onnx_int(node, "keepdims", 1))
        return true;
    int64_t strides[ONNX_MOST_RANK];
    for (int axis = 0; axis < kept.rank; axis++)
        if (!reduced[axis])
            dropped.dims[dropped.rank++] = kept.dims[axis];
    onnx_strides(&dropped, dropped.rank - 1, strides);
    return onnx_pick(node->space, result, dropped, onnx_indices(node->space, &dropped, strides, 0),
                     result);
}

const onnx_operator onnx_arithmetic[] = {
    {"Add", import_binary, 2, ADD},
    {"Sub", import_binary, 2, SUB},
    {"Mul", import_binary, 2, MUL},
    {"Div", import_binary, 2, DIV},
    {"Pow", import_binary, 2, POW},
    {"Mod", import_binary, 2, MOD},
    {"Max", import_binary, 2, MAX},
    {"Min", import_binary, 2, MIN},
    {"Equal", import_binary, 2, EQUAL},
    {"Less", import_binary, 2, LESS},
    {"Greater", import_binary, 2, GREATER},
    {"LessOrEqual", import_binary, 2, AT_MOST},
    {"GreaterOrEqual", import_binary, 2, AT_LEAST},
    {"And", import_binary, 2, AND},
    {"Or", import_binary, 2, OR},
    {"Not", import_unary, 1, NOT},
    {"Neg", import_unary, 1, NEG},
    {"Ceil", import_unary, 1, CEIL},
    {"Floor", import_unary, 1, FLOOR},
    {"Exp", import_unary, 1, EXP},
    {"Sqrt", import_unary, 1, SQRT},
    {"Erf", import_unary, 1, ERF},
    {"Sigmoid", import_unary, 1, SIGMOID},
    {"Tanh", import_unary, 1, TANH},
    {"Relu", import_unary, 1, RELU},
    {"LeakyRelu", import_unary, 1, LEAKY},
    {"HardSigmoid", import_unary, 1, HARD_SIGMOID},
    {"HardSwish", import_unary, 1, HARD_SWISH},
    {"Gelu", import_unary, 1, GELU},
    {"Clip", import_clip, 1, 0},
    {"ReduceMean", import_reduction, 1, MEAN},
    {"ReduceSum", import_reduction, 1, TOTAL},
    {"ReduceL2", import_reduction, 1, LENGTH},
    {"GlobalAveragePool", import_reduction, 1, POOL},
    {0},
};
