/* 3x3 convolutions in fp32 with a quarter of the multiplications: F(4x4, 3x3) of Lavin and Gray,
 * "Fast Algorithms for Convolutional Neural Networks". oneDNN does the products. */
#pragma once

#include "host/cpu/conv.h"

/* Whether the step is such a convolution, and large enough to gain. */
bool rap_winograd_applies(const rap_step *step);

rap_winograd *rap_winograd_prepare(rap_cpu *cpu, const rap_step *step, int lanes, rap_error *error);

/* `args` are the lane's. Uses every thread unless `alone`. The sums are the same. */
dnnl_status_t rap_winograd_run(const rap_cpu *cpu, const rap_winograd *conv, const rap_args *args,
                               int lane, void *workspace, bool alone);
