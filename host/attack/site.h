/* What a method builds with. */
#pragma once

#include "host/attack/settings.h"
#include "host/graph/ops.h"
#include "host/graph/passes.h"
#include "kernels/random.h"

/* A sum of gradients, whose common factor is kept apart (kernels/loss.h). */
typedef struct {
    rap_tensor *values, *weights;
} rap_gradient_sum;

typedef enum {
    RAP_FOR_GROUP, /* on every image of a group, before any of them is attacked */
    RAP_BEFORE,
    RAP_AFTER
} rap_moment;

/* A program that runs outside the iterations, with its repeats as the cursor's samples. */
typedef struct rap_act {
    const rap_program *program;
    rap_moment moment;
    long repeats;
    int gradients; /* that a repeat costs */
    struct rap_act *next;
} rap_act;

struct rap_site {
    rap_graph *graph;
    rap_config config; /* a copy, since methods keep tensors in it */
    rap_model *const *models;
    size_t model_count;
    const double *shares;

    /* Images are fp32, in levels. */
    rap_tensor *clean, *iterate;
    rap_tensor *sample; /* the latest one, if a method takes samples */
    rap_gradient_sum gradient;
    rap_tensor *subjects;           /* each image's rap_subject */
    rap_tensor *seats;              /* and its rap_seat_in_group, if there are groups */
    rap_tensor *pool, *pool_labels; /* clean partner images, if the schedule asks for them */
    rap_act *acts;

    /* What one method leaves for another, or for the loop. */
    rap_tensor *momentum, *variant;
    rap_node update;      /* the operands and params of the sign step to come */
    bool mean_loss;       /* an ensemble averages its members' objectives, and not their logits */
    rap_model *generator; /* the loop frees it */

    /* Of the program that is being built. */
    int phase;
    bool tuning;
    size_t first_member, member_count;
    rap_network networks[RAP_MOST_MODELS]; /* by member */
    rap_tensor *log_weight;                /* of the factor that the last gradient lacks, or NULL */
};

#define RAP_SAME_SIZE_NEEDED                                                                       \
    "%s needs features of one size, so di must resize back; set another di.preset"

/* Starts a program that runs `repeats` times. */
void rap_site_act(rap_site *site, rap_moment moment, long repeats, int gradients);

/* New state that is `value` throughout when the iterations begin. It starts a program. */
rap_tensor *rap_site_state(rap_site *site, const rap_tensor *model, float value);

/* Makes the state `to` hold a value. */
void rap_site_store(rap_site *site, rap_tensor *value, rap_tensor *to);

/* Appends the methods of one stage. */
rap_tensor *rap_site_stage(rap_site *site, rap_stage stage, rap_tensor *value);

/* Appends the members' networks, as they are or with every method's changes. */
void rap_site_networks(rap_site *site, rap_tensor *image, bool amended);

/* Appends the gradient of an objective on those networks' logits, and leaves it in each of the
 * `inputs`. */
void rap_site_loss(rap_site *site, rap_objective objective, rap_tensor *const *inputs,
                   size_t count);

/* The gradient at `input` of the attack's own objective on `image`, which is computed from it. */
rap_tensor *rap_site_gradient(rap_site *site, rap_tensor *image, rap_tensor *input);

rap_gradient_sum rap_site_sum(rap_site *site, const rap_tensor *model);

/* Adds `factor` times a part to a sum. If it `restarts`, the cursor says when that starts afresh.
 */
rap_node *rap_site_add(rap_site *site, rap_gradient_sum sum, rap_gradient_sum part, float factor,
                       bool restarts);

/* Noise that joins `x`, or that has its shape if `alone`. */
rap_tensor *rap_site_noise(rap_site *site, rap_tensor *x, bool alone, rap_noise_params params);

/* `x` plus uniform noise within `radius` times the budget. */
rap_tensor *rap_site_jitter(rap_site *site, rap_tensor *x, double radius);

/* SSA's transform: normal noise, and then gains of 1 plus or minus `spread` on the DCT. */
rap_tensor *rap_site_spectrum(rap_site *site, rap_tensor *x, double noise, double spread);

/* For a transform whose struct starts with a long, and its `resolve` hook. */
#define RAP_COPIES_OPTION(count)                                                                   \
    {"copies",                                                                                     \
     RAP_INT,                                                                                      \
     0,                                                                                            \
     .preset = (count),                                                                            \
     .min = 1,                                                                                     \
     .max = 1e4,                                                                                   \
     .help = "transformed copies of each image"}
bool rap_resolve_copies(void *self, rap_config *run, rap_error *error);

/* The terms for `factor` times a gradient over its mean absolute value, or over its length. */
rap_blending rap_site_by_mean(rap_site *site, rap_tensor *gradient, float factor);
rap_blending rap_site_by_length(rap_site *site, rap_tensor *gradient, float factor);

/* Moves `image` by `size` levels along the gradient's sign, within `radius` of `centre`. */
rap_node *rap_site_step(rap_site *site, rap_tensor *image, rap_tensor *gradient, float size,
                        rap_tensor *centre, float radius);

/* The index in the pool of an image of another class. */
rap_tensor *rap_site_partner(rap_site *site);
