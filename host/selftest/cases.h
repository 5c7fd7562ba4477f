/* The one list of cases that every back end must compute as the reference does. */
#pragma once

#include "host/graph/graph.h"

enum { RAP_CASE_CLASSES = 300 };

/* A case builds one program. All of its state gets seeded values before the run, and is compared
 * after it: levels in fp32 tensors of three channels, rap_subjects in RAP_I32 ones, and numbers
 * around 0 in the rest. State of two numbers must also be the same number twice. */
typedef struct rap_case {
    const char *name;
    void (*build)(rap_graph *graph, const struct rap_case *self);
    int h, w, c, outputs;
    rap_window window;
    bool fp32_only;
    int groups; /* 0 for none */
} rap_case;

/* Each ends with a zeroed row. */
extern const rap_case rap_network_cases[], rap_attack_cases[], rap_int8_cases[];

/* Seeded values in [-radius, radius] that live as long as the graph. */
float *rap_case_numbers(rap_graph *graph, size_t count, float radius);
