#include "kernels/sparse.h"
#include "host/graph/ops.h"
#include "host/graph/passes.h"

static void sparse_backward(rap_graph *graph, rap_node *node, rap_tensor *gradient)
{
    const int32_t *start = node->in[1]->host;
    const rap_source *sources = node->in[2]->host;
    const int32_t rows = node->in[1]->c - 1;
    rap_term *terms = rap_graph_alloc(graph, start[rows], sizeof *terms);
    for (int32_t row = 0; terms && row < rows; row++)
        for (int32_t s = start[row]; s < start[row + 1]; s++)
            terms[s] = (rap_term){sources[s].pixel, row, sources[s].weight};
    rap_tensor *x = node->in[0];
    rap_contribute(graph, x, rap_combine(graph, gradient, x->h, x->w, terms, start[rows]));
}

/* Pooling commutes with a 1x1 convolution that has no bias, and leaves it fewer pixels. */
static void pool_before_conv(rap_graph *graph, rap_node *node)
{
    (void)graph;
    const rap_window point = rap_square_window(1, 1, 0);
    rap_node *conv = rap_sole_producer(node, 0);
    if (conv && conv->op->kind == RAP_STEP_CONV && !conv->filter.bias && !conv->params.parts &&
        memcmp(&conv->params.window, &point, sizeof point) == 0 &&
        rap_tensor_bytes(node->out[0]) < rap_tensor_bytes(node->in[0]))
        rap_shrink_first(node, conv);
}

rap_tensor *rap_combine(rap_graph *graph, rap_tensor *x, int h, int w, const rap_term *terms,
                        size_t count)
{
    static const rap_op op = {
        .kind = RAP_STEP_SPARSE, .fold = pool_before_conv, .backward = sparse_backward};
    rap_node *node = rap_emit(graph, &op, x, rap_scratch(graph, x->type, h, w, x->c));
    const int rows = node->out[0]->h * node->out[0]->w;
    int32_t *start = rap_graph_alloc(graph, (size_t)rows + 2, sizeof *start);
    rap_source *sources = rap_graph_alloc(graph, count + 1, sizeof *sources);
    if (!start || !sources || !terms)
        return node->out[0];
    /* A counting sort, after which `start` has moved down by one row. */
    for (size_t i = 0; i < count; i++)
        start[terms[i].to + 2]++;
    for (int row = 0; row < rows; row++)
        start[row + 2] += start[row + 1];
    for (size_t i = 0; i < count; i++)
        sources[start[terms[i].to + 1]++] = (rap_source){terms[i].from, terms[i].weight};
    node->in[1] = rap_constant(graph, RAP_I32, 1, 1, 1, rows + 1, start);
    node->in[2] = rap_constant(graph, RAP_I32, (int)count + 1, 1, 1, 2, sources);
    return node->out[0];
}

rap_tensor *rap_shift_pixels(rap_graph *graph, rap_tensor *x, int by, int count)
{
    rap_term *terms = rap_graph_alloc(graph, count, sizeof *terms);
    size_t used = 0;
    for (int to = rap_greater(by, 0); terms && to < count && to - by < x->h * x->w; to++)
        terms[used++] = (rap_term){to, to - by, 1.0F};
    return rap_combine(graph, x, 1, count, terms, used);
}

rap_tensor *rap_swap_axes(rap_graph *graph, rap_tensor *x)
{
    const int pixels = x->h * x->w;
    rap_term *terms = rap_graph_alloc(graph, pixels, sizeof *terms);
    for (int p = 0; terms && p < pixels; p++)
        terms[p] = (rap_term){p % x->w * x->h + p / x->w, p, 1.0F};
    return rap_combine(graph, x, x->w, x->h, terms, pixels);
}

static int reflected(int index, int size)
{
    return index < 0 ? -index : (index < size ? index : 2 * (size - 1) - index);
}

rap_tensor *rap_crop(rap_graph *graph, rap_tensor *x, int top, int left, int h, int w)
{
    rap_term *terms = rap_graph_alloc(graph, (size_t)h * w, sizeof *terms);
    for (int p = 0; terms && p < h * w; p++)
        terms[p] = (rap_term){
            p, reflected(top + p / w, x->h) * x->w + reflected(left + p % w, x->w), 1.0F};
    return rap_combine(graph, x, h, w, terms, (size_t)h * w);
}

rap_tensor *rap_reflect(rap_graph *graph, rap_tensor *x, int padding)
{
    if (padding >= x->h || padding >= x->w)
        rap_graph_fail(graph, "the image is too small for this network; raise --size");
    return rap_crop(graph, x, -padding, -padding, x->h + 2 * padding, x->w + 2 * padding);
}
