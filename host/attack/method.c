#include "host/attack/method.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* clang-format off */
#define METHODS(X)                                                                                 \
    X(fgsm) X(i) X(mi) X(ni) X(ti) X(di) X(si) X(admix)                                            \
    X(mean_logit) X(mean_loss) X(cwa)                                                              \
    X(vt) X(emi) X(pgn) X(mef)                                                                     \
    X(ssa) X(sia) X(bsr) X(decowa) X(ops)                                                          \
    X(ghost) X(sgm) X(linbp) X(bpa) X(cfm) X(ftm) X(everywhere)                                    \
    X(fia) X(rpa) X(naa) X(safer) X(bfa) X(ila) X(ttp)                                             \
    X(rap) X(rap_ls) X(rap_fast)
/* clang-format on */

#define DECLARE(name) extern const rap_method rap_method_##name;
METHODS(DECLARE)
#define ROW(name) &rap_method_##name,
const rap_method *const rap_methods[] = {METHODS(ROW) NULL};
_Static_assert(RAP_COUNT(rap_methods) <= 64, "a choice of methods is one word");

const rap_method_alias rap_method_aliases[] = {
    {"mtdi", "mi+ti+di"}, {"mtdsi", "mi+ti+di+si"}, {"mtdai", "mi+ti+di+admix"},
    {"vmi", "mi+vt"},     {"vni", "ni+vt"},         {0},
};

static bool mark_all(const char *text, uint64_t *chosen, rap_error *error);

static bool mark(const char *word, uint64_t *chosen, rap_error *error)
{
    rap_suggestion suggestion = {.word = word};
    for (const rap_method_alias *alias = rap_method_aliases; alias->name; alias++) {
        if (strcasecmp(alias->name, word) == 0)
            return mark_all(alias->expansion, chosen, error);
        rap_suggest(&suggestion, alias->name);
    }
    for (int row = 0; rap_methods[row]; row++) {
        const rap_method *method = rap_methods[row];
        if (strcasecmp(method->name, word) == 0) {
            *chosen |= UINT64_C(1) << row;
            return !method->implies || mark_all(method->implies, chosen, error);
        }
        rap_suggest(&suggestion, method->name);
    }
    return rap_fail(error, RAP_INPUT, "unknown method '%s' (see 'rap methods')%s", word,
                    *word ? suggestion.hint : "");
}

static bool mark_all(const char *text, uint64_t *chosen, rap_error *error)
{
    do {
        text += strspn(text, " ");
        const size_t length = strcspn(text, "+");
        int used = (int)length;
        while (used > 0 && text[used - 1] == ' ')
            used--;
        char word[64];
        snprintf(word, sizeof word, "%.*s", used, text);
        if (!mark(word, chosen, error))
            return false;
        text += length;
    } while (*text++);
    return true;
}

static bool check_roles(uint64_t chosen, rap_error *error)
{
    for (int row = 0; rap_methods[row]; row++)
        for (int later = row + 1; chosen >> row & 1 && rap_methods[later]; later++) {
            const rap_method *a = rap_methods[row], *b = rap_methods[later];
            if (chosen >> later & 1 && a->role && b->role && strcmp(a->role, b->role) == 0)
                return rap_fail(error, RAP_INPUT, "%s and %s cannot be combined: both %s", a->name,
                                b->name, a->role);
        }
    return true;
}

bool rap_methods_parse(const char *text, uint64_t *chosen, rap_error *error)
{
    *chosen = 0;
    if (!mark_all(text, chosen, error) || !check_roles(*chosen, error))
        return false;
    for (int row = 0; rap_methods[row]; row++) {
        const uint64_t bit = UINT64_C(1) << row;
        /* These only name what the loop does anyway. */
        if (rap_methods[row] == &rap_method_i || rap_methods[row] == &rap_method_mean_logit)
            *chosen &= ~bit;
        for (int later = row + 1; rap_methods[later]; later++)
            if (*chosen >> later & 1 && strcmp(rap_method_family(rap_methods[row]),
                                               rap_method_family(rap_methods[later])) == 0)
                *chosen &= ~bit;
    }
    return *chosen || mark("i", chosen, error);
}
