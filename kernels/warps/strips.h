/* BSR: the image is cut into strips, which are shuffled and each turned about its centre. Each is
 * then cut the other way, and its pieces are shuffled. */
#pragma once

#include "kernels/warps/taps.h"

enum { RAP_MOST_STRIPS = 4 };

typedef struct {
    int start, length; /* before the shuffle */
} rap_piece;

typedef struct {
    int upright; /* the strips are columns, and not rows */
    rap_piece strips[RAP_MOST_STRIPS], pieces[RAP_MOST_STRIPS][RAP_MOST_STRIPS];
    float sines[RAP_MOST_STRIPS], cosines[RAP_MOST_STRIPS];
} rap_strips_plan;

/* Lengths go by weights from 1 to 2, and the first of the longest makes up for their rounding. */
RAP_KERNEL void rap_cut_and_shuffle(rap_dice *dice, int length, int count, rap_piece *pieces)
{
    float weights[RAP_MOST_STRIPS], total = 0.0F;
    for (int k = 0; k < count; k++)
        total += weights[k] = rap_roll_between(dice, 1.0F, 2.0F);
    int longest = 0, left = length;
    for (int k = 0; k < count; k++) {
        left -= pieces[k].length = (int)rintf(weights[k] / total * (float)length);
        longest = pieces[k].length > pieces[longest].length ? k : longest;
    }
    pieces[longest].length += left;
    for (int k = 0; k < count; k++)
        pieces[k].start = k ? pieces[k - 1].start + pieces[k - 1].length : 0;
    for (int k = count; k-- > 1;) {
        const int other = rap_below(rap_roll(dice), k + 1);
        const rap_piece piece = pieces[k];
        pieces[k] = pieces[other];
        pieces[other] = piece;
    }
}

RAP_KERNEL void rap_strips_draw(const rap_args *a, int n, rap_strips_plan *plan)
{
    const rap_warp_params *p = &a->params.warp;
    rap_dice dice = rap_dice_for(a, n, RAP_STREAM_STRIPS);
    plan->upright = rap_below(rap_roll(&dice), 2);
    rap_cut_and_shuffle(&dice, plan->upright ? p->width : p->height, p->strips.count, plan->strips);
    for (int k = 0; k < p->strips.count; k++) {
        const float angle = rap_roll_between(&dice, -p->strips.angle, p->strips.angle);
        plan->sines[k] = sinf(angle);
        plan->cosines[k] = cosf(angle);
        rap_cut_and_shuffle(&dice, plan->upright ? p->height : p->width, p->strips.count,
                            plan->pieces[k]);
    }
}

/* The piece that holds `*index`, which becomes the place within it. */
RAP_KERNEL int rap_find_piece(const rap_piece *pieces, int count, int *index)
{
    int k = 0;
    while (k + 1 < count && *index >= pieces[k].length)
        *index -= pieces[k++].length;
    return k;
}

RAP_KERNEL void rap_strips_taps(const rap_args *a, const rap_strips_plan *plan, int y, int x,
                                rap_taps *rows, rap_taps *columns)
{
    const rap_warp_params *p = &a->params.warp;
    const int length = plan->upright ? p->height : p->width;
    int across = plan->upright ? x : y, along = plan->upright ? y : x;
    const int k = rap_find_piece(plan->strips, p->strips.count, &across);
    const int piece = rap_find_piece(plan->pieces[k], p->strips.count, &along);
    const rap_piece strip = plan->strips[k];
    const float middle = 0.5F * (float)(strip.length - 1), centre = 0.5F * (float)(length - 1);
    const float u = (float)across - middle,
                v = (float)(plan->pieces[k][piece].start + along) - centre;
    const rap_taps first = rap_linear_taps(
        (float)strip.start + middle + plan->cosines[k] * u + plan->sines[k] * v, strip.start,
        rap_lesser(strip.start + strip.length, plan->upright ? p->width : p->height));
    const rap_taps second =
        rap_linear_taps(centre + plan->cosines[k] * v - plan->sines[k] * u, 0, length);
    *rows = plan->upright ? second : first;
    *columns = plan->upright ? first : second;
}
