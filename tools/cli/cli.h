/* What the subcommands share. */
#pragma once

#include <stdio.h>

#include "host/attack/settings.h"

typedef struct {
    rap_settings *settings;
    const char **inputs; /* the arguments that are not options */
    size_t input_count;
    const char *output;
    bool json, per_image, help;
    union {
        char bytes[64];
        max_align_t aligned;
    } own; /* the struct that the command's own table describes */
    const rap_monitor *monitor;
} cli_arguments;

/* Options of the command itself, beside the RAP_FOR_ bits of the library's. */
enum {
    CLI_OUTPUT = 1 << 8,
    CLI_JSON = 1 << 9,
    CLI_PER_IMAGE = 1 << 10,
    CLI_SET = 1 << 11,
    CLI_MAY_OUTPUT = 1 << 12
};

typedef struct {
    const char *name, *operands, *summary;
    unsigned options;
    const rap_option *own; /* NULL, or options that no other command has */
    size_t most_inputs;    /* it needs at least one, unless this is 0 */
    bool (*run)(const cli_arguments *arguments, rap_error *error);
} cli_command;

extern const cli_command cli_attack, cli_eval, cli_export, cli_models, cli_methods, cli_bench,
    cli_selftest, cli_sweep, cli_report, cli_flatness, cli_fetch, cli_manual, cli_completion;

/* Those of this build, ending with NULL. */
extern const cli_command *const cli_commands[];

#define CLI_PURPOSE "measures how adversarial examples transfer between image classifiers"

/* Fills in `arguments`, whose `settings` and `inputs` are ready. `words` ends with NULL. */
bool cli_parse(const cli_command *command, char **words, cli_arguments *arguments,
               rap_error *error);

/* Calls `visit` for each of the command's options, with what comes before its name. */
typedef void cli_visitor(const char *spelling, const rap_option *option, char joiner);
void cli_visit_options(const cli_command *command, cli_visitor *visit);

/* The same for a method's settings. */
void cli_visit_settings(const rap_method *method, cli_visitor *visit);

/* What stands for an option's value in help: "N", or "auto|ce|logit". */
typedef struct {
    char text[128];
} cli_placeholder;
cli_placeholder cli_placeholder_of(const rap_option *option);

void cli_print_help(const cli_command *command);

/* One line of help. */
cli_visitor cli_print_option;

/* Shows progress and notices on standard error, and turns Ctrl-C into a cancellation. */
const rap_monitor *cli_monitor(void);

/* Stops showing progress. */
void cli_quieten(void);

/* Clears an unfinished line of progress. */
void cli_end_progress(void);
