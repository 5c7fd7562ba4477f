#include "host/report/report.h"
#include "host/base/files.h"
#include "tools/cli/output.h"

static const rap_option options[] = {
    {"format", RAP_TEXT, 0, .placeholder = "text|html|csv|markdown|latex",
     .help = "by default that of -o's extension, or text"},
    {0},
};

/* -1 if it is none of a report's. */
static int format_by_extension(const char *path)
{
    for (int f = 0; path && rap_format_extensions[f]; f++)
        if (rap_has_extension(path, rap_format_extensions[f]))
            return f;
    return -1;
}

static bool write_report(const cli_arguments *arguments, FILE *file, rap_error *error)
{
    static const rap_option choice = {"format", RAP_CHOICE, 0, .choices = rap_format_names};
    const char *name = *(const char *const *)&arguments->own;
    int format = format_by_extension(arguments->output);
    /* The likeliest such file is a result. */
    if (format < 0 && arguments->output && rap_exists(arguments->output))
        return rap_fail(error, RAP_INPUT, "%s exists and is not named like a report; it is kept",
                        arguments->output);
    return (!name || rap_option_parse(&choice, "--format", name, &format, error)) &&
           rap_report(arguments->inputs, arguments->input_count,
                      format < 0 ? RAP_AS_TEXT : (rap_format)format, file, arguments->monitor,
                      error);
}

static bool run(const cli_arguments *arguments, rap_error *error)
{
    return cli_deliver(arguments, write_report, error);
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
