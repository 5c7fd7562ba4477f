#include "tools/cli/summary.h"

static bool run(const cli_arguments *arguments, rap_error *error)
{
    const rap_job job = cli_job(arguments);
    if (cli_print_summary(arguments, rap_job_attack(&job, error), error))
        return true;
    if (error->status == RAP_CANCELLED)
        rap_error_set(error, RAP_CANCELLED, "interrupted; the same command resumes");
    return false;
}

const cli_command cli_attack = {
    .name = "attack",
    .operands = "DATASET -o RUN.h5 --surrogate MODEL [options]",
    .summary = "Attack a folder or image files, and score victims on the result",
    .options = RAP_FOR_ATTACK | CLI_OUTPUT | CLI_SET | CLI_JSON | CLI_PER_IMAGE,
    .most_inputs = SIZE_MAX,
    .run = run,
};
