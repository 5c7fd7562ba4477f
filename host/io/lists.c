#include "host/io/lists.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host/io/csv.h"
#include "host/io/imagenet.h"
#include "weights/json.h"

#define GAPS " \t,;|\"" /* what a spreadsheet may have put in place of a space */

static void trim_end(char *text)
{
    for (size_t end = strlen(text); end && strchr(GAPS, text[end - 1]);)
        text[--end] = '\0';
}

enum { BOX_NUMBERS = 4, MOST_FIELDS = 1 + BOX_NUMBERS };

static bool is_class(const char *word)
{
    return rap_class_number(word) >= 0 || rap_is_wordnet_id(word);
}

/* Takes a whole number or a WordNet id off the end of the line; NULL if there is none. */
static const char *take_field(char *line)
{
    char *start = line + strlen(line);
    while (start > line && !strchr(GAPS, start[-1]))
        start--;
    if (start == line || !is_class(start))
        return NULL;
    start[-1] = '\0';
    trim_end(line);
    return start;
}

static void set_class(const char *field, int32_t *number, const char **name)
{
    *number = rap_class_number(field);
    *name = *number < 0 ? field : NULL;
}

static bool label_by_parent(rap_pool *pool, rap_entry *entry, rap_error *error)
{
    char *parent = rap_pool_printf(pool, error, "%s", entry->name);
    if (!parent)
        return false;
    for (char *c = parent; (c = strchr(c, '\\'));)
        *c = '/';
    char *slash = strrchr(parent, '/');
    *(slash ? slash : parent) = '\0';
    entry->label_name = basename(parent);
    return is_class(entry->label_name) ||
           rap_fail(error, RAP_INPUT, "line %d has no label, and no class's folder in its path",
                    entry->line);
}

/* Leaves `entry->id` NULL if the line is not a row. Tiny-ImageNet's rows end with a box. */
static bool read_line(rap_pool *pool, char *line, rap_entry *entry, rap_error *error)
{
    const char *fields[MOST_FIELDS]; /* from the last to the first */
    size_t count = 0;
    while (count < MOST_FIELDS && (fields[count] = take_field(line)))
        count++;
    const bool boxed = count == MOST_FIELDS && rap_is_wordnet_id(fields[BOX_NUMBERS]);
    if (!rap_is_image_name(line) || (count > 2 && !boxed))
        return true;
    entry->name = line;
    entry->id = rap_image_id(pool, line, error);
    if (count)
        set_class(fields[count - 1], &entry->label, &entry->label_name);
    if (count == 2)
        set_class(fields[0], &entry->target, &entry->target_name);
    return entry->id && (count || label_by_parent(pool, entry, error));
}

/* Whether any word of the line is an image's name. */
static bool mentions_image(const char *line)
{
    for (const char *dot = line; (dot = strchr(dot, '.')); dot++) {
        char extension[8];
        snprintf(extension, sizeof extension, "%.*s", (int)strcspn(dot, GAPS), dot);
        if (rap_is_image_name(extension))
            return true;
    }
    return false;
}

/* Row k is the validation image k, from 1. */
static bool read_devkit_line(rap_pool *pool, const char *line, size_t index, rap_entry *entry,
                             rap_error *error)
{
    entry->label = rap_imagenet_of_devkit(rap_class_number(line));
    if (entry->label < 0)
        return true;
    entry->name = entry->id = rap_pool_printf(pool, error, "ILSVRC2012_val_%08zu", index + 1);
    return entry->id != NULL;
}

bool rap_list_parse(rap_pool *pool, char *text, const char *name, rap_labels *labels,
                    rap_error *error)
{
    const bool devkit = strcasecmp(name, RAP_DEVKIT_FILE) == 0;
    for (int number = 1; *text && (labels->count || number <= RAP_MOST_TITLE_LINES); number++) {
        char *line = text, *end = text + strcspn(text, "\r\n");
        text = end + (end[0] == '\r' && end[1] == '\n' ? 2 : *end != '\0');
        *end = '\0';
        line += strspn(line, GAPS);
        trim_end(line);
        if (!*line)
            continue;
        /* Skipping a bad first row would shift every image's label. */
        const bool may_be_title =
            !labels->count && (devkit ? rap_class_number(line) < 0 : !mentions_image(line));
        rap_entry entry = {.label = -1, .target = -1, .line = number};
        if (!(devkit ? read_devkit_line(pool, line, labels->count, &entry, error)
                     : read_line(pool, line, &entry, error)))
            return false;
        if (entry.id)
            labels->entries[labels->count++] = entry;
        else if (!may_be_title)
            return rap_fail(error, RAP_INPUT, "line %d is not %s", number,
                            devkit ? "a class from 1 to 1000" : "IMAGE LABEL [TARGET]");
    }
    return labels->count ||
           rap_fail(error, RAP_INPUT,
                    "no line names an image; labels alone cannot be joined with images, except "
                    "in ImageNet's " RAP_DEVKIT_FILE);
}

static bool read_sample(rap_pool *pool, json_t *sample, rap_entry *entry, rap_error *error)
{
    const char *path = NULL;
    json_t *class = NULL;
    json_unpack(sample, "[so!]", &path, &class);
    const json_int_t label = json_is_integer(class) ? json_integer_value(class) : -1;
    const bool named = json_is_string(class) && rap_is_wordnet_id(json_string_value(class));
    if (json_array_size(sample) != 2 || !path || (!named && (label < 0 || label > INT32_MAX)))
        return rap_fail(error, RAP_INPUT, "sample %d is not a path and a class", entry->line);
    entry->label = (int32_t)label;
    entry->label_name = named ? rap_pool_printf(pool, error, "%s", json_string_value(class)) : NULL;
    entry->name = rap_pool_printf(pool, error, "%s", path);
    entry->id = rap_image_id(pool, path, error);
    return entry->name && entry->id && (!named || entry->label_name);
}

bool rap_samples_parse(rap_pool *pool, const char *text, rap_labels *labels, rap_error *error)
{
    json_t *root = rap_json_parse(text, strlen(text), 0, error),
           *samples = json_object_get(root, "samples");
    const size_t count = json_array_size(samples);
    bool ok = root && (count || rap_fail(error, RAP_INPUT, "it has no list of \"samples\"")) &&
              (labels->entries = rap_pool_alloc(pool, count, sizeof *labels->entries, error));
    for (; ok && labels->count < count; labels->count++) {
        rap_entry *entry = &labels->entries[labels->count];
        *entry = (rap_entry){.target = -1, .line = (int)labels->count + 1};
        ok = read_sample(pool, json_array_get(samples, labels->count), entry, error);
    }
    json_decref(root);
    return ok;
}
