#include "host/io/classes.h"

#include <stdlib.h>
#include <string.h>

#include "host/io/imagenet.h"

/* One use of a name. */
typedef struct {
    const char *name;
    int32_t *class;
} mention;

typedef struct {
    size_t distinct;
    const char *number, *wordnet, *word; /* an example of each kind of name, or NULL */
} census;

static int by_name(const void *a, const void *b)
{
    return strcmp(((const mention *)a)->name, ((const mention *)b)->name);
}

static bool is_first(const mention *sorted, size_t i)
{
    return i == 0 || by_name(&sorted[i - 1], &sorted[i]) != 0;
}

static census take_census(const mention *sorted, size_t count)
{
    census c = {0};
    for (size_t i = 0; i < count; i++) {
        const char *name = sorted[i].name;
        c.distinct += is_first(sorted, i);
        if (rap_is_wordnet_id(name))
            c.wordnet = name;
        else if (rap_class_number(name) >= 0)
            c.number = name;
        else
            c.word = name;
    }
    return c;
}

static bool choose_numbering(census c, rap_class_rule rule, bool *ranked, rap_error *error)
{
    const bool complete = c.distinct == (size_t)rule.classes;
    const bool imagenet = c.wordnet && (!rule.classes || rap_is_imagenet_count(rule.classes));
    const char *known = c.wordnet ? c.wordnet : c.number;
    *ranked = rule.text_order || !known || (complete && !imagenet && (c.wordnet || c.word));
    if (*ranked)
        return true;
    if (c.word)
        return rap_fail(error, RAP_INPUT,
                        "%s is neither a number nor a WordNet id, as %s is; remove it, or give "
                        "--labels or --class-order text",
                        c.word, known);
    if (c.wordnet && !imagenet)
        return rap_fail(error, RAP_INPUT,
                        "there are %zu WordNet ids, but the model has %d classes, which is neither "
                        "that nor ImageNet's 1000; give --labels with class numbers",
                        c.distinct, rule.classes);
    return true;
}

static bool number(mention *mentions, size_t count, rap_class_rule rule, bool *ranked,
                   rap_error *error)
{
    qsort(mentions, count, sizeof *mentions, by_name);
    if (!choose_numbering(take_census(mentions, count), rule, ranked, error))
        return false;
    int32_t class = -1;
    for (size_t i = 0; i < count; i++) {
        const char *name = mentions[i].name;
        if (*ranked)
            class += is_first(mentions, i);
        else if (is_first(mentions, i))
            class =
                rap_is_wordnet_id(name) ? rap_imagenet_of_wordnet(name) : rap_class_number(name);
        if (class < 0)
            return rap_fail(error, RAP_INPUT,
                            "%s is not one of ImageNet's 1000 classes; for a model that numbers "
                            "these ids in order, give --class-order text",
                            name);
        *mentions[i].class = class;
    }
    return true;
}

bool rap_classes_number(rap_entry *entries, size_t count, rap_class_rule rule, bool *ranked,
                        rap_error *error)
{
    mention *mentions = rap_alloc(2 * count, sizeof *mentions, error);
    if (!mentions)
        return false;
    size_t used = 0;
    for (rap_entry *e = entries; e < entries + count; e++) {
        if (e->label_name)
            mentions[used++] = (mention){.name = e->label_name, .class = &e->label};
        if (e->target_name)
            mentions[used++] = (mention){.name = e->target_name, .class = &e->target};
    }
    *ranked = false;
    const bool ok = !used || number(mentions, used, rule, ranked, error);
    free(mentions);
    return ok;
}
