/* The kernels' own source, compiled for the CPU. */
#include "tests/cuda/standin/warp.h"

#include "cuda/launch.cu"
