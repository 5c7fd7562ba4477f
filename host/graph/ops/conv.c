#include "host/graph/ops.h"
#include "host/graph/passes.h"
#include "kernels/kernel.h"

static const rap_op forward = {.kind = RAP_STEP_CONV}, strided = {.kind = RAP_STEP_CONV_BACKWARD};

rap_window rap_square_window(int size, int stride, int padding)
{
    return (rap_window){size, size, stride, padding, padding, padding, padding};
}

rap_window rap_same_window(const rap_tensor *x, int size, int stride)
{
    const int rows = rap_greater((x->h - 1) / stride * stride + size - x->h, 0);
    const int columns = rap_greater((x->w - 1) / stride * stride + size - x->w, 0);
    return (rap_window){
        size, size, stride, rows / 2, columns / 2, rows - rows / 2, columns - columns / 2};
}

rap_tensor *rap_window_output(rap_graph *graph, const rap_tensor *x, const rap_window *window,
                              rap_type type, int channels)
{
    const int stride = window->stride;
    return rap_scratch(
        graph, type, (x->h + window->top + window->bottom - window->height + stride) / stride,
        (x->w + window->left + window->right - window->width + stride) / stride, channels);
}

/* x with stride - 1 zero pixels between its own. */
static rap_tensor *spread_out(rap_graph *graph, rap_tensor *x, int stride)
{
    const int pixels = x->h * x->w, width = (x->w - 1) * stride + 1;
    rap_term *terms = rap_graph_alloc(graph, pixels, sizeof *terms);
    for (int p = 0; terms && p < pixels; p++)
        terms[p] = (rap_term){(p / x->w * width + p % x->w) * stride, p, 1.0F};
    return rap_combine(graph, x, (x->h - 1) * stride + 1, width, terms, pixels);
}

/* With a stride of 1 the gradient is itself a convolution, which libraries can fuse more into. A
 * strided depthwise one is made so too: its own backward pass is many times slower than the zeros.
 */
static void conv_backward(rap_graph *graph, rap_node *node, rap_tensor *gradient)
{
    rap_tensor *x = node->in[RAP_IN_X];
    rap_window w = node->params.window;
    const bool reverse = (w.stride == 1 || node->filter.inputs == 1) && w.top < w.height &&
                         w.bottom < w.height && w.left < w.width && w.right < w.width;
    if (reverse) {
        gradient = w.stride == 1 ? gradient : spread_out(graph, gradient, w.stride);
        w = (rap_window){w.height,
                         w.width,
                         1,
                         w.height - 1 - w.top,
                         w.width - 1 - w.left,
                         x->h + w.top - gradient->h,
                         x->w + w.left - gradient->w};
    }
    rap_node *back =
        rap_emit(graph, reverse ? &forward : &strided, gradient, rap_scratch_like(graph, x));
    back->filter = node->filter;
    back->filter.bias = NULL;
    back->filter.reversed = reverse;
    back->params.window = w;
    rap_contribute(graph, x, back->out[0]);
}

rap_tensor *rap_conv(rap_graph *graph, rap_tensor *x, int outputs, int groups, rap_window window,
                     const float *weights, const float *bias)
{
    static const rap_op op = {
        .kind = RAP_STEP_CONV, .fold = rap_fold_stem, .backward = conv_backward};
    if (x->c % groups || outputs % groups)
        rap_graph_fail(graph, "%d and %d channels do not divide into %d groups", x->c, outputs,
                       groups);
    rap_filter filter = {weights,      NULL,   bias,  outputs, x->c / groups, window.height,
                         window.width, groups, false, false,   NULL};
    const rap_window whole = {.height = x->h, .width = x->w, .stride = window.stride};
    if (groups == 1 && x->h * x->w > 1 && memcmp(&window, &whole, sizeof whole) == 0) {
        filter.flat = true;
        x = rap_reshape(graph, x, 1, 1, x->h * x->w * x->c);
        window = rap_square_window(1, 1, 0);
    }
    rap_node *node =
        rap_emit(graph, &op, x, rap_window_output(graph, x, &window, x->type, outputs));
    node->params.window = window;
    node->filter = filter;
    return node->out[0];
}

rap_tensor *rap_double_conv(rap_graph *graph, rap_tensor *x, int outputs, const float *weights)
{
    rap_node *node =
        rap_emit(graph, &strided, x, rap_scratch(graph, x->type, 2 * x->h, 2 * x->w, outputs));
    node->params.window = rap_square_window(3, 2, 1);
    node->filter = (rap_filter){weights,     .outputs = x->c, .inputs = outputs,
                                .height = 3, .width = 3,      .groups = 1};
    return node->out[0];
}
