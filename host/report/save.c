#include "host/report/save.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "host/base/files.h"
#include "host/base/hash.h"

#define MARK "rap-report:"

enum { DIGITS = 16, LONGEST_ENDING = 8, LARGEST_REPORT = 1 << 30 };

/* Of all that comes before and after its digits. It guards against mistakes, not against forgery.
 */
static void checksum(const char *before, size_t size, const char *after, char digits[DIGITS + 1])
{
    const uint64_t hash = rap_hash(rap_hash(RAP_HASH_START, before, size), after, strlen(after));
    snprintf(digits, DIGITS + 1, "%016" PRIx64, hash);
}

static bool is_intact(const char *text, size_t size)
{
    const size_t tail = rap_min(size, strlen(MARK) + DIGITS + LONGEST_ENDING);
    const char *mark = strstr(text + size - tail, MARK);
    if (!mark || strlen(text) != size || strlen(mark) < strlen(MARK) + DIGITS)
        return false;
    const char *stored = mark + strlen(MARK);
    char digits[DIGITS + 1];
    checksum(text, (size_t)(stored - text), stored + DIGITS, digits);
    return strncmp(stored, digits, DIGITS) == 0;
}

bool rap_report_may_replace(const char *path, rap_error *error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return true;
    bool ours = false;
    if (S_ISREG(status.st_mode) && status.st_size <= LARGEST_REPORT) {
        rap_pool pool = {0};
        size_t size = 0;
        const char *text = rap_file_read(&pool, path, LARGEST_REPORT, &size, error);
        if (!text)
            return false;
        ours = size == 0 || is_intact(text, size);
        rap_pool_free(&pool);
    }
    return ours || rap_fail(error, RAP_INPUT,
                            "%s is not a report that rap wrote with -o, or has been edited since; "
                            "it is kept, so choose another -o or delete it",
                            path);
}

/* CSV has no comments, so the checksum is the last cell of a column of its own. No cell holds a
 * line break. */
static void write_with_column(FILE *file, const char *text)
{
    for (const char *line = text; *line;) {
        const size_t length = strcspn(line, "\n");
        fwrite(line, 1, length, file);
        fputs(line == text ? ",checksum" : ",", file);
        const bool header = line == text;
        line += length + (line[length] != '\0');
        fputs(*line ? "\n" : (header ? " " : ""), file);
    }
}

bool rap_report_save(const char *path, const char *text, rap_format format, rap_error *error)
{
    static const struct {
        const char *start, *ending;
    } comments[] = {[RAP_AS_TEXT] = {.start = "Checksum: ", .ending = "\n"},
                    [RAP_AS_HTML] = {.start = "<!-- ", .ending = " -->\n"},
                    [RAP_AS_CSV] = {.start = "", .ending = "\n"},
                    [RAP_AS_MARKDOWN] = {.start = "<!-- ", .ending = " -->\n"},
                    [RAP_AS_LATEX] = {.start = "% ", .ending = "\n"}};
    const char *ending = comments[format].ending;
    rap_draft draft;
    if (!rap_report_may_replace(path, error) || !rap_draft_open(&draft, error))
        return false;
    if (format == RAP_AS_CSV)
        write_with_column(draft.file, text);
    else
        fputs(text, draft.file);
    fprintf(draft.file, "%s" MARK "%*s%s", comments[format].start, DIGITS, "", ending);
    char *whole = rap_draft_close(&draft, true, error);
    if (!whole)
        return false;
    const size_t at = draft.size - strlen(ending) - DIGITS;
    char digits[DIGITS + 1];
    checksum(whole, at, ending, digits);
    memcpy(whole + at, digits, DIGITS);
    const bool ok = rap_file_replace(path, whole, draft.size, error);
    free(whole);
    return ok;
}
