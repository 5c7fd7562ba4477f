#include "host/selftest/selftest.h"
#include "tools/cli/cli.h"

typedef struct {
    int checks, failures;
} tally;

static void report(void *context, const rap_check *check)
{
    tally *t = context;
    t->checks++;
    t->failures += check->failure != NULL;
    printf("%-4s  %-28s %-4s  error %.1e, limit %.0e%s%s\n", check->failure ? "FAIL" : "ok",
           check->name, check->precision, check->error, check->limit, check->failure ? ": " : "",
           check->failure ? check->failure : "");
    fflush(stdout);
}

static bool run(const cli_arguments *arguments, rap_error *error)
{
    rap_config config;
    tally t = {0};
    char device[512];
    if (!rap_config_resolve(arguments->settings, &config, error) ||
        !rap_selftest(config.device, report, &t, device, error))
        return false;
    if (t.failures)
        return rap_fail(error, RAP_SYSTEM, "%d of %d checks failed on %s", t.failures, t.checks,
                        device);
    printf("all %d checks passed on %s\n", t.checks, device);
    return true;
}

const cli_command cli_selftest = {
    .name = "selftest",
    .operands = "[options]",
    .summary = "Check a device's every step, and whole attacks, against plain loops",
    .options = RAP_FOR_SELFTEST,
    .run = run,
};
