/* The DCT along an axis is a matrix product, which is a 1x1 convolution once that axis is last. */
#include <math.h>

#include "host/graph/ops.h"

/* The orthonormal DCT-II, and after it its transpose. */
static const float *dct_matrices(rap_graph *graph, int size)
{
    const size_t count = (size_t)size * size;
    float *matrices = rap_graph_alloc(graph, 2 * count, sizeof *matrices);
    for (size_t k = 0; matrices && k < (size_t)size; k++)
        for (size_t n = 0; n < (size_t)size; n++)
            matrices[k * size + n] = matrices[count + n * size + k] =
                (float)(sqrt((k ? 2.0 : 1.0) / size) *
                        cos(M_PI * (double)((2 * n + 1) * k) / (2 * size)));
    return matrices;
}

static rap_tensor *transform(rap_graph *graph, rap_tensor *x, const float *matrices, bool inverse)
{
    const float *matrix = matrices && inverse ? matrices + (size_t)x->c * x->c : matrices;
    return rap_conv(graph, x, x->c, 1, rap_square_window(1, 1, 0), matrix, NULL);
}

static rap_tensor *transpose(rap_graph *graph, rap_tensor *x, int h, int w, int c)
{
    return rap_launch_flat(graph, RAP_STEP_TRANSPOSE, x, rap_scratch(graph, RAP_F32, h, w, c))
        ->out[0];
}

rap_tensor *rap_scale_spectrum(rap_graph *graph, rap_tensor *x, rap_tensor *gains)
{
    const int h = x->h, w = x->w;
    const float *rows = dct_matrices(graph, h), *columns = h == w ? rows : dct_matrices(graph, w);
    x = transform(graph, transpose(graph, x, w, 3, h), rows, false);
    x = transform(graph, transpose(graph, x, 3, h, w), columns, false);
    x = transform(graph, rap_times(graph, x, gains), columns, true);
    x = transpose(graph, x, w, 1, 3 * h);
    x = transform(graph, rap_reshape(graph, x, w, 3, h), rows, true);
    return rap_reshape(graph, transpose(graph, x, h, 1, 3 * w), h, w, 3);
}
