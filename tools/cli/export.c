#include "tools/cli/output.h"

static bool run(const cli_arguments *arguments, rap_error *error)
{
    const rap_job job = cli_job(arguments);
    return rap_job_export(&job, error);
}

const cli_command cli_export = {
    .name = "export",
    .operands = "RUN.h5 -o FOLDER|PICTURE.png",
    .summary = "Write a result's images as PNG files, or one picture of the first 16",
    .options = CLI_OUTPUT,
    .most_inputs = 1,
    .run = run,
};
