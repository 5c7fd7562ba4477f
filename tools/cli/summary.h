#pragma once

#include "tools/cli/output.h"

/* Prints a job's summary as a table or as JSON, and frees it. Returns false if it is NULL. */
bool cli_print_summary(const cli_arguments *arguments, char *text, rap_error *error);
