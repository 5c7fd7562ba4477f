#include "host/io/join.h"

#include <stdio.h>
#include <string.h>

#include "host/io/names.h"

enum { MOST_NAMED = 10 };

typedef struct {
    size_t count;
    rap_entry first;
    char others[512];
} missing_rows;

static void add_missing(missing_rows *missing, const rap_entry *row)
{
    const size_t used = strlen(missing->others);
    if (missing->count++ == 0)
        missing->first = *row;
    else if (missing->count <= MOST_NAMED)
        snprintf(missing->others + used, sizeof missing->others - used, "%s%s",
                 used ? ", " : "; also ", row->id);
}

/* An image's line becomes that of its row. */
static bool claim(rap_entry *row, rap_path_match match, rap_error *error)
{
    if (match.rival)
        return rap_fail(error, RAP_INPUT,
                        "line %d: %s and %s have the same name; write the whole path in the row",
                        row->line, match.entry->path, match.rival->path);
    if (match.entry->line)
        return rap_fail(error, RAP_INPUT, "lines %d and %d both name the image %s",
                        match.entry->line, row->line, row->id);
    match.entry->line = row->line;
    row->path = match.entry->path;
    row->name = match.entry->name;
    return true;
}

/* If the rows repeat a file's name, their folders tell them apart and must agree. */
static bool find_images(rap_labels *labels, const rap_path_index *index, bool by_folder,
                        size_t needed_rows, rap_error *error)
{
    missing_rows missing = {0};
    size_t kept = 0;
    for (size_t i = 0; i < labels->count; i++) {
        rap_entry row = labels->entries[i];
        const rap_path_match match = rap_path_index_find(index, row.name);
        if (match.entry && !(by_folder && match.elsewhere)) {
            if (!claim(&row, match, error))
                return false;
            labels->entries[kept++] = row;
        } else if (i < needed_rows) {
            row.id = by_folder ? row.name : row.id;
            add_missing(&missing, &row);
        }
    }
    labels->count = kept;
    return !missing.count ||
           rap_fail(error, RAP_INPUT, "line %d: the image %s is missing (%zu missing in all)%s",
                    missing.first.line, missing.first.id, missing.count, missing.others);
}

bool rap_labels_join(rap_pool *pool, rap_labels *labels, rap_entry *images, size_t count,
                     rap_join_rule rule, const rap_monitor *monitor, rap_error *error)
{
    rap_path_index index;
    bool by_folder = false;
    if (!rap_path_index_build(pool, images, count, &index, error) ||
        !rap_entries_repeat(labels->entries, labels->count, &by_folder, error))
        return false;
    if (!find_images(labels, &index, by_folder, rule.needed_rows, error))
        return rap_fail_in(error, "%s", rule.file);
    const rap_entry *unnamed = images;
    while (unnamed < images + count && unnamed->line)
        unnamed++;
    if (labels->count < count && (rule.every_image || !labels->count))
        return rap_fail(error, RAP_INPUT, "%s has no row for %s", rule.file, unnamed->path);
    if (labels->count < count)
        rap_notice(monitor, "%s has no row for %zu of the images, such as %s; they are left out",
                   rule.file, count - labels->count, unnamed->name);
    return rap_entries_identify(pool, labels->entries, labels->count, by_folder, error);
}
