/* One build serves every x86 processor: the loader picks the widest version that runs. */
#pragma once

#ifdef __x86_64__
#define RAP_FOR_EACH_PROCESSOR                                                                     \
    __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define RAP_FOR_EACH_PROCESSOR
#endif
