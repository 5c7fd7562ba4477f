/* This process's place among those that srun or mpirun started. */
#pragma once

#include "host/sweep/shard.h"

/* Whether `text` is I/N, with I from 0 to N - 1. */
bool cli_parse_share(const char *text, rap_share *share);

/* "I/N", or if that is NULL the rank that srun or mpirun gave this process. */
bool cli_find_shard(const char *text, rap_share *shard, rap_error *error);

/* This process among those that see the same `gpus` GPUs. */
rap_share cli_find_neighbours(size_t gpus);
