#include "tools/cli/cli.h"

static const rap_option own_options[] = {
    {"output", RAP_TEXT, offsetof(cli_arguments, output), .placeholder = "PATH",
     .uses = CLI_OUTPUT | CLI_MAY_OUTPUT, .help = "where to write; also -o"},
    {"set", RAP_TEXT, .placeholder = "KEY=VALUE", .uses = CLI_SET,
     .help = "a method's setting, such as rap.steps=6; see 'rap methods'"},
    {"json", RAP_FLAG, offsetof(cli_arguments, json), .uses = CLI_JSON,
     .help = "print one JSON object"},
    {"per-image", RAP_FLAG, offsetof(cli_arguments, per_image), .uses = CLI_PER_IMAGE,
     .help = "print each image's verdict too"},
    {"help", RAP_FLAG, offsetof(cli_arguments, help), .help = "print this; also -h"},
    {0},
};

enum { LIBRARY, COMMAND, SHARED, TABLES };

static const rap_option *table_of(const cli_command *command, int table)
{
    return (const rap_option *const[]){rap_options, command->own, own_options}[table];
}

static bool takes(const cli_command *command, const rap_option *option)
{
    return !option->uses || option->uses & command->options;
}

/* A flag that is on by default is spelt --no-NAME. */
static const char *prefix_of(const rap_option *option)
{
    return option->kind == RAP_FLAG && option->preset ? "--no-" : "--";
}

static const rap_option *find(const cli_command *command, const char *word, int *table,
                              rap_error *error)
{
    rap_suggestion suggestion = {.word = word + strspn(word, "-")};
    bool elsewhere = false;
    for (*table = 0; *table < TABLES; ++*table)
        for (const rap_option *option = table_of(command, *table); option && option->name;
             option++) {
            char spelling[64];
            snprintf(spelling, sizeof spelling, "%s%s", prefix_of(option), option->name);
            if (takes(command, option) && strcmp(spelling, word) == 0)
                return option;
            elsewhere = elsewhere || strcmp(spelling, word) == 0;
            if (takes(command, option))
                rap_suggest(&suggestion, spelling + 2);
        }
    if (elsewhere)
        rap_error_set(error, RAP_INPUT, "'rap %s' does not take %s", command->name, word);
    else if (strchr(word, '.') && command->options & CLI_SET)
        rap_error_set(error, RAP_INPUT, "unknown option %s; write --set %s=VALUE", word,
                      suggestion.word);
    else
        rap_error_set(error, RAP_INPUT, "unknown option %s%s", word, suggestion.hint);
    return NULL;
}

static bool set_once(cli_arguments *arguments, const char *key, const char *value, rap_error *error)
{
    const char *before = rap_settings_get(arguments->settings, key);
    if (before && strcmp(before, value) != 0)
        return rap_fail(error, RAP_INPUT, "%s is given twice, as '%s' and '%s'", key, before,
                        value);
    return rap_settings_set(arguments->settings, key, value, error);
}

static bool set_pair(const cli_command *command, cli_arguments *arguments, char *pair,
                     rap_error *error)
{
    char *value = strchr(pair, '=');
    if (!value)
        return rap_fail(error, RAP_INPUT, "--set takes KEY=VALUE, not '%s'", pair);
    *value++ = '\0';
    const rap_option *general = rap_option_find(rap_options, pair);
    if (general && !takes(command, general))
        return rap_fail(error, RAP_INPUT, "'rap %s' does not take %s", command->name, pair);
    return set_once(arguments, pair, value, error);
}

/* Reads the option at `**words`, and its value if that is the next word. */
static bool parse_option(const cli_command *command, char ***words, cli_arguments *arguments,
                         rap_error *error)
{
    char *value = strchr(**words, '=');
    if (value)
        *value++ = '\0';
    const char *word = **words;
    word = strcmp(word, "-o") == 0 ? "--output" : (strcmp(word, "-h") == 0 ? "--help" : word);
    int table = 0;
    const rap_option *option = find(command, word, &table, error);
    if (!option)
        return false;
    const char *text = option->preset ? "false" : "true";
    if (option->kind == RAP_FLAG && value)
        return rap_fail(error, RAP_INPUT, "%s takes no value", word);
    if (option->kind != RAP_FLAG) {
        if (!value && (!(*words)[1] || strncmp((*words)[1], "--", 2) == 0))
            return rap_fail(error, RAP_INPUT, "%s needs a value", word);
        text = value = value ? value : *++*words;
        if (option->uses == CLI_SET)
            return set_pair(command, arguments, value, error);
    }
    return table == LIBRARY
               ? set_once(arguments, option->name, text, error)
               : rap_option_parse(option, word, text,
                                  table == SHARED ? (void *)arguments : &arguments->own, error);
}

bool cli_parse(const cli_command *command, char **words, cli_arguments *arguments, rap_error *error)
{
    rap_option_presets(command->own, &arguments->own);
    for (bool options = true; *words; words++) {
        if (options && strcmp(*words, "--") == 0)
            options = false;
        else if (!options || (*words)[0] != '-')
            arguments->inputs[arguments->input_count++] = *words;
        else if (!parse_option(command, &words, arguments, error))
            return false;
    }
    if (arguments->help)
        return true;
    if (arguments->input_count > command->most_inputs)
        return rap_fail(error, RAP_INPUT, "unexpected argument '%s'",
                        arguments->inputs[command->most_inputs]);
    const bool no_input = command->most_inputs && !arguments->input_count;
    if (no_input || (command->options & CLI_OUTPUT && !arguments->output))
        return rap_fail(error, RAP_INPUT, "%s is missing; usage: rap %s %s",
                        no_input ? "the input" : "-o", command->name, command->operands);
    return true;
}

void cli_visit_options(const cli_command *command, cli_visitor *visit)
{
    for (int table = 0; table < TABLES; table++)
        for (const rap_option *option = table_of(command, table); option && option->name; option++)
            if (takes(command, option))
                visit(prefix_of(option), option, ' ');
}
