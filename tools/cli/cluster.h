/* How a sweep spreads over GPUs and Slurm's arrays. */
#pragma once

#include <sys/types.h>

#include "host/sweep/shard.h"
#include "tools/cli/cli.h"

/* The words of a command that runs the same sweep, without any --shard. */
typedef struct {
    const char **words; /* with room for one more, and then NULL */
    size_t count;
} cli_words;

bool cli_sweep_words(rap_sweep *sweep, const cli_arguments *arguments, cli_words *words,
                     rap_error *error);

/* Runs the shard on this process's share of the node's GPUs, with a child process for each after
 * the first. `*leader` ends false in such a child. */
bool cli_run_shard(rap_sweep *sweep, const cli_arguments *arguments, rap_share shard, bool *leader,
                   rap_error *error);

/* Starts a program, found on PATH. `variable` is NULL, or NAME=VALUE for its environment. */
bool cli_spawn(const char *const *words, const char *variable, pid_t *child, rap_error *error);

/* Whether it exited with 0. */
bool cli_await(pid_t child);

/* Writes the job script into the sweep's folder, and submits it as an array of `tasks`, or of
 * a number that suits the work and the cluster if that is 0. */
bool cli_submit(rap_sweep *sweep, const cli_arguments *arguments, size_t tasks, const char *extra,
                rap_error *error);
