#include "models/model.h"
#include "tools/cli/cli.h"
#include "weights/catalogue.h"
#include "weights/hub.h"

static bool run(const cli_arguments *arguments, rap_error *error)
{
    (void)arguments, (void)error;
    const char *const row = "%-27s %-48s %-7s %s\n";
    printf(row, "name", "repository", "cached", "weights");
    for (const rap_catalogue_entry *entry = rap_catalogue; entry->name; entry++) {
        rap_path path;
        printf(row, entry->name, entry->repository,
               rap_hub_cached(entry->repository, "model.safetensors", &path) ? "yes" : "no",
               entry->note);
    }
    puts(
        "\nA model may also be a hub repository, a folder with config.json and model.safetensors,\n"
        "or random:ARCHITECTURE. The architectures are:");
    for (const rap_architecture *const *family = rap_families; *family; family++) {
        int column = 0;
        for (const rap_architecture *architecture = *family; architecture->name; architecture++) {
            if (column > 76)
                column = printf("\n  ");
            column += printf("  %s", architecture->name);
        }
        putchar('\n');
    }
    return true;
}

const cli_command cli_models = {
    .name = "models",
    .operands = "",
    .summary = "List the catalogue of weights and the built-in architectures",
    .run = run,
};
