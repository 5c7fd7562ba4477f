#include "host/io/lists.h"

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

/* Takes a whole number off the end of the line; -1 if there is none. */
static int32_t take_number(char *line)
{
    char *start = line + strlen(line);
    while (start > line && !strchr(GAPS, start[-1]))
        start--;
    const int32_t number = rap_class_number(start);
    if (number >= 0) {
        *start = '\0';
        trim_end(line);
    }
    return number;
}

/* Overwrites the path. */
static int32_t class_of_parent(char *path)
{
    char *slash = strrchr(path, '/');
    if (!slash)
        return -1;
    *slash = '\0';
    return rap_class_of_folder(basename(path));
}

/* Leaves `entry->id` NULL if the line is not a row. */
static bool read_line(rap_pool *pool, char *line, rap_entry *entry, rap_error *error)
{
    const int32_t last = take_number(line), other = last < 0 ? -1 : take_number(line);
    if (!rap_is_image_name(line))
        return true;
    if (!(entry->id = rap_image_id(pool, line, error)))
        return false;
    entry->label = other >= 0 ? other : (last >= 0 ? last : class_of_parent(line));
    entry->target = other >= 0 ? last : -1;
    return entry->label >= 0 ||
           rap_fail(error, RAP_INPUT, "line %d has no label, and no class's folder in its path",
                    entry->line);
}

/* Row k is the validation image k, from 1. */
static bool read_devkit_line(rap_pool *pool, const char *line, size_t index, rap_entry *entry,
                             rap_error *error)
{
    entry->label = rap_imagenet_of_devkit(rap_class_number(line));
    return entry->label < 0 ||
           (entry->id = rap_pool_printf(pool, error, "ILSVRC2012_val_%08zu", index + 1));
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
            !labels->count && (devkit ? rap_class_number(line) < 0
                                      : !strcasestr(line, ".png") && !strcasestr(line, ".jp"));
        rap_entry entry = {.target = -1, .line = number};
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

bool rap_samples_parse(rap_pool *pool, const char *text, rap_labels *labels, rap_error *error)
{
    json_t *root = rap_json_parse(text, strlen(text), 0, error),
           *samples = json_object_get(root, "samples");
    const size_t count = json_array_size(samples);
    bool ok = root && (count || rap_fail(error, RAP_INPUT, "it has no list of \"samples\"")) &&
              (labels->entries = rap_pool_alloc(pool, count, sizeof *labels->entries, error));
    for (; ok && labels->count < count; labels->count++) {
        rap_entry *entry = &labels->entries[labels->count];
        const char *path = NULL;
        json_int_t label = -1;
        json_unpack(json_array_get(samples, labels->count), "[sI!]", &path, &label);
        *entry = (rap_entry){.label = (int32_t)label, .target = -1, .line = (int)labels->count + 1};
        ok = ((path && label >= 0 && label <= INT32_MAX) ||
              rap_fail(error, RAP_INPUT, "sample %d is not a path and a class", entry->line)) &&
             (entry->id = rap_image_id(pool, path, error));
    }
    json_decref(root);
    return ok;
}
