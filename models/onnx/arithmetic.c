/* Element-wise operators of several operands. Those on constants, such as shapes, are folded. */
#include <math.h>

#include "models/onnx/node.h"

enum {
    ADD,
    SUB,
    MUL,
    DIV,
    POW,
    MOD,
    FMOD,
    MAX,
    MIN,
    EQUAL, /* from here on, the result is true or false */
    LESS,
    GREATER,
    AT_MOST,
    AT_LEAST,
    AND,
    OR
};

static double compute(int operation, double a, double b, bool integer)
{
    if (operation == POW || operation == FMOD)
        return operation == POW ? pow(a, b) : fmod(a, b);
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
                              [OR] = a != 0 || b != 0};
    return results[operation];
}

static bool fold_constants(onnx_node *node, int operation, onnx_value a, onnx_value b,
                           onnx_value *result)
{
    onnx_shape shape = a.shape;
    if (!onnx_common_shape(node, &shape, &b.shape) || !onnx_broadcast(node->space, &a, shape, &a) ||
        !onnx_broadcast(node->space, &b, shape, &b))
        return false;
    const bool integer = a.integers && b.integers;
    double *numbers = onnx_alloc(node->space, &shape, sizeof *numbers, false);
    for (int64_t i = 0, count = onnx_count(&shape); numbers && i < count; i++)
        numbers[i] = compute(operation, onnx_number(&a, i), onnx_number(&b, i), integer);
    return numbers &&
           onnx_constant(node->space, shape, numbers, integer || operation >= EQUAL, result);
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

bool onnx_product(onnx_node *node, onnx_value a, onnx_value b, onnx_value *product)
{
    return add_or_multiply(node, false, a, b, product);
}

bool onnx_scale(onnx_node *node, onnx_value x, float factor, float offset, onnx_value *result)
{
    return onnx_product(node, x, (onnx_value){.floats = &factor}, result) &&
           onnx_sum(node, *result, (onnx_value){.floats = &offset}, result);
}

bool onnx_clip(onnx_node *node, onnx_value *x, double low, double high, onnx_value *result)
{
    if (!x->tensor)
        return fold_constants(node, MAX, *x, (onnx_value){.integers = &low}, result) &&
               fold_constants(node, MIN, *result, (onnx_value){.integers = &high}, result);
    return onnx_apply(node, x, RAP_CLIP, (float)fmin(low, high), (float)high, result);
}

static bool subtract(onnx_node *node, onnx_value a, onnx_value b, onnx_value *result)
{
    return onnx_scale(node, b, -1.0F, 0.0F, &b) && onnx_sum(node, a, b, result);
}

static bool divide(onnx_node *node, onnx_value a, onnx_value *b, onnx_value *result)
{
    static const float one = 1.0F;
    onnx_value inverse;
    const bool ok = b->tensor
                        ? onnx_apply(node, b, RAP_POWER, -1.0F, 0.0F, &inverse)
                        : fold_constants(node, DIV, (onnx_value){.floats = &one}, *b, &inverse);
    return ok && onnx_product(node, a, inverse, result);
}

/* The maximum is a + relu(b - a) and the minimum a - relu(a - b), so a far constant b is harmless.
 */
static bool extreme(onnx_node *node, bool largest, onnx_value a, onnx_value b, onnx_value *result)
{
    if (!a.tensor)
        return extreme(node, largest, b, a, result);
    if (!b.tensor && onnx_count(&b.shape) == 1 && b.shape.rank <= a.shape.rank)
        return onnx_clip(node, &a, largest ? onnx_number(&b, 0) : -INFINITY,
                         largest ? INFINITY : onnx_number(&b, 0), result);
    onnx_value excess;
    if (!subtract(node, largest ? b : a, largest ? a : b, &excess) ||
        !onnx_relu(node, &excess, &excess))
        return false;
    return (largest ? onnx_sum : subtract)(node, a, excess, result);
}

static bool combine(onnx_node *node, int operation, onnx_value *a, onnx_value *b,
                    onnx_value *result)
{
    double power = 0;
    if (!a->tensor && !b->tensor)
        return fold_constants(node, operation, *a, *b, result);
    switch (operation) {
    case ADD:
    case MUL:
        return add_or_multiply(node, operation == ADD, *a, *b, result);
    case SUB:
        return subtract(node, *a, *b, result);
    case DIV:
        return divide(node, *a, b, result);
    case POW:
        return onnx_scalar(node, 1, 1, &power) &&
               onnx_apply(node, a, RAP_POWER, (float)power, 0.0F, result);
    case MAX:
    case MIN:
        return extreme(node, operation == MAX, *a, *b, result);
    default:
        return node_fail(node, "it branches on the pixels or is not continuous, so that it has no "
                               "gradient; it is supported only on constants");
    }
}

static bool import_binary(onnx_node *node)
{
    onnx_value aligned = *node->in[1], *b = node->in[1];
    if (node->input_count > 2)
        return node_fail(node, "it has more than two operands");
    if (onnx_attribute(node->proto, "axis")) { /* before operator set 7 */
        b = &aligned;
        if (!onnx_along_axis(node, onnx_int(node, "axis", 0), node->in[0]->shape.rank, b))
            return false;
    }
    return combine(node, onnx_int(node, "fmod", 0) ? FMOD : node->variant, node->in[0], b,
                   node->out[0]);
}

static bool import_variadic(onnx_node *node)
{
    onnx_value result = *node->in[0];
    for (size_t i = 1; i < node->input_count; i++) {
        if (!node->in[i])
            return node_fail(node, "an input is missing");
        if (!combine(node, node->variant, &result, node->in[i], &result))
            return false;
    }
    *node->out[0] = result;
    return true;
}

static bool import_mean(onnx_node *node)
{
    return import_variadic(node) &&
           onnx_scale(node, *node->out[0], 1.0F / (float)node->input_count, 0.0F, node->out[0]);
}

/* Weights that are stored as integers, with one scale or one for each slice along `axis`. */
static bool import_dequantise(onnx_node *node)
{
    static const double zero = 0;
    onnx_value *x = node->in[0], scale = *node->in[1], *result = node->out[0];
    onnx_value origin = onnx_input(node, 2) ? *node->in[2] : (onnx_value){.integers = &zero};
    if (!x->integers || !scale.floats || !origin.integers)
        return node_fail(node, "the file is quantised; use the model's file in floats");
    for (int i = 0; i < 2; i++) {
        onnx_value *vector = i ? &origin : &scale;
        if (onnx_count(&vector->shape) == 1)
            vector->shape.rank = 0;
        else if (!onnx_along_axis(node, onnx_int(node, "axis", 1), x->shape.rank, vector))
            return false;
    }
    return fold_constants(node, SUB, *x, origin, result) &&
           fold_constants(node, MUL, *result, scale, result);
}

const onnx_operator onnx_arithmetic[] = {
    {"Add", import_binary, 2, ADD, "axis broadcast"},
    {"Sub", import_binary, 2, SUB, "axis broadcast"},
    {"Mul", import_binary, 2, MUL, "axis broadcast"},
    {"Div", import_binary, 2, DIV, "axis broadcast"},
    {"Pow", import_binary, 2, POW, "axis broadcast"},
    {"Mod", import_binary, 2, MOD, "fmod"},
    {"Equal", import_binary, 2, EQUAL, "axis broadcast"},
    {"Less", import_binary, 2, LESS, "axis broadcast"},
    {"Greater", import_binary, 2, GREATER, "axis broadcast"},
    {"LessOrEqual", import_binary, 2, AT_MOST, ""},
    {"GreaterOrEqual", import_binary, 2, AT_LEAST, ""},
    {"And", import_binary, 2, AND, "axis broadcast"},
    {"Or", import_binary, 2, OR, "axis broadcast"},
    {"Sum", import_variadic, 1, ADD, ""},
    {"Max", import_variadic, 1, MAX, ""},
    {"Min", import_variadic, 1, MIN, ""},
    {"Mean", import_mean, 1, ADD, ""},
    {"DequantizeLinear", import_dequantise, 2, 0, "axis"},
    {0},
};
