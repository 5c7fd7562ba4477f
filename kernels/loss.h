/* The objective's gradient at the logits, and the mean of the copies' input gradients.
 *
 * The cross-entropy gradient is (1 - p) * (softmax over the other classes - e), for the goal class
 * with probability p. Only the second factor goes through the network, since the first underflows
 * on a confident image. The first is kept as a logarithm and weighs copies against each other. */
#pragma once

#include "kernels/team.h"

/* Per image, stored as three RAP_F32 channels. */
typedef struct {
    float log_unit;  /* the sum so far, times exp(log_unit), is the true one */
    float keep, add; /* sum = keep * sum + add * the latest copy's gradient */
} rap_copy_weights;

RAP_KERNEL void rap_weigh_copy(rap_copy_weights *weights, bool first, float log_weight)
{
    const float unit = first || log_weight > weights->log_unit ? log_weight : weights->log_unit;
    weights->keep = first ? 0.0F : expf(weights->log_unit - unit);
    weights->add = expf(log_weight - unit);
    weights->log_unit = unit;
}

RAP_INLINE rap_extent rap_loss_extent(const rap_args *a)
{
    return rap_extent_of(a->out[0].n, 1, 1, 1);
}

/* From logits in[0] and subjects in[1], writes the gradient out[0] and, if present, updates the
 * rap_copy_weights out[1]. A logit that is not finite makes both NaN. */
RAP_KERNEL void rap_loss(const rap_args *a, int n, int y, int x, int i)
{
    (void)i;
    const int classes = a->in[0].c, goal = rap_subject_of(&a->in[1], n)->goal;
    const float *logits = rap_floats(&a->in[0]) + rap_pixel(&a->in[0], n, y, x);
    float *gradient = rap_floats(&a->out[0]) + rap_pixel(&a->out[0], n, y, x);

    float top = -INFINITY, total = 0.0F;
    RAP_ROW_FOR (c, classes)
        top = c != goal && logits[c] > top ? logits[c] : top;
    top = rap_row_reduce(top, true);
    RAP_ROW_FOR (c, classes)
        total += (c == goal ? 0.0F : expf(logits[c] - top)) + 0.0F * logits[c];
    total = rap_row_reduce(total, false);

    const bool cross_entropy = a->params.loss.cross_entropy;
    const float sign = (a->params.loss.targeted ? -1.0F : 1.0F) + 0.0F * total;
    RAP_ROW_FOR (c, classes)
        gradient[c] =
            sign * (c == goal ? -1.0F : (cross_entropy ? expf(logits[c] - top) / total : 0.0F));

    RAP_ROW_FOR (only, a->out[1].data ? 1 : 0) {
        const float lead = logits[goal] - top - logf(total); /* log(p / (1 - p)) */
        const float log_rest = -(fmaxf(lead, 0.0F) + log1pf(expf(-fabsf(lead))));
        rap_weigh_copy((rap_copy_weights *)a->out[1].data + n, a->cursor->copy == 0,
                       (cross_entropy ? log_rest : 0.0F) + 0.0F * total);
    }
}

RAP_INLINE rap_extent rap_accumulate_extent(const rap_args *a)
{
    return rap_element_extent(&a->out[0]);
}

/* Adds the gradient in[0] to the sum out[0], by the rap_copy_weights in[1]. A NaN in the image
 * in[2] that it was taken at goes into the sum, since a ReLU may have hidden it from the loss. */
RAP_KERNEL void rap_accumulate(const rap_args *a, int n, int y, int x, int i)
{
    const rap_copy_weights *weights = (const rap_copy_weights *)a->in[1].data + n;
    const size_t index = rap_pixel(&a->out[0], n, y, x) + i;
    float *sum = rap_floats(&a->out[0]) + index;
    /* The first copy must also forget a NaN that an earlier image left. */
    const float before = *sum * weights->keep;
    *sum = (a->cursor->copy == 0 ? 0.0F : before) + weights->add * rap_floats(&a->in[0])[index] +
           0.0F * rap_floats(&a->in[2])[index];
}
