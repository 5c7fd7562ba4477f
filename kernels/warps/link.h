/* OPS: one link of a chain of 2 to 4, chosen from 31. */
#pragma once

#include "kernels/warps/taps.h"

enum {
    RAP_LINK_NONE = 0,
    RAP_LINK_FLIP = 1,                  /* the rows, or the columns */
    RAP_LINK_SHIFT = RAP_LINK_FLIP + 2, /* likewise */
    RAP_LINK_TURN = RAP_LINK_SHIFT + 2, /* by 5, -5, 15, -15, 45, -45, 90, -90 or 180 degrees */
    RAP_LINK_DIM = RAP_LINK_TURN + 9,   /* by 2 to 8 times */
    RAP_LINK_RESIZE = RAP_LINK_DIM + 7, /* on a canvas of 1.1, 1.3, ..., 2.9 times the size */
    RAP_LINKS = RAP_LINK_RESIZE + 10,
    RAP_SHORTEST_CHAIN = 2,
    RAP_LONGEST_CHAIN = 4,
    RAP_CHAINS_BUILT = 3 * RAP_LINKS /* as many of each length; the copies pick different ones */
};

typedef struct {
    int link, shifts[2];
    float gain, sine, cosine;
    rap_framing axes[2];
} rap_link_plan;

RAP_KERNEL int rap_chain_length(const uint32_t *key, const rap_cursor *at)
{
    const rap_random order = rap_draw(key, RAP_STREAM_CHAIN, at->iteration, at->copy - at->turn, 0);
    const int chain = rap_permute(order, rap_square_side(RAP_CHAINS_BUILT), RAP_CHAINS_BUILT,
                                  at->turn % RAP_CHAINS_BUILT);
    return at->sample == 0 ? 0 : RAP_SHORTEST_CHAIN + chain / RAP_LINKS;
}

RAP_KERNEL void rap_link_draw(const rap_args *a, int n, rap_link_plan *plan)
{
    const rap_warp_params *p = &a->params.warp;
    const uint32_t *key = rap_subject_of(&a->in[0], n)->key;
    const rap_random random =
        rap_draw(key, RAP_STREAM_LINK, a->cursor->iteration, a->cursor->copy, p->link);
    const int link = plan->link = p->link < rap_chain_length(key, a->cursor)
                                      ? rap_below(random.word[3], RAP_LINKS)
                                      : RAP_LINK_NONE;
    const float sines[] = {0.0871557427F, 0.258819045F, 0.707106781F, 1.0F, 0.0F};
    const float cosines[] = {0.996194698F, 0.965925826F, 0.707106781F, 0.0F, -1.0F};
    const int turn = link >= RAP_LINK_TURN && link < RAP_LINK_DIM ? link - RAP_LINK_TURN : 0;
    plan->sine = turn % 2 ? -sines[turn / 2] : sines[turn / 2];
    plan->cosine = cosines[turn / 2];
    plan->gain = link >= RAP_LINK_DIM ? 1.0F / (float)(link - RAP_LINK_DIM + 2) : 1.0F;
    RAP_TIMES (axis, 2) {
        const int length = axis ? p->width : p->height;
        const int canvas = length * (11 + 2 * rap_greater(link - RAP_LINK_RESIZE, 0)) / 10;
        plan->shifts[axis] = link == RAP_LINK_SHIFT + axis ? rap_below(random.word[0], length) : 0;
        plan->axes[axis] = rap_frame(random, axis, length, canvas - length, canvas, false);
    }
}

RAP_KERNEL void rap_link_taps(const rap_args *a, const rap_link_plan *plan, int y, int x,
                              rap_taps *rows, rap_taps *columns)
{
    const int height = a->params.warp.height, width = a->params.warp.width, link = plan->link;
    if (link >= RAP_LINK_RESIZE) {
        *rows = rap_framing_taps(plan->axes[0], y, height, true);
        *columns = rap_framing_taps(plan->axes[1], x, width, true);
        return;
    }
    if (link >= RAP_LINK_TURN && link < RAP_LINK_DIM) {
        const float middle = 0.5F * (float)(height - 1), centre = 0.5F * (float)(width - 1);
        const float u = (float)y - middle, v = (float)x - centre;
        y = (int)rintf(middle + (plan->cosine * u + plan->sine * v));
        x = (int)rintf(centre + (plan->cosine * v - plan->sine * u));
    } else {
        y = rap_moved_index(y, height, plan->shifts[0], link == RAP_LINK_FLIP);
        x = rap_moved_index(x, width, plan->shifts[1], link == RAP_LINK_FLIP + 1);
    }
    *rows = rap_one_tap(y, height, plan->gain);
    *columns = rap_one_tap(x, width, 1.0F);
}
