/* The kernels of kernels/ as vectorised loops. */
#pragma once

#include "host/base/step.h"

/* Runs one of `parts` equal shares of a launch. */
void rap_cpu_kernel(rap_step_kind kind, const rap_args *args, int part, int parts);
