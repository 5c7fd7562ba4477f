#include "tools/cli/cli.h"

void cli_visit_settings(const rap_method *method, cli_visitor *visit)
{
    char family[32];
    snprintf(family, sizeof family, "%s.", rap_method_family(method));
    for (const rap_option *option = method->options; option && option->name; option++)
        visit(family, option, '=');
}

cli_placeholder cli_placeholder_of(const rap_option *option)
{
    static const char *const placeholders[] = {[RAP_FLAG] = "",        [RAP_INT] = "N",
                                               [RAP_ODD_INT] = "N",    [RAP_REAL] = "X",
                                               [RAP_PIXELS] = "N/255", [RAP_CHOICE] = ""};
    cli_placeholder p;
    snprintf(p.text, sizeof p.text, "%s",
             option->kind == RAP_TEXT ? option->placeholder : placeholders[option->kind]);
    for (int i = 0; option->choices && option->choices[i]; i++) {
        const size_t used = strlen(p.text);
        snprintf(p.text + used, sizeof p.text - used, "%s%s", i ? "|" : "", option->choices[i]);
    }
    return p;
}

void cli_print_option(const char *spelling, const rap_option *option, char joiner)
{
    const int width =
        printf("  %s%s%c%s", spelling, option->name, joiner, cli_placeholder_of(option).text);
    printf("%*s %s", width < 32 ? 32 - width : 0, "", option->help);
    if (option->preset && (option->kind != RAP_FLAG || joiner == '='))
        printf(" [%s]", option->preset);
    putchar('\n');
}

void cli_print_help(const cli_command *command)
{
    printf("usage: rap %s %s\n\n%s\n\n", command->name, command->operands, command->summary);
    cli_visit_options(command, cli_print_option);
}
