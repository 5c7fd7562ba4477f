#include "tools/cli/cli.h"

static void print_schedule(const rap_config *config)
{
    if (config->schedule.idle || config->iterations == 1)
        return;
    if (config->step_divisor)
        printf(" for %ld steps of eps/%ld", config->iterations, config->step_divisor);
    else
        printf(" for %ld steps of %g/255", config->iterations, 255 * config->step);
}

static bool print_cost(const char *name, rap_error *error)
{
    rap_config config;
    rap_settings *settings = rap_settings_new(error);
    const bool ok = settings && rap_settings_set(settings, "method", name, error) &&
                    rap_config_resolve(settings, &config, error);
    if (ok) {
        printf("runs %s", config.method_name);
        print_schedule(&config);
        printf("; gradients per image: %lld\n",
               (long long)rap_config_gradients(&config, config.iterations));
    }
    rap_settings_free(settings);
    return ok;
}

static bool run(const cli_arguments *arguments, rap_error *error)
{
    (void)arguments;
    puts("Join methods with +, in any order: --method mi+di+rap. Change a setting with --set.");
    for (const rap_method *const *row = rap_methods; *row; row++) {
        const rap_method *method = *row;
        printf("\n%s: %s\n  %s; ", method->name, method->summary, method->paper);
        if (!print_cost(method->name, error))
            return false;
        if (method->variants)
            printf("  %s\n", method->variants);
        cli_visit_settings(method, cli_print_option);
    }
    putchar('\n');
    for (const rap_method_alias *alias = rap_method_aliases; alias->name; alias++) {
        printf("%s: ", alias->name);
        if (!print_cost(alias->name, error))
            return false;
    }
    return true;
}

const cli_command cli_methods = {
    .name = "methods",
    .operands = "",
    .summary = "List the attack methods with their settings and costs",
    .run = run,
};
