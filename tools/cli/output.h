/* What the commands that are jobs share. */
#pragma once

#include "tools/cli/cli.h"

rap_job cli_job(const cli_arguments *arguments);

/* Writes a document to the file of -o, or else to standard output, and frees it. Returns false if
 * it is NULL. */
bool cli_deliver(const cli_arguments *arguments, char *text, rap_error *error);
