#include <signal.h>
#include <stdlib.h>

#include "tools/cli/cli.h"

const cli_command *const cli_commands[] = {
#ifndef RAP_CORE_ONLY
    &cli_attack,  &cli_eval,  &cli_sweep,    &cli_report, &cli_flatness,
    &cli_export,  &cli_fetch, &cli_models,   &cli_manual, &cli_completion,
#endif
    &cli_methods, &cli_bench, &cli_selftest, NULL};

static void print_overview(void)
{
    puts("rap " CLI_PURPOSE ".\n\nusage: rap COMMAND [--help]\n");
    for (const cli_command *const *command = cli_commands; *command; command++)
        printf("  %-10s %s\n", (*command)->name, (*command)->summary);
}

static bool run_command(const cli_command *command, int count, char **words, rap_error *error)
{
    cli_arguments arguments = {.settings = rap_settings_new(error),
                               .inputs = (const char **)rap_alloc(count, sizeof(char *), error),
                               .monitor = cli_monitor()};
    bool ok =
        arguments.settings && arguments.inputs && cli_parse(command, words, &arguments, error);
    if (ok && arguments.help)
        cli_print_help(command);
    else
        ok = ok && command->run(&arguments, error);
    rap_settings_free(arguments.settings);
    free((void *)arguments.inputs);
    return ok;
}

static bool dispatch(int argc, char **argv, rap_error *error)
{
    if (argc < 2)
        return rap_fail(error, RAP_INPUT, "a command is missing; 'rap --help' lists them");
    const char *name = argv[1];
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
        print_overview();
        return true;
    }
    if (strcmp(name, "--version") == 0)
        return puts("rap " RAP_VERSION) >= 0;
    rap_suggestion suggestion = {.word = name};
    for (size_t i = 0; cli_commands[i]; i++) {
        if (strcmp(cli_commands[i]->name, name) == 0)
            return run_command(cli_commands[i], argc, argv + 2, error);
        rap_suggest(&suggestion, cli_commands[i]->name);
    }
    return rap_fail(error, RAP_INPUT, "unknown command '%s' (see 'rap --help')%s", name,
                    suggestion.hint);
}

int main(int argc, char **argv)
{
    signal(SIGXFSZ, SIG_IGN); /* a limit on file size is then an error like a full disk */
    rap_error error = {0};
    if (dispatch(argc, argv, &error) &&
        ((fflush(stdout) == 0 && !ferror(stdout)) || rap_fail_errno(&error, "standard output")))
        return 0;
    cli_end_progress();
    fprintf(stderr, "rap: %s\n", error.message);
    return error.status == RAP_INPUT ? 2 : 1;
}
