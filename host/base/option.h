/* Option tables. One row drives parsing, range checks, help and stored metadata. */
#pragma once

#include "host/base/error.h"

typedef enum {
    RAP_FLAG,    /* bool */
    RAP_INT,     /* long */
    RAP_ODD_INT, /* long */
    RAP_REAL,    /* double, written as a decimal or a fraction */
    RAP_PIXELS,  /* double: a distance on the [0, 1] scale, such as 16/255 */
    RAP_CHOICE,  /* int: the index in `choices` */
    RAP_TEXT     /* const char *, borrowed */
} rap_option_kind;

/* A table ends with a zeroed row. */
typedef struct {
    const char *name;
    rap_option_kind kind;
    size_t offset;              /* of the value in the table's struct */
    const char *preset;         /* the default, or NULL if it is absent or follows from others */
    double min, max;            /* for numbers */
    const char *const *choices; /* ends with NULL */
    const char *placeholder;    /* names a text value in help */
    const char *help;
    unsigned uses; /* free for the table's owner */
} rap_option;

const rap_option *rap_option_find(const rap_option *table, const char *name);

/* Parses `text` into the option's member of `values`. `key` names it in an error. */
bool rap_option_parse(const rap_option *option, const char *key, const char *text, void *values,
                      rap_error *error);

/* Sets every member that has a preset. */
void rap_option_presets(const rap_option *table, void *values);

/* Finds the known word that a misspelt one is closest to. Start with only `word` set. */
typedef struct {
    const char *word;
    size_t distance;
    char hint[96]; /* "; did you mean 'x'?", or empty while nothing is close */
} rap_suggestion;

void rap_suggest(rap_suggestion *suggestion, const char *known);
