/* The kernels' own source, compiled for the CPU. */
#include "tests/cuda/standin/ampere.h"

#include "cuda/launch.cu"
