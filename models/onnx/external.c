#include "models/onnx/external.h"

#include <stdlib.h>
#include <string.h>

static bool resolve(const char *path, rap_path *real, rap_error *error)
{
    return realpath(path, real->text) || rap_fail_errno(error, path);
}

/* Whether `path` is below the first `length` characters of `folder`, followed by `below`. */
static bool lies_in(const char *path, const char *folder, size_t length, const char *below)
{
    return strncmp(path, folder, length) == 0 && strncmp(path + length, below, strlen(below)) == 0;
}

/* In the hub's cache, CACHE/models--NAME/snapshots/ holds links to CACHE/models--NAME/blobs/, whose
 * entries may be links to CACHE/blobs/. */
static bool is_blob(const char *path, const char *folder)
{
    for (const char *at = folder; (at = strstr(at, "/models--")); at++) {
        const char *end = strchr(at + 1, '/');
        if (end && lies_in(end, "", 0, "/snapshots/"))
            return lies_in(path, folder, end - folder, "/blobs/") ||
                   lies_in(path, folder, at - folder, "/blobs/");
    }
    return false;
}

/* The folder of the file that `model` leads to, if the data is there. Otherwise that of the link.
 */
static bool find_folder(const char *model, const char *location, rap_path *folder, rap_error *error)
{
    rap_path path;
    if (!resolve(model, folder, error))
        return false;
    *strrchr(folder->text, '/') = '\0';
    if (!rap_path_format(&path, error, "%s/%s", folder->text, location))
        return false;
    if (rap_exists(path.text))
        return true;
    const char *slash = strrchr(model, '/');
    return rap_path_format(&path, error, "%.*s.", slash ? (int)(slash + 1 - model) : 0, model) &&
           resolve(path.text, folder, error);
}

bool onnx_find_external(const char *model, const char *location, rap_path *real, rap_error *error)
{
    rap_path folder, given;
    if (model) {
        if (!find_folder(model, location, &folder, error) ||
            !rap_path_format(&given, error, "%s/%s", folder.text, location) ||
            !resolve(given.text, real, error))
            return false;
        if (lies_in(real->text, folder.text, strlen(folder.text), "/") ||
            is_blob(real->text, folder.text))
            return true;
    }
    return rap_fail(error, RAP_INPUT, "its external data '%s' is outside the model's folder",
                    location);
}
