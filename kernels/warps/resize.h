/* Diverse inputs that keep the image's size. */
#pragma once

#include "kernels/warps/taps.h"

typedef struct {
    rap_framing axes[2];
} rap_resize_plan;

RAP_KERNEL void rap_resize_draw(const rap_args *a, int n, rap_resize_plan *plan)
{
    const rap_warp_params *p = &a->params.warp;
    const rap_cursor *at = a->cursor;
    const rap_random random =
        rap_draw(rap_subject_of(&a->in[0], n)->key, RAP_STREAM_PLACEMENT, at->iteration,
                 at->copy - (p->resize.shared ? at->turn : 0), 0);
    RAP_TIMES (axis, 2) {
        const int length = axis ? p->width : p->height;
        const rap_framing whole = {length, 0, length};
        plan->axes[axis] =
            rap_uniform(random.word[3]) < p->resize.chance
                ? rap_frame(random, axis, p->resize.least[axis], p->resize.sizes[axis],
                            p->resize.canvas[axis], p->resize.flush)
                : whole;
    }
}

RAP_KERNEL void rap_resize_taps(const rap_args *a, const rap_resize_plan *plan, int y, int x,
                                rap_taps *rows, rap_taps *columns)
{
    const rap_warp_params *p = &a->params.warp;
    *rows = rap_framing_taps(plan->axes[0], y, p->height, p->resize.bilinear);
    *columns = rap_framing_taps(plan->axes[1], x, p->width, p->resize.bilinear);
}
