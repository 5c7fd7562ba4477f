#include "tools/cli/summary.h"

static bool run(const cli_arguments *arguments, rap_error *error)
{
    const rap_job job = cli_job(arguments);
    return cli_print_summary(arguments, rap_job_eval(&job, error), error);
}

const cli_command cli_eval = {
    .name = "eval",
    .operands = "RUN.h5|IMAGES|ARRAY.npy --victims MODELS [options]",
    .summary = "Score victims on a result or on another tool's images",
    .options = RAP_FOR_EVAL | CLI_JSON | CLI_PER_IMAGE,
    .most_inputs = SIZE_MAX,
    .run = run,
};
