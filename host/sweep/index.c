#include "host/sweep/index.h"

#include <stdlib.h>
#include <string.h>

#include "host/base/files.h"
#include "host/io/result.h"

/* Leaves `*index` NULL if the file is missing or is not JSON. */
static bool read_index(const char *path, json_t **index, rap_error *error)
{
    rap_error cause = {0};
    *index = rap_json_read(path, RAP_LARGEST_INDEX, &cause);
    if (cause.status != RAP_SYSTEM)
        return true;
    *error = cause;
    return false;
}

static bool write_index(const char *path, json_t *index, rap_error *error)
{
    char *text = rap_json_text(index, JSON_INDENT(1), error);
    const bool ok = text && rap_file_replace(path, text, strlen(text), error);
    free(text);
    return ok;
}

static bool count_shared_cells(json_t *earlier, json_t *index, size_t *shared, rap_error *error)
{
    json_t *files = json_object(), *cell = NULL;
    size_t i = 0;
    json_array_foreach (json_object_get(index, "cells"), i, cell)
        json_object_set(files, json_string_value(json_object_get(cell, "file")), json_true());
    *shared = 0;
    json_array_foreach (json_object_get(earlier, "cells"), i, cell)
        *shared += json_object_get(files, json_string_value(json_object_get(cell, "file"))) != NULL;
    json_decref(files);
    return rap_json_whole(error);
}

/* Shards that start together all find the same earlier index, and keep it under the same number. */
static bool keep(const char *folder, json_t *earlier, const rap_monitor *monitor, rap_error *error)
{
    for (int number = 1;; number++) {
        rap_path path;
        json_t *kept = NULL;
        if (!rap_path_format(&path, error, "%s/sweep-%d.json", folder, number))
            return false;
        const bool taken = rap_exists(path.text);
        if (taken && !read_index(path.text, &kept, error))
            return false;
        const bool same = json_equal(kept, earlier);
        json_decref(kept);
        if (taken && !same)
            continue;
        rap_notice(monitor, "the folder had other cells, which 'rap report %s' still covers",
                   path.text);
        return same || write_index(path.text, earlier, error);
    }
}

static bool make_way(const char *folder, const char *path, json_t *earlier, json_t *index,
                     const rap_monitor *monitor, rap_error *error)
{
    const json_int_t version = json_integer_value(json_object_get(earlier, "format_version"));
    json_t *cells = json_object_get(earlier, "cells"), *file = json_object_get(earlier, "file");
    if (!json_is_array(cells) || version < 1 || version > RAP_FORMAT_VERSION)
        return rap_fail(error, RAP_INPUT,
                        "%s is not a sweep's index that this rap reads; it is kept", path);
    size_t shared = 0;
    if (!count_shared_cells(earlier, index, &shared, error))
        return false;
    if (!shared && json_is_string(file) && !json_equal(file, json_object_get(index, "file")))
        return rap_fail(error, RAP_INPUT,
                        "%s holds the sweep of %s; it is kept, so choose another -o", folder,
                        json_string_value(file));
    const bool contained =
        shared == json_array_size(cells) &&
        json_equal(json_object_get(earlier, "title"), json_object_get(index, "title"));
    return contained || keep(folder, earlier, monitor, error);
}

bool rap_index_publish(const char *folder, json_t *index, const rap_monitor *monitor,
                       rap_error *error)
{
    rap_path path;
    json_t *earlier = NULL;
    if (!rap_path_format(&path, error, "%s/" RAP_SWEEP_INDEX, folder))
        return false;
    if (!rap_exists(path.text))
        return write_index(path.text, index, error);
    const bool ok = read_index(path.text, &earlier, error) &&
                    (json_equal(earlier, index) ||
                     (make_way(folder, path.text, earlier, index, monitor, error) &&
                      write_index(path.text, index, error)));
    json_decref(earlier);
    return ok;
}
