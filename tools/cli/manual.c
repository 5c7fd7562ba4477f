/* The man page, from the tables behind --help. */
#include "tools/cli/cli.h"

static void print_text(const char *text)
{
    fputs("\\&", stdout); /* or a dot or a quote at the start of a line would be a request */
    for (; *text; text++) {
        if (*text == '-' || *text == '\\')
            fputs(*text == '-' ? "\\-" : "\\e", stdout);
        else
            putchar(*text);
    }
}

static void print_option(const char *spelling, const rap_option *option, char joiner)
{
    fputs(".TP\n\\fB", stdout);
    print_text(spelling);
    print_text(option->name);
    printf("\\fR%c\\fI", joiner);
    print_text(cli_placeholder_of(option).text);
    fputs("\\fR\n", stdout);
    print_text(option->help);
    if (option->preset && (option->kind != RAP_FLAG || joiner == '=')) {
        print_text(" [");
        print_text(option->preset);
        putchar(']');
    }
    putchar('\n');
}

static void print_section(const char *prefix, const char *name, const char *lines[2])
{
    printf(".SS \"%s", prefix);
    print_text(name);
    puts("\"");
    for (int i = 0; i < 2; i++) {
        print_text(lines[i]);
        puts("\n.br");
    }
}

static bool run(const cli_arguments *arguments, rap_error *error)
{
    (void)arguments, (void)error;
    puts(".TH RAP 1 \"\" \"rap " RAP_VERSION "\"\n.SH NAME\nrap \\- " CLI_PURPOSE "\n"
         ".SH SYNOPSIS\n.B rap\n.I COMMAND\n[options]\n.SH DESCRIPTION\n"
         "Results go to standard output, and progress to standard error.\n"
         "Distances are on a scale of 0 to 1, as in 16/255.\nDefaults stand in brackets.\n"
         "An attack or a sweep that is interrupted resumes under the same command.\n.SH COMMANDS");
    for (const cli_command *const *command = cli_commands; *command; command++) {
        print_section("rap ", (*command)->name,
                      (const char *[]){(*command)->operands, (*command)->summary});
        cli_visit_options(*command, print_option);
    }
    puts(".SH METHODS\nJoin them with +, and change a setting with \\fB\\-\\-set\\fR.");
    for (const rap_method *const *method = rap_methods; *method; method++) {
        print_section("", (*method)->name, (const char *[]){(*method)->summary, (*method)->paper});
        cli_visit_settings(*method, print_option);
    }
    puts(".SH EXIT STATUS\n0 on success, 2 for a wrong command or bad input, and 1 otherwise.");
    return true;
}

const cli_command cli_manual = {
    .name = "manual",
    .operands = "",
    .summary = "Print the man page's source",
    .run = run,
};
