#include "host/sweep/fetch.h"
#include "host/base/files.h"
#include "host/sweep/nips.h"
#include "tools/cli/cli.h"

static bool is_nips(const char *name)
{
    return strcasecmp(name, RAP_NIPS_NAME) == 0;
}

static bool fetch(const char *name, const cli_arguments *arguments, rap_error *error)
{
    if (is_nips(name))
        return rap_fetch_nips(arguments->output ? arguments->output : RAP_NIPS_NAME,
                              arguments->monitor, error);
    return rap_has_extension(name, ".yaml") || rap_has_extension(name, ".yml")
               ? rap_fetch_sweep(name, arguments->monitor, error)
               : rap_fetch_models(name, arguments->monitor, error);
}

static bool run(const cli_arguments *arguments, rap_error *error)
{
    bool images = false;
    for (size_t i = 0; i < arguments->input_count; i++)
        images = images || is_nips(arguments->inputs[i]);
    if (arguments->output && !images)
        return rap_fail(error, RAP_INPUT,
                        "-o is for " RAP_NIPS_NAME "; HF_HOME chooses where weights go");
    for (size_t i = 0; i < arguments->input_count; i++) {
        if (!fetch(arguments->inputs[i], arguments, error))
            return false;
        printf("%s is ready\n", arguments->inputs[i]);
    }
    return true;
}

const cli_command cli_fetch = {
    .name = "fetch",
    .operands = "MODEL | SWEEP.yaml | " RAP_NIPS_NAME " ... [-o FOLDER]",
    .summary = "Download weights and the NIPS 2017 images, for nodes with no network",
    .options = CLI_MAY_OUTPUT,
    .most_inputs = SIZE_MAX,
    .run = run,
};
