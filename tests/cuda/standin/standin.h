/* Stand-ins for the CUDA runtime, cuDNN and cuBLASLt, behind their real headers. With them, all of
 * cuda/ runs unchanged on a CPU. They take nothing from the product but rap_get() and rap_put().
 *
 * STANDIN_FAVOUR   plain, fused, matmul or tiled: the route that the stand-in clock makes fastest
 * STANDIN_FAULT    if set, every cuDNN engine is wrong alike, so that only the CPU can notice
 * STANDIN_SMS      the multiprocessors of the GPU, which set the micro-batch
 * STANDIN_MAJOR    its architecture: 8, or 9 for the tiled route
 * STANDIN_MEMORY   its free bytes
 * STANDIN_CACHE    its L2's bytes; if set, a graph of more launches is faster
 * STANDIN_HASTE    if set, a graph's streams do not wait for each other
 * STANDIN_COUNTS   a file for the numbers of copies, waits and graph launches */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "cuda/launch.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Misuse that the real library would punish with an error, a crash or a wrong result. */
#define REQUIRE(condition)                                                                         \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : (fprintf(stderr, "stand-in: %s:%d: %s\n", __FILE__, __LINE__, #condition), abort()))

/* Queues `run` on a copy of `data`, or records it if the stream is being captured. Queued work runs
 * only when the host waits for it, so a missing wait shows. `cost` advances the stream's clock. */
void standin_enqueue(cudaStream_t stream, void (*run)(const void *), const void *data, size_t size,
                     float cost);

/* Whether the bytes lie in one allocation of cudaMalloc(). */
bool standin_on_device(const void *address, size_t size);

float standin_cost(const char *route);

/* Runs a kernel's source, one block at a time, with a fibre for each thread that has to wait. */
void standin_run_grid(void (*thread)(const void *), const void *launch, unsigned blocks,
                      unsigned threads);

extern uint3 standin_thread, standin_block, standin_grid;
void standin_barrier(void);
uint32_t standin_shuffle(uint32_t value, unsigned from_lane);

/* Lets the others run until the word has changed. If all threads wait, the test ends. */
void standin_await(const uint32_t *word);

#ifdef __cplusplus
}
#endif
