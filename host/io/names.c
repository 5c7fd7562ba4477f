#include "host/io/names.h"

#include <stdlib.h>
#include <string.h>

#include "host/base/files.h"

#define SLASHES "/\\" /* a label file may come from Windows */
#define PART_END '\1'

/* A path's parts from last to first, each followed by PART_END, and without an image's extension.
 * In sorted order, paths that end alike are neighbours. */
struct rap_path_key {
    const char *text;
    size_t depth; /* the parts of the entry's name, which is the end of its path */
    rap_entry *entry;
};

static int by_id(const void *a, const void *b)
{
    return strcmp((*(rap_entry *const *)a)->id, (*(rap_entry *const *)b)->id);
}

/* Returns pointers to the entries in the order of their ids, for free(). */
static rap_entry **sort_by_id(const rap_entry *entries, size_t count, rap_error *error)
{
    rap_entry **sorted = (rap_entry **)rap_alloc(count, sizeof *sorted, error);
    if (!sorted)
        return NULL;
    for (size_t i = 0; i < count; i++)
        sorted[i] = (rap_entry *)&entries[i];
    qsort((void *)sorted, count, sizeof *sorted, by_id);
    return sorted;
}

bool rap_entries_repeat(const rap_entry *entries, size_t count, bool *repeat, rap_error *error)
{
    rap_entry **sorted = sort_by_id(entries, count, error);
    if (!sorted)
        return false;
    *repeat = false;
    for (size_t i = 1; i < count; i++)
        *repeat = *repeat || strcmp(sorted[i - 1]->id, sorted[i]->id) == 0;
    free((void *)sorted);
    return true;
}

/* An id has no slash, so that it can be a file's name in an export. */
static bool spell_out(rap_pool *pool, rap_entry *entry, size_t length, char slash, rap_error *error)
{
    char *id = rap_pool_printf(pool, error, "%.*s", (int)length, entry->name);
    for (char *c = id; c && (c = strchr(c, '/'));)
        *c = slash;
    entry->id = id;
    return id != NULL;
}

/* Tells "a.png" from "a.jpg", and "a-b/c" from "a/b-c". */
static bool separate_equals(rap_pool *pool, rap_entry *entries, size_t count, rap_error *error)
{
    rap_entry **sorted = sort_by_id(entries, count, error);
    bool ok = sorted != NULL, equals_last = false;
    for (size_t i = 0; ok && i < count; i++) {
        const bool equals_next = i + 1 < count && strcmp(sorted[i]->id, sorted[i + 1]->id) == 0;
        if (equals_last || equals_next)
            ok = spell_out(pool, sorted[i], strlen(sorted[i]->name), '+', error);
        equals_last = equals_next;
    }
    free((void *)sorted);
    return ok;
}

bool rap_entries_identify(rap_pool *pool, rap_entry *entries, size_t count, bool qualify,
                          rap_error *error)
{
    for (rap_entry *e = entries; !qualify && e < entries + count; e++) {
        const char *file = basename(e->name);
        e->id = rap_pool_printf(pool, error, "%.*s", (int)rap_stem_length(file), file);
        if (!e->id)
            return false;
    }
    if (!qualify && !rap_entries_repeat(entries, count, &qualify, error))
        return false;
    if (!qualify)
        return true;
    for (rap_entry *e = entries; e < entries + count; e++)
        if (!spell_out(pool, e, rap_stem_length(e->name), '-', error))
            return false;
    return separate_equals(pool, entries, count, error);
}

/* `key` has room for two bytes more than the path. Returns the number of parts. */
static size_t write_key(const char *path, char *key)
{
    size_t parts = 0;
    for (const char *end = path + rap_stem_length(path); end > path;) {
        const char *start = end;
        while (start > path && !strchr(SLASHES, start[-1]))
            start--;
        if (end > start && (parts == 0 || strncmp(start, ".", end - start) != 0)) {
            key = mempcpy(key, start, end - start);
            *key++ = PART_END;
            parts++;
        }
        end = start - (start > path);
    }
    *key = '\0';
    return parts;
}

static int by_text(const void *a, const void *b)
{
    return strcmp(((const struct rap_path_key *)a)->text, ((const struct rap_path_key *)b)->text);
}

bool rap_path_index_build(rap_pool *pool, rap_entry *entries, size_t count, rap_path_index *index,
                          rap_error *error)
{
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += strlen(entries[i].path) + 2;
    char *text = rap_pool_alloc(pool, bytes, 1, error);
    index->keys = rap_pool_alloc(pool, count, sizeof *index->keys, error);
    index->count = count;
    if (!text || !index->keys)
        return false;
    for (size_t i = 0; i < count; i++) {
        const size_t depth = write_key(entries[i].name, text);
        write_key(entries[i].path, text);
        index->keys[i] = (struct rap_path_key){.text = text, .depth = depth, .entry = &entries[i]};
        text += strlen(text) + 1;
    }
    qsort(index->keys, count, sizeof *index->keys, by_text);
    return true;
}

/* The first key that starts with the `length` bytes of `start` or sorts after them; with `past`,
 * the first that sorts after them. */
static size_t bound(const rap_path_index *index, const char *start, size_t length, bool past)
{
    size_t low = 0, high = index->count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (strncmp(index->keys[middle].text, start, length) < (int)past)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Of keys that agree with the path in `parts` parts, the best has no other part in its name. So
 * "a.png" is the file at the top, even if a subfolder has one too. */
static rap_path_match choose(const struct rap_path_key *keys, size_t count, size_t parts,
                             const char *path)
{
    const char *extension = path + rap_stem_length(path);
    rap_path_match match = {0};
    int best = -1;
    for (const struct rap_path_key *k = keys; k < keys + count; k++) {
        const bool whole = k->depth <= parts;
        const int merit = 2 * whole + rap_has_extension(k->entry->name, extension);
        if (merit == best)
            match.rival = k->entry;
        if (merit > best)
            match = (rap_path_match){.entry = k->entry, .elsewhere = !whole};
        best = merit > best ? merit : best;
    }
    return match;
}

rap_path_match rap_path_index_find(const rap_path_index *index, const char *path)
{
    rap_path key;
    if (strlen(path) + 2 > sizeof key.text)
        return (rap_path_match){0};
    const size_t depth = write_key(path, key.text);
    size_t length = strlen(key.text);
    for (size_t parts = depth; parts > 0; parts--) {
        const size_t first = bound(index, key.text, length, false);
        const size_t count = bound(index, key.text, length, true) - first;
        if (count) {
            rap_path_match match = choose(index->keys + first, count, parts, path);
            match.elsewhere = match.elsewhere && parts == 1 && depth > 1;
            return match;
        }
        const char *previous = memrchr(key.text, PART_END, length - 1);
        length = previous ? (size_t)(previous - key.text) + 1 : 0;
    }
    return (rap_path_match){0};
}
