/* Convolutions, with their pointwise parts as post-ops, and matrix products on oneDNN. */
#pragma once

#include <oneapi/dnnl/dnnl.h>

#include "host/base/host_device.h"
#include "host/cpu/spinning.h"

typedef struct rap_cpu_conv rap_cpu_conv;
typedef struct rap_winograd rap_winograd;

typedef struct {
    rap_host_device host;
    bool has_vnni, has_avx512;
    dnnl_engine_t engine;
    dnnl_stream_t *streams;  /* one for each lane */
    rap_cpu_conv *convs;     /* all that were prepared; they share packed weights */
    size_t workspace_bytes;  /* the most that one of them needs */
    rap_winograd *winograds; /* likewise share weights */
    float *scratch;          /* theirs, for each lane */
    rap_spin_watch spin_watch;
} rap_cpu;

bool rap_dnnl_ok(dnnl_status_t status, const char *doing, rap_error *error);

rap_cpu_conv *rap_cpu_conv_prepare(rap_cpu *cpu, const rap_step *step, int lanes, rap_error *error);

/* Uses every thread, or the calling one alone inside a parallel region. The sums are the same. */
dnnl_status_t rap_cpu_conv_run(const rap_cpu *cpu, rap_cpu_conv *conv, int lane, void *workspace,
                               bool alone);

void rap_cpu_convs_destroy(rap_cpu *cpu);
