/* Where a command's document goes: standard output, or the file of -o. */
#pragma once

#include "tools/cli/cli.h"

/* `write` fills memory, so that a failure leaves no half of a document. */
bool cli_deliver(const cli_arguments *arguments,
                 bool (*write)(const cli_arguments *arguments, FILE *file, rap_error *error),
                 rap_error *error);
