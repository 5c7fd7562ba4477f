/* Completion for bash, from the tables behind --help. Where it offers nothing, bash offers files.
 */
#include "host/sweep/defence.h"
#include "tools/cli/cli.h"
#include "weights/catalogue.h"

static void print_word(const char *spelling, const rap_option *option, char joiner)
{
    printf("%s%s%s ", spelling, option->name, joiner == '=' ? "=" : "");
}

/* Capitals in a placeholder stand for something, and small letters for themselves. */
static void print_values(const char *spelling, const rap_option *option, char joiner)
{
    (void)joiner;
    cli_placeholder placeholder = cli_placeholder_of(option);
    if (option->kind == RAP_FLAG)
        return;
    printf("        %s%s) words=\"", spelling, option->name);
    if (strcmp(option->name, "method") == 0 || strcmp(option->name, "set") == 0)
        printf("$%ss", option->name);
    else if (strcmp(placeholder.text, "MODELS") == 0)
        fputs("$models", stdout);
    for (char *rest = placeholder.text, *word = NULL; (word = strsep(&rest, "|"));)
        if (!word[strspn(word, "abcdefghijklmnopqrstuvwxyz0123456789-")])
            printf("%s ", word);
    puts("\" ;;");
}

static void print_lists(void)
{
    fputs("    local methods=\"", stdout);
    for (const rap_method *const *method = rap_methods; *method; method++)
        printf("%s ", (*method)->name);
    for (const rap_method_alias *alias = rap_method_aliases; alias->name; alias++)
        printf("%s ", alias->name);
    fputs("\"\n    local sets=\"", stdout);
    for (const rap_method *const *method = rap_methods; *method; method++)
        cli_visit_settings(*method, print_word);
    fputs("\"\n    local models=\"", stdout);
    for (const rap_catalogue_entry *entry = rap_catalogue; entry->name; entry++)
        printf("%s ", entry->name);
    for (const rap_defence *const *defence = rap_defences; *defence; defence++)
        printf("%s ", (*defence)->name);
    fputs("\"\n    local commands=\"", stdout);
    for (const cli_command *const *command = cli_commands; *command; command++)
        printf("%s ", (*command)->name);
    puts("\"");
}

static bool run(const cli_arguments *arguments, rap_error *error)
{
    (void)arguments, (void)error;
    puts("_rap() {\n    local word=${COMP_WORDS[COMP_CWORD]} words=");
    print_lists();
    puts("    case $COMP_CWORD:${COMP_WORDS[1]} in\n    1:*) words=$commands ;;");
    for (const cli_command *const *command = cli_commands; *command; command++) {
        printf("    *:%s)\n        case ${COMP_WORDS[COMP_CWORD-1]} in\n", (*command)->name);
        cli_visit_options(*command, print_values);
        fputs("        *) [[ $word != -* ]] || words=\"", stdout);
        cli_visit_options(*command, print_word);
        puts("\" ;;\n        esac ;;");
    }
    puts("    esac\n"
         "    local last=${word##*[,+]}\n"
         "    mapfile -t COMPREPLY < <(compgen -P \"${word%\"$last\"}\" -W \"$words\" -- "
         "\"$last\")\n"
         "    [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace\n"
         "}\ncomplete -o default -F _rap rap");
    return true;
}

const cli_command cli_completion = {
    .name = "completion",
    .operands = "",
    .summary = "Print a script that completes commands in bash",
    .run = run,
};
