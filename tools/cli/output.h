/* What the commands that are jobs share. */
#pragma once

#include "host/report/page.h"
#include "tools/cli/cli.h"
#include "weights/json.h"

rap_job cli_job(const cli_arguments *arguments);

/* Prints it for --json, with so many digits. It is ASCII, so no name can drive the terminal. */
bool cli_print_json(const json_t *value, int digits, rap_error *error);

/* Writes a report to the file of -o, or else to standard output, and frees it. Returns false if
 * it is NULL. */
bool cli_deliver(const cli_arguments *arguments, char *text, rap_format format, rap_error *error);
