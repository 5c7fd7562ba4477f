#include "tools/cli/output.h"

#include <stdlib.h>

#include "host/base/files.h"

bool cli_deliver(const cli_arguments *arguments,
                 bool (*write)(const cli_arguments *arguments, FILE *file, rap_error *error),
                 rap_error *error)
{
    char *text = NULL;
    size_t size = 0;
    FILE *memory = open_memstream(&text, &size);
    if (!memory)
        return rap_fail_errno(error, "the document");
    bool ok = write(arguments, memory, error);
    const bool failed = ferror(memory);
    ok = (fclose(memory) == 0 && !failed) ? ok : rap_fail_errno(error, "the document");
    if (ok && arguments->output)
        ok = rap_file_replace(arguments->output, text, size, error);
    else if (ok)
        fwrite(text, 1, size, stdout);
    free(text);
    return ok;
}
