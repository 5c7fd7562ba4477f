#include "host/io/synonyms.h"

#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#include "host/base/text.h"
#include "host/io/csv.h"
#include "host/io/labels.h"

#define WORD_GAPS ",;|/\t\r\n" /* between the words of one cell */

#define COMBINING_ACCENTS "\xCC" /* the first byte of U+0300 to U+033F */

enum { LONGEST_WORD = 255 };

struct rap_synonym {
    int32_t class;
    const wchar_t *word; /* as fold() leaves it */
};

static int in_order(const void *a, const void *b)
{
    const struct rap_synonym *x = a, *y = b;
    if (x->class != y->class)
        return x->class < y->class ? -1 : 1;
    return x->word && y->word ? wcscmp(x->word, y->word) : 0;
}

/* Keeps only letters and digits, in lower case, so that "Jack-o'-lantern", "jack_o_lantern" and
 * "['jack o lantern']" are one word. Returns its length. The locale must be UTF-8. */
static size_t fold(const char *text, size_t length, wchar_t word[LONGEST_WORD + 1])
{
    mbstate_t state = {0};
    const size_t read = mbsnrtowcs(word, &text, length, LONGEST_WORD, &state);
    size_t kept = 0;
    for (size_t i = 0; read != (size_t)-1 && i < read; i++)
        if (iswalnum(word[i]))
            word[kept++] = (wchar_t)towlower(word[i]);
    word[kept] = 0;
    return kept;
}

static size_t fold_in(locale_t locale, const char *text, size_t length,
                      wchar_t word[LONGEST_WORD + 1])
{
    locale_t callers = uselocale(locale);
    const size_t kept = fold(text, length, word);
    uselocale(callers);
    return kept;
}

/* The separator is what follows the first line's class. Lines before that are a title or a header.
 */
static void skip_to_first_class(rap_csv *csv)
{
    for (; *csv->at; rap_csv_skip_line(csv)) {
        const char *start = csv->at + strspn(csv->at, " \""),
                   *end = start + strspn(start, "0123456789.");
        csv->separator = end[strspn(end, " \"")];
        if (end > start && csv->separator && strchr(RAP_SEPARATORS, csv->separator))
            return;
    }
}

static bool add_word(rap_synonyms *synonyms, int32_t class, const char *text, size_t length,
                     rap_error *error)
{
    wchar_t word[LONGEST_WORD + 1];
    const size_t kept = fold_in(synonyms->locale, text, length, word);
    if (!kept)
        return true;
    wchar_t *copy = rap_pool_alloc(&synonyms->pool, kept + 1, sizeof *copy, error);
    if (!copy)
        return false;
    synonyms->entries[synonyms->count++] =
        (struct rap_synonym){.class = class, .word = wmemcpy(copy, word, kept)};
    return true;
}

/* A cell may be a list, as in ImageNet's "tench, Tinca tinca". */
static bool add_row(rap_synonyms *synonyms, const rap_csv_row *row, rap_error *error)
{
    const int32_t class = rap_class_number(row->cells[0]);
    if (class < 0)
        return rap_fail(error, RAP_INPUT, "line %d: '%s' is not a class number", row->line,
                        row->cells[0]);
    for (int i = 1; i < row->count; i++) {
        const char *text = row->cells[i];
        if (!rap_is_utf8(text))
            return rap_fail(error, RAP_INPUT, "line %d is not UTF-8; save the file as UTF-8 CSV",
                            row->line);
        if (strpbrk(text, COMBINING_ACCENTS))
            return rap_fail(error, RAP_INPUT,
                            "line %d: '%s' has an accent apart from its letter, and would match "
                            "nothing; save the file in Unicode's form NFC",
                            row->line, text);
        for (; *text; text += strspn(text, WORD_GAPS)) {
            const size_t length = strcspn(text, WORD_GAPS);
            if (!add_word(synonyms, class, text, length, error))
                return false;
            text += length;
        }
    }
    return true;
}

static bool parse(rap_csv *csv, rap_synonyms *synonyms, rap_error *error)
{
    skip_to_first_class(csv);
    size_t most = 0;
    for (const char *c = csv->at; *c; c++)
        most += strchr(WORD_GAPS, *c) != NULL;
    synonyms->entries = rap_pool_alloc(&synonyms->pool, most, sizeof *synonyms->entries, error);
    rap_csv_row row;
    while (synonyms->entries && rap_csv_next(csv, &row, error)) {
        if (row.count == 0) {
            qsort(synonyms->entries, synonyms->count, sizeof *synonyms->entries, in_order);
            return synonyms->count ||
                   rap_fail(error, RAP_INPUT, "no line has the form CLASS,WORD,WORD");
        }
        if (!add_row(synonyms, &row, error))
            break;
    }
    return false;
}

bool rap_synonyms_read(const char *path, rap_synonyms *synonyms, rap_error *error)
{
    *synonyms = (rap_synonyms){.locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0)};
    if (!synonyms->locale)
        return rap_fail(error, RAP_SYSTEM, "cannot load the locale C.UTF-8, to compare words");
    rap_csv csv;
    return rap_csv_open(&csv, &synonyms->pool, path, error) &&
           (parse(&csv, synonyms, error) || rap_fail_in(error, "%s", path));
}

static bool has_entry(const rap_synonyms *synonyms, int32_t class, const wchar_t *word)
{
    return bsearch(&(struct rap_synonym){.class = class, .word = word}, synonyms->entries,
                   synonyms->count, sizeof *synonyms->entries, in_order);
}

bool rap_has_synonyms(const rap_synonyms *synonyms, int32_t class)
{
    return has_entry(synonyms, class, NULL);
}

bool rap_is_synonym(const rap_synonyms *synonyms, int32_t class, const char *text)
{
    for (; *text; text += strspn(text, WORD_GAPS)) {
        wchar_t word[LONGEST_WORD + 1];
        const size_t length = strcspn(text, WORD_GAPS);
        if (fold_in(synonyms->locale, text, length, word) && has_entry(synonyms, class, word))
            return true;
        text += length;
    }
    return false;
}

void rap_synonyms_close(rap_synonyms *synonyms)
{
    if (synonyms->locale)
        freelocale(synonyms->locale);
    rap_pool_free(&synonyms->pool);
}
