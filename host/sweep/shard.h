/* Runs one process's part of a sweep. Every process deals the work out alike, so none talks to
 * another; locks keep two that were given the same part from doing it twice. */
#pragma once

#include "host/sweep/sweep.h"

/* Number `index`, from 0, of `count`. */
typedef struct {
    size_t index, count;
} rap_share;

/* The blocks of images that the sweep is dealt out in, if there are not more shards than that. */
size_t rap_sweep_blocks(const rap_sweep *sweep);

/* Attacks the shard's blocks on `device`, and finishes every cell of theirs that is then whole. Of
 * the shard's processes, this is `member`: it starts with its own part and then helps the others.
 */
bool rap_sweep_run(rap_sweep *sweep, rap_share shard, rap_share member, const char *device,
                   rap_error *error);
