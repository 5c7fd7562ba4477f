#include "tools/cli/output.h"

#include <stdlib.h>

#include "host/report/save.h"

rap_job cli_job(const cli_arguments *a)
{
    return (rap_job){a->settings,
                     a->inputs,
                     a->input_count,
                     .output = a->output,
                     .per_image = a->per_image,
                     .monitor = a->monitor};
}

bool cli_deliver(const cli_arguments *arguments, char *text, rap_format format, rap_error *error)
{
    if (!text)
        return false;
    const bool ok = !arguments->output || rap_report_save(arguments->output, text, format, error);
    if (!arguments->output)
        fputs(text, stdout);
    free(text);
    return ok;
}

bool cli_print_json(const json_t *value, int digits, rap_error *error)
{
    char *text = rap_json_text(
        value, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(digits), error);
    const bool ok = text != NULL;
    if (ok)
        puts(text);
    free(text);
    return ok;
}
