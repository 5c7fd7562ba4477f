#include "host/report/report.h"
#include "host/base/files.h"
#include "host/report/save.h"
#include "tools/cli/output.h"

static const rap_option options[] = {
    {"format", RAP_TEXT, 0, .placeholder = "text|html|csv|markdown|latex",
     .help = "by default that of -o's extension, or text"},
    {0},
};

/* A name without an extension leaves `*format` as it is. */
static bool format_by_extension(const char *path, int *format, rap_error *error)
{
    for (int f = 0; rap_format_extensions[f]; f++)
        if (rap_has_extension(path, rap_format_extensions[f])) {
            *format = f;
            return true;
        }
    const char *extension = strrchr(basename(path), '.');
    return !extension ||
           rap_fail(
               error, RAP_INPUT,
               "a report cannot be written as %s; let -o end in .txt, .html, .csv, .md or .tex",
               extension);
}

static bool run(const cli_arguments *arguments, rap_error *error)
{
    static const rap_option choice = {"format", RAP_CHOICE, 0, .choices = rap_format_names};
    const char *asked = *(const char *const *)&arguments->own, *output = arguments->output;
    int format = RAP_AS_TEXT;
    if (output &&
        (!rap_report_may_replace(output, error) || !format_by_extension(output, &format, error)))
        return false;
    if (asked && !rap_option_parse(&choice, choice.name, asked, &format, error))
        return false;
    const rap_job job = cli_job(arguments);
    return cli_deliver(arguments, rap_job_report(&job, rap_format_names[format], error),
                       (rap_format)format, error);
}

const cli_command cli_report = {
    .name = "report",
    .operands = "FOLDER | INDEX.json | RUN.h5 ... [--format FORMAT] [-o FILE]",
    .summary = "Write the tables and plots of a sweep, or of some results",
    .options = CLI_MAY_OUTPUT,
    .own = options,
    .most_inputs = SIZE_MAX,
    .run = run,
};
