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

RAP_INLINE rap_extent rap_loss_extent(const rap_args *a)
{
    return rap_image_extent(&a->out[0]);
}

typedef struct {
    float top, total; /* the largest other logit, and the sum of exp(other - top) */
    float log_weight; /* of the factor that does not go through the network */
} rap_rivals;

/* log(1 / (1 + e^x)) */
RAP_KERNEL float rap_log_share(float x)
{
    return -(fmaxf(x, 0.0F) + log1pf(expf(-fabsf(x))));
}

RAP_KERNEL rap_rivals rap_rivals_of(const float *logits, int classes, int goal,
                                    rap_objective objective)
{
    rap_rivals r = {-INFINITY, 0.0F, 0.0F};
    RAP_ROW_FOR (c, classes)
        r.top = c != goal && logits[c] > r.top ? logits[c] : r.top;
    r.top = rap_row_reduce(r.top, true);
    RAP_ROW_FOR (c, classes)
        r.total += (c == goal ? 0.0F : expf(logits[c] - r.top)) + 0.0F * logits[c];
    r.total = rap_row_reduce(r.total, false);
    const float lead = logits[goal] - r.top - logf(r.total); /* log(p / (1 - p)) */
    r.log_weight = (objective == RAP_LOGIT ? 0.0F : rap_log_share(lead)) +
                   (objective == RAP_PROBABILITY ? rap_log_share(-lead) : 0.0F) + 0.0F * r.total;
    return r;
}

/* From logits in[0] and subjects in[1], writes the gradient out[0] and, if present, the logarithm
 * out[1] of the factor that it lacks. With shares in[2], in[0] holds the logits of that many
 * models, and the objective is the mean of theirs. A logit that is not finite makes both outputs
 * NaN. */
RAP_KERNEL void rap_loss(const rap_args *a, int n, int y, int x, int i)
{
    (void)i;
    const rap_objective objective = a->params.loss.objective;
    const float *shares = rap_floats(&a->in[2]);
    const int models = shares ? a->in[2].c : 1, classes = a->in[0].c / models;
    const int goal = rap_subject_of(&a->in[1], n)->goal;
    const float *logits = rap_floats(&a->in[0]) + rap_pixel(&a->in[0], n, y, x);
    float *gradient = rap_floats(&a->out[0]) + rap_pixel(&a->out[0], n, y, x);

    float unit = -INFINITY;
    for (int m = 0; shares && m < models; m++) {
        const rap_rivals r = rap_rivals_of(logits + m * classes, classes, goal, objective);
        unit = shares[m] > 0.0F ? fmaxf(unit, r.log_weight) : unit;
    }
    for (int m = 0; m < models; m++, logits += classes, gradient += classes) {
        const rap_rivals r = rap_rivals_of(logits, classes, goal, objective);
        const float share = shares ? shares[m] * expf(fminf(r.log_weight - unit, 0.0F)) : 1.0F;
        const float sign = (a->params.loss.targeted ? -share : share) + 0.0F * r.total;
        RAP_ROW_FOR (c, classes) {
            const float other = objective == RAP_LOGIT ? 0.0F : expf(logits[c] - r.top) / r.total;
            gradient[c] = sign * (c == goal ? -1.0F : other);
        }
        unit = (shares ? unit : r.log_weight) + 0.0F * r.total;
    }
    RAP_ROW_FOR (only, a->out[1].data ? 1 : 0)
        rap_floats(&a->out[1])[n] = unit;
}

#define rap_weigh_extent rap_loss_extent

/* Sets the rap_copy_weights out[0] to add a part times `factor`. The part lacks the factor whose
 * logarithm is the first channel of in[0], if that is present. */
RAP_KERNEL void rap_weigh(const rap_args *a, int n, int y, int x, int i)
{
    (void)i;
    rap_copy_weights *weights = (rap_copy_weights *)a->out[0].data + n;
    const bool first = a->params.weigh.restarts && a->cursor->first;
    const float part = a->in[0].data ? rap_floats(&a->in[0])[rap_pixel(&a->in[0], n, y, x)] : 0.0F;
    const float unit = first || part > weights->log_unit ? part : weights->log_unit;
    weights->keep = first ? 0.0F : expf(weights->log_unit - unit);
    weights->add = a->params.weigh.factor * expf(part - unit);
    weights->log_unit = unit;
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
    *sum = (weights->keep == 0.0F ? 0.0F : before) + weights->add * rap_floats(&a->in[0])[index] +
           0.0F * rap_floats(&a->in[2])[index];
}
