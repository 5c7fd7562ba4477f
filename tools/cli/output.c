#include "tools/cli/output.h"

#include <stdlib.h>

#include "host/base/files.h"

rap_job cli_job(const cli_arguments *a)
{
    return (rap_job){a->settings,
                     a->inputs,
                     a->input_count,
                     .output = a->output,
                     .per_image = a->per_image,
                     .monitor = a->monitor};
}

bool cli_deliver(const cli_arguments *arguments, char *text, rap_error *error)
{
    const bool ok = text && (!arguments->output ||
                             rap_file_replace(arguments->output, text, strlen(text), error));
    if (ok && !arguments->output)
        fputs(text, stdout);
    free(text);
    return ok;
}

bool cli_print_json(const json_t *value, int digits, rap_error *error)
{
    char *text = rap_json_text(value, JSON_INDENT(2) | JSON_REAL_PRECISION(digits), error);
    const bool ok = text != NULL;
    if (ok)
        puts(text);
    free(text);
    return ok;
}
