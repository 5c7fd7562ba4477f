/* Pooling and resizing whose weights are those of the rows times those of the columns. */
#include <math.h>

#include "host/graph/ops.h"
#include "kernels/kernel.h"

enum { MOST_TERMS = 1 << 26 };

typedef struct {
    int outputs;
    size_t count;
    rap_term *terms;
} axis;

static axis start_axis(rap_graph *graph, int outputs, size_t most_terms_each)
{
    if ((double)outputs * (double)most_terms_each > MOST_TERMS)
        rap_graph_fail(graph, "a pooling or resizing layer is too large");
    axis a = {outputs, 0,
              rap_graph_alloc(graph, rap_greater(outputs, 0), most_terms_each * sizeof *a.terms)};
    a.outputs = a.terms ? outputs : 0;
    return a;
}

/* Gives each of the inputs from `first` up to `end` the weight 1 / divisor. */
static void add_run(axis *a, int output, int first, int end, int divisor)
{
    for (int input = first; input < end; input++)
        a->terms[a->count++] = (rap_term){output, input, 1.0F / (float)divisor};
}

static rap_tensor *apply_axes(rap_graph *graph, rap_tensor *x, axis rows, axis columns)
{
    if ((double)rows.count * (double)columns.count > MOST_TERMS)
        rap_graph_fail(graph, "a pooling or resizing layer is too large");
    rap_term *terms = rap_graph_alloc(graph, rows.count * columns.count, sizeof *terms),
             *term = terms;
    for (const rap_term *r = rows.terms; terms && r < rows.terms + rows.count; r++)
        for (const rap_term *c = columns.terms; c < columns.terms + columns.count; c++)
            *term++ = (rap_term){r->to * columns.outputs + c->to, r->from * x->w + c->from,
                                 r->weight * c->weight};
    return rap_combine(graph, x, rows.outputs, columns.outputs, terms, rows.count * columns.count);
}

static axis pool_axis(rap_graph *graph, int inputs, int outputs, int size, int stride, int before,
                      bool count_padding)
{
    axis a = start_axis(graph, outputs, size);
    for (int i = 0; i < a.outputs; i++) {
        const int first = rap_greater(i * stride - before, 0),
                  end = rap_lesser(i * stride - before + size, inputs);
        add_run(&a, i, first, end, count_padding ? size : end - first);
    }
    return a;
}

rap_tensor *rap_average_pool(rap_graph *graph, rap_tensor *x, rap_window w, bool count_padding)
{
    const rap_tensor *shape = rap_window_output(graph, x, &w, x->type, x->c);
    const axis rows = pool_axis(graph, x->h, shape->h, w.height, w.stride, w.top, count_padding);
    return apply_axes(graph, x, rows,
                      pool_axis(graph, x->w, shape->w, w.width, w.stride, w.left, count_padding));
}

static axis adaptive_axis(rap_graph *graph, int inputs, int outputs)
{
    axis a = start_axis(graph, outputs, inputs / outputs + 2);
    for (int i = 0; i < a.outputs; i++) {
        const int first = i * inputs / outputs, end = rap_ceil_div((i + 1) * inputs, outputs);
        add_run(&a, i, first, end, end - first);
    }
    return a;
}

rap_tensor *rap_adaptive_pool(rap_graph *graph, rap_tensor *x, int h, int w)
{
    if (x->h == h && x->w == w)
        return x;
    const axis rows = adaptive_axis(graph, x->h, h);
    return apply_axes(graph, x, rows, adaptive_axis(graph, x->w, w));
}

/* A triangle around each output's centre, which widens when shrinking so that nothing aliases. */
static axis triangle_axis(rap_graph *graph, int inputs, int outputs)
{
    const double scale = (double)inputs / outputs, radius = fmax(scale, 1.0);
    axis a = start_axis(graph, outputs, 2 * (size_t)ceil(radius) + 1);
    for (int i = 0; i < a.outputs; i++) {
        const double centre = (i + 0.5) * scale;
        const size_t first = a.count;
        float total = 0.0F;
        for (int input = (int)fmax(centre - radius + 0.5, 0.0);
             input < (int)fmin(centre + radius + 0.5, inputs); input++) {
            const float weight = (float)(1.0 - fabs(input + 0.5 - centre) / radius);
            if (weight > 0.0F)
                total += (a.terms[a.count++] = (rap_term){i, input, weight}).weight;
        }
        for (size_t k = first; k < a.count; k++)
            a.terms[k].weight /= total;
    }
    return a;
}

/* The rows go first, as whole lines, since a pixel of three channels makes a poor vector. */
rap_tensor *rap_resize(rap_graph *graph, rap_tensor *x, int h, int w)
{
    const int width = x->w, channels = x->c;
    if (x->h != h) {
        const axis rows = triangle_axis(graph, x->h, h);
        x = rap_combine(graph, rap_reshape(graph, x, x->h, 1, width * channels), h, 1, rows.terms,
                        rows.count);
        x = rap_reshape(graph, x, h, width, channels);
    }
    if (width == w)
        return x;
    const axis rows = triangle_axis(graph, h, h);
    return apply_axes(graph, x, rows, triangle_axis(graph, width, w));
}
