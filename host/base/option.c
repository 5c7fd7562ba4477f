#include "host/base/option.h"

#include <assert.h>
#include <ctype.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host/base/memory.h"

const rap_option *rap_option_find(const rap_option *table, const char *name)
{
    for (; table && table->name; table++)
        if (strcmp(table->name, name) == 0)
            return table;
    return NULL;
}

/* A decimal or a fraction, whatever the locale of the calling program; NaN for anything else. */
static double parse_number(const char *text)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    char *end = NULL;
    double value = strtod_l(text, &end, plain);
    if (end != text && *end == '/')
        value /= strtod_l(end + 1, &end, plain);
    freelocale(plain);
    return end == text || *end ? NAN : value;
}

static bool parse_numeric(const rap_option *option, const char *key, const char *text, void *member,
                          rap_error *error)
{
    const double value = parse_number(text);
    const bool whole = option->kind == RAP_INT || option->kind == RAP_ODD_INT;
    if (!isfinite(value) || (whole && value != floor(value)))
        return rap_fail(error, RAP_INPUT, "%s must be a %s, not '%s'", key,
                        whole ? "whole number" : "number or a fraction", text);
    if (option->kind == RAP_PIXELS && value >= 1 && !strchr(text, '/'))
        return rap_fail(error, RAP_INPUT, "%s is on a scale of 0 to 1; for %s levels write %s/255",
                        key, text, text);
    if (value < option->min || value > option->max)
        return rap_fail(error, RAP_INPUT, "%s must be from %.16g to %.16g, not %s", key,
                        option->min, option->max, text);
    if (option->kind == RAP_ODD_INT && (long)value % 2 == 0)
        return rap_fail(error, RAP_INPUT, "%s must be odd, not %s", key, text);
    if (whole)
        *(long *)member = (long)value;
    else
        *(double *)member = value;
    return true;
}

static bool parse_choice(const char *const *choices, const char *key, const char *text, int *index,
                         rap_error *error)
{
    char list[128] = "";
    for (int i = 0; choices[i]; i++) {
        if (strcasecmp(choices[i], text) == 0) {
            *index = i;
            return true;
        }
        const size_t used = strlen(list);
        snprintf(list + used, sizeof list - used, "%s%s",
                 i == 0 ? "" : (choices[i + 1] ? ", " : " or "), choices[i]);
    }
    return rap_fail(error, RAP_INPUT, "%s must be %s, not '%s'", key, list, text);
}

bool rap_option_parse(const rap_option *option, const char *key, const char *text, void *values,
                      rap_error *error)
{
    static const char *const truth[] = {"false", "true", NULL};
    void *member = (char *)values + option->offset;
    int index = 0;
    switch (option->kind) {
    case RAP_FLAG:
        if (!parse_choice(truth, key, text, &index, error))
            return false;
        *(bool *)member = index;
        return true;
    case RAP_CHOICE:
        return parse_choice(option->choices, key, text, member, error);
    case RAP_TEXT:
        *(const char **)member = text;
        return *text || rap_fail(error, RAP_INPUT, "%s must not be empty", key);
    default:
        return parse_numeric(option, key, text, member, error);
    }
}

void rap_option_presets(const rap_option *table, void *values)
{
    for (; table && table->name; table++) {
        rap_error error;
        const bool ok =
            !table->preset || rap_option_parse(table, table->name, table->preset, values, &error);
        assert(ok);
        (void)ok;
    }
}

enum { LONGEST_WORD = 63 };

static size_t edit_distance(const char *a, const char *b)
{
    size_t row[LONGEST_WORD + 1];
    const size_t length = strnlen(b, LONGEST_WORD);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (size_t i = 0; a[i]; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            const size_t replace = diagonal + (tolower((unsigned char)a[i]) != b[j - 1]);
            diagonal = row[j];
            row[j] = rap_min(replace, rap_min(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

void rap_suggest(rap_suggestion *suggestion, const char *known)
{
    /* "epsilon" and "iter" are far from "eps" and "iterations" in edits, yet clearly meant. */
    const size_t length = strlen(suggestion->word), shared = rap_min(length, strlen(known));
    const bool prefix = shared >= 3 && strncasecmp(suggestion->word, known, shared) == 0;
    const size_t distance = edit_distance(suggestion->word, known);
    if ((prefix || distance <= 1 + length / 4) &&
        (!suggestion->hint[0] || distance < suggestion->distance)) {
        suggestion->distance = distance;
        snprintf(suggestion->hint, sizeof suggestion->hint, "; did you mean '%s'?", known);
    }
}
