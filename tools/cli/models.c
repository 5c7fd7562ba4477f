#include "host/sweep/defence.h"
#include "tools/cli/cli.h"
#include "weights/catalogue.h"
#include "weights/hub.h"

static bool run(const cli_arguments *arguments, rap_error *error)
{
    (void)arguments;
    const char *const row = "%-27s %-48s %-7s %s\n";
    printf(row, "name", "repository, or the file for tools/convert", "cached", "weights");
    for (const rap_catalogue_entry *entry = rap_catalogue; entry->name; entry++) {
        rap_path path;
        const bool cached = entry->repository ? rap_hub_cached(entry->repository)
                                              : rap_catalogue_folder(entry, &path, error) &&
                                                    rap_is_folder(path.text);
        printf(row, entry->name, entry->repository ? entry->repository : entry->file,
               cached ? "yes" : "no", entry->note);
    }
    puts("\nA model may also be a hub repository (OWNER/NAME or OWNER/NAME@REVISION), a folder "
         "with\n"
         "config.json and model.safetensors, an .onnx file or random:ARCHITECTURE.\nThe "
         "architectures are:");
    for (const rap_architecture *const *family = rap_families; *family; family++) {
        int column = 0;
        for (const rap_architecture *architecture = *family; architecture->name; architecture++) {
            if (column > 76)
                column = printf("\n  ");
            column += printf("  %s", architecture->name);
        }
        putchar('\n');
    }
    puts("\nDefences go before a victim, with their settings after colons: jpeg:75+rp+resnet50.");
    for (const rap_defence *const *defence = rap_defences; *defence; defence++) {
        printf("%s: %s\n", (*defence)->name, (*defence)->summary);
        for (const rap_option *option = (*defence)->options; option->name; option++)
            cli_print_option(":", option, ' ');
    }
    return true;
}

const cli_command cli_models = {
    .name = "models",
    .operands = "",
    .summary = "List the catalogue of weights, the architectures and the defences",
    .run = run,
};
