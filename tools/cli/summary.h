/* What the commands that work on files share. */
#pragma once

#include "host/sweep/job.h"
#include "tools/cli/cli.h"

rap_job cli_job(const cli_arguments *arguments);

/* Prints a job's summary as a table or as JSON, and frees it. Returns false if it is NULL. */
bool cli_print_summary(const cli_arguments *arguments, json_t *summary);
