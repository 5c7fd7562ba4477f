/* Drops the highest two fifths of the DCT's frequencies along one axis, in those of SIA's blocks
 * that drew this. The product of the DCT, that mask and the inverse is the symmetric matrix D(i -
 * j) + D(i + j + 1), where D is Dirichlet's kernel. So the step is its own adjoint. */
#pragma once

#include "kernels/warps/blocks.h"

RAP_INLINE rap_extent rap_low_pass_table_extent(const rap_args *a)
{
    return rap_element_extent(&a->out[0]);
}

/* D from 0 to twice the length, for each band of the plans in[0] on one axis. */
RAP_KERNEL void rap_low_pass_table(const rap_args *a, int n, int y, int x, int i)
{
    const rap_blocks_plan *plan = rap_blocks_plan_of(&a->in[0], n);
    const int *edges = &plan->edges[a->params.across][rap_band_of(plan, a->params.across, i / 2)];
    const int length = edges[1] - edges[0], t = i - 2 * edges[0];
    const int terms = 2 * (length - length * 2 / 5) - 1;
    const double angle = 3.14159265358979323846 * t / (2 * length);
    rap_floats(&a->out[0])[rap_pixel(&a->out[0], n, y, x) + i] =
        (float)((t ? sin(terms * angle) / sin(angle) : terms) / (2 * length));
}

RAP_INLINE rap_extent rap_low_pass_extent(const rap_args *a)
{
    return rap_pixel_extent(&a->out[0]);
}

/* Of the image in[0], by the plans in[1] and the table in[2]. */
RAP_KERNEL void rap_low_pass(const rap_args *a, int n, int y, int x, int i)
{
    const rap_view *image = &a->in[0];
    const rap_blocks_plan *plan = rap_blocks_plan_of(&a->in[1], n);
    const float *source = rap_floats(image) + rap_pixel(image, n, y, x);
    float rgb[3] = {source[0], source[1], source[2]};
    if (rap_block_at(plan, y, x)->operation == RAP_BLOCK_LOW_PASS) {
        const int across = a->params.across, step = across ? 3 : 3 * image->w;
        const int *edges = &plan->edges[across][rap_band_of(plan, across, across ? x : y)];
        const float *table = rap_floats(&a->in[2]) + rap_pixel(&a->in[2], n, 0, 0) + 2 * edges[0];
        i = (across ? x : y) - edges[0];
        rgb[0] = rgb[1] = rgb[2] = 0.0F;
        for (int j = 0; j < edges[1] - edges[0]; j++) {
            const float weight = table[i > j ? i - j : j - i] + table[i + j + 1];
            RAP_TIMES (c, 3)
                rgb[c] += weight * source[(j - i) * step + c];
        }
    }
    RAP_TIMES (c, 3)
        rap_floats(&a->out[0])[rap_pixel(&a->out[0], n, y, x) + c] = rgb[c];
}
