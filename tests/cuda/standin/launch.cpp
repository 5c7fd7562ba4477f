/* The kernels' own source, compiled for the CPU. */
#include "tests/cuda/standin/qualifiers.h"

#include "cuda/launch.cu"
