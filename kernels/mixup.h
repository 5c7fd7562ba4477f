/* Mixes a layer's output with that of a clean image of the same group. A bank holds those, with a
 * slot for each variant of each image. */
#pragma once

#include "kernels/random.h"
#include "kernels/span.h"
#include "kernels/team.h"

/* An image's place in the bank, and its group's. A micro-batch is padded with empty groups. */
typedef struct {
    int32_t own, first, count;
} rap_seat_in_group;

typedef struct {
    int32_t fires, slot;
} rap_mixup_choice;

RAP_KERNEL int rap_bank_slot(const rap_args *a, const rap_view *variants, int n, int place)
{
    return place * a->params.mixup.variants +
           (variants->data ? ((const int32_t *)variants->data)[n] : 0);
}

RAP_INLINE rap_extent rap_draw_mixup_extent(const rap_args *a)
{
    return rap_image_extent(&a->out[0]);
}

/* For the subjects in[0], their seats in[1] and optional variants in[2], writes the choice out[0]
 * and, if it fires, the partner's share out[1] of each channel. */
RAP_KERNEL void rap_draw_mixup(const rap_args *a, int n, int y, int x, int i)
{
    (void)i;
    const rap_seat_in_group seat = ((const rap_seat_in_group *)a->in[1].data)[n];
    rap_dice dice = rap_dice_for(a, n, a->params.mixup.stream);
    dice.copy = a->cursor->pass;
    rap_mixup_choice choice;
    choice.fires = rap_uniform(rap_roll(&dice)) < a->params.mixup.chance && seat.count > 0;
    choice.slot =
        rap_bank_slot(a, &a->in[2], n, seat.first + rap_below(rap_roll(&dice), seat.count));
    RAP_ROW_FOR (only, 1)
        ((rap_mixup_choice *)a->out[0].data)[n] = choice;
    RAP_ROW_FOR (c, choice.fires ? a->out[1].c : 0) {
        dice.next = 2 + c;
        rap_floats(&a->out[1])[rap_pixel(&a->out[1], n, y, x) + c] =
            rap_roll_between(&dice, 0.0F, a->params.mixup.most);
    }
}

RAP_INLINE rap_extent rap_mixup_extent(const rap_args *a)
{
    return rap_span_extent(&a->out[0]);
}

/* Mixes in[0] as the choice in[1] and the shares in[2] say. Without a bank in[3] it is the adjoint.
 * The output may be the input, and then most images cost nothing. */
RAP_KERNEL void rap_mixup(const rap_args *a, int n, int y, int x, int i)
{
    const rap_mixup_choice choice = ((const rap_mixup_choice *)a->in[1].data)[n];
    if (!choice.fires && a->in[0].data == a->out[0].data)
        return;
    float values[RAP_SPAN], shares[RAP_SPAN], other[RAP_SPAN] = {0.0F};
    rap_load(values, &a->in[0], rap_pixel(&a->in[0], n, y, x), i);
    if (choice.fires) {
        rap_load(shares, &a->in[2], rap_pixel(&a->in[2], n, 0, 0), i);
        if (a->in[3].data)
            rap_load(other, &a->in[3], rap_pixel(&a->in[3], choice.slot, y, x), i);
        RAP_EACH (k)
            values[k] += shares[k] * (other[k] - values[k]);
    }
    rap_store(values, &a->out[0], rap_pixel(&a->out[0], n, y, x), i);
}

RAP_INLINE rap_extent rap_deposit_extent(const rap_args *a)
{
    return rap_span_extent(&a->in[0]);
}

/* Copies in[0] to the bank out[0], for the seats in[1] and optional variants in[2]. */
RAP_KERNEL void rap_deposit(const rap_args *a, int n, int y, int x, int i)
{
    const rap_seat_in_group seat = ((const rap_seat_in_group *)a->in[1].data)[n];
    if (seat.count == 0)
        return;
    float values[RAP_SPAN];
    rap_load(values, &a->in[0], rap_pixel(&a->in[0], n, y, x), i);
    rap_store(values, &a->out[0],
              rap_pixel(&a->out[0], rap_bank_slot(a, &a->in[2], n, seat.own), y, x), i);
}
