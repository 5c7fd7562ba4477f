/* Transposes a dense fp32 tensor, as a matrix whose rows are the pixels of the output. */
#pragma once

#include "kernels/kernel.h"

RAP_INLINE rap_extent rap_transpose_extent(const rap_args *a)
{
    return rap_extent_of(a->out[0].n, a->out[0].h * a->out[0].w, 1, a->out[0].c);
}

RAP_KERNEL void rap_transpose(const rap_args *a, int n, int y, int x, int i)
{
    (void)x;
    const rap_view *output = &a->out[0];
    const size_t image = rap_pixel(output, n, 0, 0);
    rap_floats(output)[image + (unsigned)(y * output->c + i)] =
        rap_floats(&a->in[0])[image + (unsigned)(i * output->h * output->w + y)];
}
