#include "host/report/report.h"
#include "host/base/files.h"
#include "tools/cli/output.h"

static const rap_option options[] = {
    {"format", RAP_TEXT, 0, .placeholder = "text|html|csv|markdown|latex",
     .help = "by default that of -o's extension, or text"},
    {0},
};

/* NULL if it is none of a report's. */
static const char *format_by_extension(const char *path)
{
    for (int f = 0; path && rap_format_extensions[f]; f++)
        if (rap_has_extension(path, rap_format_extensions[f]))
            return rap_format_names[f];
    return NULL;
}

static bool run(const cli_arguments *arguments, rap_error *error)
{
    const char *asked = *(const char *const *)&arguments->own;
    const char *implied = format_by_extension(arguments->output);
    /* The likeliest such file is a result. */
    if (!implied && arguments->output && rap_exists(arguments->output))
        return rap_fail(error, RAP_INPUT, "%s exists and is not named like a report; it is kept",
                        arguments->output);
    const rap_job job = cli_job(arguments);
    return cli_deliver(arguments,
                       rap_job_report(&job, asked ? asked : (implied ? implied : "text"), error),
                       error);
}

const cli_command cli_report = {
    .name = "report",
    .operands = "FOLDER | RUN.h5 ... [--format FORMAT] [-o FILE]",
    .summary = "Write the tables and plots of a sweep, or of some results",
    .options = CLI_MAY_OUTPUT,
    .own = options,
    .most_inputs = SIZE_MAX,
    .run = run,
};
