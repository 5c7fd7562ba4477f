#include "tools/cli/summary.h"

#include <stdlib.h>

#include "host/base/text.h"
#include "weights/json.h"

static const char *text_of(json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

/* A name from a file, in a column, with nothing that could drive the terminal. */
static void print_name(const char *name, int width)
{
    for (size_t length = 0; name && *name; name += length, width--) {
        bool printable = false;
        length = rap_next_character(name, &printable);
        fwrite(printable ? name : "?", 1, printable ? length : 1, stdout);
    }
    printf("%*s", width > 0 ? width : 0, "");
}

static int widest(json_t *rows, const char *key, int least)
{
    for (size_t i = 0; i < json_array_size(rows); i++)
        least =
            (int)rap_max(least, json_string_length(json_object_get(json_array_get(rows, i), key)));
    return least;
}

static void print_cell(json_t *row, const char *key, int width, int decimals, double scale)
{
    json_t *value = json_object_get(row, key);
    if (json_is_number(value))
        printf("%*.*f", width, decimals, scale * json_number_value(value));
    else
        printf("%*s", width, "-");
}

static void print_verdicts(json_t *victim)
{
    json_t *images = json_object_get(victim, "images"), *image = NULL;
    const int width = widest(images, "id", 5);
    putchar('\n');
    print_name(text_of(victim, "name"), 0);
    printf("\n%-*s  label  target  clean  adversarial  margin  success\n", width, "image");
    size_t i = 0;
    json_array_foreach (images, i, image) {
        print_name(text_of(image, "id"), width);
        print_cell(image, "label", 7, 0, 1);
        print_cell(image, "target", 8, 0, 1);
        print_cell(image, "clean_prediction", 7, 0, 1);
        print_cell(image, "prediction", 13, 0, 1);
        print_cell(image, "margin", 8, 2, 1);
        printf("%9s\n", json_is_true(json_object_get(image, "success")) ? "yes" : "no");
    }
}

static void print_table(json_t *summary, bool per_image)
{
    printf("%lld images, %s", json_integer_value(json_object_get(summary, "n")),
           json_is_true(json_object_get(summary, "targeted")) ? "targeted" : "untargeted");
    if (text_of(summary, "method")) {
        printf(", ");
        print_name(text_of(summary, "method"), 0);
        printf(", %lld gradients each; labels from ",
               json_integer_value(json_object_get(summary, "gradients_per_image")));
        print_name(text_of(summary, "labels"), 0);
    }
    putchar('\n');
    json_t *budget = json_object_get(summary, "budget");
    if (budget)
        printf("the largest change is %lld/255; %lld images are over the budget of %lld/255\n",
               json_integer_value(json_object_get(budget, "largest_change")),
               json_integer_value(json_object_get(budget, "images_over")),
               json_integer_value(json_object_get(budget, "levels")));
    const json_int_t left_out = json_integer_value(json_object_get(summary, "left_out"));
    if (left_out)
        printf("%lld more images are left out, because their target is their label\n", left_out);

    json_t *victims = json_object_get(summary, "victims"), *victim = NULL;
    const int width = widest(victims, "name", 6);
    if (json_array_size(victims))
        printf("\n%-*s  clean %%  success %%   95%% interval  of correct %%  mean margin\n", width,
               "victim");
    size_t i = 0;
    json_array_foreach (victims, i, victim) {
        json_t *interval = json_object_get(victim, "ci95");
        print_name(text_of(victim, "name"), width);
        print_cell(victim, "clean_accuracy", 9, 1, 100);
        print_cell(victim, "success_rate", 11, 1, 100);
        printf("%6.1f to%6.1f", 100 * json_number_value(json_array_get(interval, 0)),
               100 * json_number_value(json_array_get(interval, 1)));
        print_cell(victim, "success_rate_of_correct", 14, 1, 100);
        print_cell(victim, "mean_margin", 13, 2, 1);
        putchar('\n');
    }
    json_array_foreach (victims, i, victim)
        if (per_image)
            print_verdicts(victim);
}

bool cli_print_summary(const cli_arguments *arguments, char *text, rap_error *error)
{
    json_t *summary =
        text && !arguments->json ? rap_json_parse(text, strlen(text), 0, error) : NULL;
    const bool ok = text && (arguments->json || summary);
    if (summary)
        print_table(summary, arguments->per_image);
    else if (ok)
        puts(text);
    json_decref(summary);
    free(text);
    return ok;
}
