/* A method is a set of stages of the one loop: one file in methods/ and one row in method.c. */
#pragma once

#include "host/base/option.h"
#include "models/model.h"

/* In the order of one iteration. Each maps a value to the next one. */
typedef enum {
    RAP_STAGE_LOOK_AHEAD, /* the iterate */
    RAP_STAGE_SAMPLE,     /* that, to each of its samples */
    RAP_STAGE_MIX,        /* a sample, to each of its mixes */
    RAP_STAGE_OFFSET,     /* a mix, to the start of an inner search */
    RAP_STAGE_SCALE,      /* from here on, the gradient goes back through the stages */
    RAP_STAGE_TRANSFORM,  /* a scale, to each of its copies */
    RAP_STAGE_DIVERSIFY,
    RAP_STAGE_COLLECT, /* sees each sample's gradient, in place of its being added to the others */
    RAP_STAGE_MERGE,   /* the last sum of gradients, to the iteration's gradient */
    RAP_STAGE_FILTER,
    RAP_STAGE_UPDATE, /* amends the sign step */
    RAP_STAGES
} rap_stage;

/* How often the stages run. Methods set it as they resolve their settings. */
typedef struct {
    long samples, mixes, scales, copies;
    bool plain_first;             /* sample 0 has one copy */
    bool by_member;               /* sample 1 is taken once with each model of the ensemble */
    long inner_steps, late_start; /* of the search */
    double chance;                /* that RAP_STAGE_DIVERSIFY is applied */
    bool tunes;                   /* a copy takes a pass before its own */
    bool idle;                    /* there is no iteration */
    bool fp32_only;               /* even where the device has bf16 */
    long before, after;           /* gradients outside the iterations */
    long group;                   /* of images that must be attacked together, or 0 */
    bool partners;                /* a pool of other images is needed */
} rap_schedule;

typedef struct rap_config rap_config;
typedef struct rap_site rap_site;

/* Keys and values in turn. */
#define RAP_DEFAULTS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Hooks get the struct that `options` describes, in which they may also keep tensors. All members
 * but the first three may be absent. */
typedef struct {
    const char *name, *summary, *paper;
    const char *label;    /* what reports call it, if not by its name */
    const char *variants; /* where public implementations differ */
    const char *family;  /* its settings are FAMILY.NAME; of one family, the last row chosen runs */
    const char *implies; /* other methods */
    const char *role;    /* what it does that no second method can do as well */
    const rap_option *options;

    bool brief; /* it takes 10 steps of eps/10 by default */
    /* Other settings, which yield to the user's, under any protocol and under TransferAttack's. */
    const char *const *defaults, *const *library_defaults;

    /* Fills in the schedule and what follows from other settings, and checks them together. */
    bool (*resolve)(void *self, rap_config *run, rap_error *error);
    /* Makes its state, and the programs that run before or after the iterations. */
    void (*prepare)(rap_site *site, void *self);
    /* Each appends one stage to the graph's current program. */
    rap_tensor *(*emit[RAP_STAGES])(rap_site *site, void *self, rap_tensor *value);
    /* Samples of different phases get programs of their own. */
    int (*phase)(long sample);
    /* Changes the graph of one member of the ensemble. */
    void (*amend)(rap_site *site, void *self, rap_network *network, size_t member);
    /* Takes the place of the loss: the gradient at `input`, once the networks are built. */
    rap_tensor *(*objective)(rap_site *site, void *self, rap_tensor *input);
    /* One step of the inner search, and what follows the pass that tunes a copy. */
    void (*search)(rap_site *site, void *self, rap_tensor *point, rap_tensor *gradient);
    void (*tune)(rap_site *site, void *self, rap_tensor *image);
} rap_method;

#define RAP_ROLE_SAMPLES "choose the points at which gradients are taken"
#define RAP_ROLE_RELUS "replace the gradient of the same ReLUs"
#define RAP_ROLE_FEATURES "replace the loss"
#define RAP_ROLE_ENSEMBLE "say how an ensemble is averaged"

/* A `phase` hook. */
static inline int rap_first_sample_differs(long sample)
{
    return sample > 0;
}

/* In the order in which names are written and hooks run, ending with NULL. */
extern const rap_method *const rap_methods[];

typedef struct {
    const char *name, *expansion;
} rap_method_alias;

/* Ends with a zeroed row. */
extern const rap_method_alias rap_method_aliases[];

static inline const char *rap_method_family(const rap_method *method)
{
    return method->family ? method->family : method->name;
}

/* Marks, by row of rap_methods, those that a name such as "MTDI+rap-ls" runs. */
bool rap_methods_parse(const char *text, uint64_t *chosen, rap_error *error);
