/* The source of the kernels for sm_90, compiled for the CPU. */
#include "tests/cuda/standin/hopper.h"

#include "cuda/hopper.cu"

cudaError_t cudaGetDriverEntryPointByVersion(const char *symbol, void **funcPtr,
                                             unsigned /* cudaVersion */,
                                             unsigned long long /* flags */,
                                             cudaDriverEntryPointQueryResult * /* driverStatus */)
{
    REQUIRE(strcmp(symbol, "cuTensorMapEncodeIm2col") == 0);
    *funcPtr = (void *)encode;
    return cudaSuccess;
}
