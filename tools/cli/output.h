/* What the commands that are jobs share. */
#pragma once

#include "tools/cli/cli.h"
#include "weights/json.h"

rap_job cli_job(const cli_arguments *arguments);

/* Prints it for --json, with so many digits. */
bool cli_print_json(const json_t *value, int digits, rap_error *error);

/* Writes a document to the file of -o, or else to standard output, and frees it. Returns false if
 * it is NULL. */
bool cli_deliver(const cli_arguments *arguments, char *text, rap_error *error);
