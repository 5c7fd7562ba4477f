/* Resize and Upsample, one axis at a time: each result is a weighted sum of a few slices. */
#include <math.h>

#include "models/onnx/node.h"

typedef struct {
    int64_t inputs, outputs;
    double scale;
} stretch;

static const char *coordinate_mode(const onnx_node *node)
{
    return onnx_text(node, "coordinate_transformation_mode",
                     node->opset < 11 ? "asymmetric" : "half_pixel");
}

static const char *rounding_mode(const onnx_node *node)
{
    return onnx_text(node, "nearest_mode", node->opset < 11 ? "floor" : "round_prefer_floor");
}

/* Where an output lies among the inputs. */
static double source_of(const onnx_node *node, const stretch *s, int64_t output)
{
    const char *mode = coordinate_mode(node);
    const double at = (double)output;
    if (strcmp(mode, "asymmetric") == 0)
        return at / s->scale;
    if (s->outputs == 1 && strcmp(mode, "half_pixel") != 0)
        return 0;
    if (strcmp(mode, "align_corners") == 0)
        return at * (double)(s->inputs - 1) / (double)(s->outputs - 1);
    return (at + 0.5) / s->scale - 0.5;
}

static double nearest(const onnx_node *node, double source)
{
    const char *mode = rounding_mode(node);
    if (fabs(source - rint(source)) < 1e-9)
        return rint(source);
    if (strcmp(mode, "round_prefer_floor") == 0)
        return ceil(source - 0.5);
    if (strcmp(mode, "round_prefer_ceil") == 0)
        return floor(source + 0.5);
    return strcmp(mode, "ceil") == 0 ? ceil(source) : floor(source);
}

/* A triangle for two taps, and Keys' cubic for four. */
static double weight_at(const onnx_node *node, int taps, double d)
{
    const double a = onnx_float(node, "cubic_coeff_a", -0.75F);
    if (taps == 2)
        return 1 - d;
    return d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : a * (((d - 5) * d + 8) * d - 4);
}

static bool resize_axis(onnx_node *node, int axis, int taps, const stretch *s, onnx_value *x)
{
    const onnx_shape line = {1, {s->outputs}};
    const onnx_value whole = *x;
    for (int tap = 0; tap < taps; tap++) {
        int32_t *positions = onnx_alloc(node->space, &line, sizeof *positions, false);
        float *weights = onnx_alloc(node->space, &line, sizeof *weights, true);
        if (!positions || !weights)
            return false;
        const int offset = tap + 1 - taps / 2;
        for (int64_t i = 0; i < s->outputs; i++) {
            const double source = source_of(node, s, i);
            const double at = taps == 1 ? nearest(node, source) : floor(source) + offset;
            positions[i] = (int32_t)fmin(fmax(at, 0), (double)(s->inputs - 1));
            weights[i] = (float)weight_at(node, taps, fabs(source - at));
        }
        onnx_value term, factors = {line, .floats = weights};
        if (!onnx_take(node->space, &whole, axis, positions, s->outputs, &term))
            return false;
        if (taps > 1 && !(onnx_along_axis(node, axis, whole.shape.rank, &factors) &&
                          onnx_product(node, term, factors, &term)))
            return false;
        if (tap == 0)
            *x = term;
        else if (!onnx_sum(node, *x, term, x))
            return false;
    }
    return true;
}

static bool check_modes(const onnx_node *node)
{
    const bool known =
        onnx_is_among(onnx_text(node, "mode", "nearest"), "nearest linear cubic") &&
        onnx_is_among(coordinate_mode(node),
                      "half_pixel pytorch_half_pixel align_corners asymmetric") &&
        onnx_is_among(rounding_mode(node), "round_prefer_floor round_prefer_ceil floor ceil");
    if (!known)
        return node_fail(node, "its mode is not supported");
    if (onnx_int(node, "antialias", 0) || onnx_int(node, "exclude_outside", 0) ||
        strcmp(onnx_text(node, "keep_aspect_ratio_policy", "stretch"), "stretch") != 0)
        return node_fail(
            node, "antialias, exclude_outside and keep_aspect_ratio_policy are not supported");
    return true;
}

static bool import_resize(onnx_node *node)
{
    const onnx_value *sizes = onnx_input(node, 3);
    const onnx_value *given = sizes ? sizes : onnx_input(node, node->opset < 11 ? 1 : 2);
    onnx_value *x = node->out[0];
    *x = *node->in[0];
    if (!check_modes(node))
        return false;
    if (!given || given->tensor || onnx_count(&given->shape) != x->shape.rank)
        return node_fail(node, "it needs a constant size or scale for each axis");
    const char *mode = onnx_text(node, "mode", "nearest");
    const int taps = strcmp(mode, "nearest") == 0 ? 1 : (strcmp(mode, "linear") == 0 ? 2 : 4);
    for (int axis = 0; axis < x->shape.rank; axis++) {
        const double number = onnx_number(given, axis), inputs = (double)x->shape.dims[axis];
        const double outputs = floor(sizes ? number : number * inputs);
        if (!(inputs >= 1 && outputs >= 1 && outputs <= INT32_MAX))
            return node_fail(node, "its result is empty or too large");
        const stretch s = {.inputs = x->shape.dims[axis],
                           .outputs = (int64_t)outputs,
                           .scale = sizes ? outputs / inputs : number};
        if (s.scale != 1 && !resize_axis(node, axis, taps, &s, x))
            return false;
    }
    return true;
}

const onnx_operator onnx_resizes[] = {
    {"Resize", import_resize, 1, 0,
     "mode coordinate_transformation_mode nearest_mode cubic_coeff_a extrapolation_value antialias "
     "exclude_outside keep_aspect_ratio_policy"},
    {"Upsample", import_resize, 1, 0, "mode"},
    {0},
};
