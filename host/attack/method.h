/* A method is a stage of the one loop (loop.c): one file in methods/ and one row in method.c. */
#pragma once

#include "host/base/option.h"
#include "host/graph/ops.h"

/* In the order of one iteration. */
typedef enum {
    RAP_STAGE_SCHEDULE,  /* only sets the number and size of the steps */
    RAP_STAGE_MIX,       /* image to image, once for each of its copies */
    RAP_STAGE_OFFSET,    /* an inner search around each mixed image */
    RAP_STAGE_SCALE,     /* image to image, once for each of its copies */
    RAP_STAGE_TRANSFORM, /* image to image */
    RAP_STAGE_FILTER,    /* mean gradient to mean gradient */
    RAP_STAGE_UPDATE     /* amends the sign step */
} rap_stage;

typedef struct rap_config rap_config;

/* What a method builds with. */
typedef struct {
    rap_graph *graph;
    rap_tensor *subjects;           /* each image's rap_subject */
    rap_tensor *pool, *pool_labels; /* clean partner images, if a method needs them */
    rap_tensor *centre;             /* of the inner search; its method sets this */
    rap_node update;                /* the operands and params of the sign step to come */
} rap_site;

/* Hooks get the struct that `options` describes. All may be NULL. */
typedef struct {
    const char *name, *summary, *paper;
    rap_stage stage;
    const char *family;  /* its settings are FAMILY.NAME; of one family, the last row chosen runs */
    const char *implies; /* another method */
    const rap_option *options;
    bool needs_partners;

    /* Fills in what follows from other settings, and checks them together. */
    bool (*resolve)(void *config, rap_config *run, rap_error *error);
    long (*copies)(const void *config);
    /* Appends the stage to the graph's current program. */
    rap_tensor *(*emit)(rap_site *site, const void *config, rap_tensor *value);
    /* A transform that changes the image's shape: its chance of being applied to a copy. */
    double (*chance)(const void *config);
    /* An offset: how many inner steps an iteration takes, and one of them. */
    long (*inner_steps)(const void *config, long iteration);
    void (*emit_inner)(rap_site *site, const void *config, rap_tensor *point, rap_tensor *gradient);
} rap_method;

/* In the order in which names are written, ending with NULL. */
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

/* Settings on the [0, 1] scale as the levels that images are held in. */
static inline float rap_levels(double distance)
{
    return (float)(255.0 * distance);
}

/* The whole levels within a budget. 255 * (n / 255) may fall just short of n. */
static inline int rap_budget_levels(double eps)
{
    return (int)(255.0 * eps + 1e-9);
}
