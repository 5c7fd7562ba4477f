#include "host/sweep/fetch.h"

#include <stdlib.h>
#include <unistd.h>

#include "host/io/labels.h"
#include "host/sweep/grid.h"
#include "host/sweep/victims.h"
#include "weights/http.h"

#define NIPS_SOURCE "https://raw.githubusercontent.com/ZhengyuZhao/Targeted-Transfer/main/dataset"

bool rap_fetch_models(const char *names, const rap_monitor *monitor, rap_error *error)
{
    rap_victim_cache cache = {0};
    rap_victim_list list;
    const bool ok = rap_victims_open(&cache, names, &list, monitor, error);
    rap_victims_close(&cache);
    return ok;
}

bool rap_fetch_sweep(const char *path, const rap_monitor *monitor, rap_error *error)
{
    rap_grid grid;
    json_t *seen = json_object();
    bool ok = rap_grid_read(&grid, path, NULL, error);
    for (size_t i = 0; ok && i < 2 * grid.count; i++) {
        rap_config config; /* a protocol may mean other weights by a name */
        ok = rap_config_resolve(grid.points[i / 2].settings, &config, error);
        const char *names = !ok ? NULL : (i % 2 ? config.victims : config.surrogate);
        ok = ok &&
             (!names || json_object_get(seen, names) || rap_fetch_models(names, monitor, error));
        json_object_set(seen, names, json_true());
    }
    json_decref(seen);
    rap_grid_close(&grid);
    return ok;
}

/* A proxy's page of HTML must not take a file's place. */
static bool check_file(const char *path, bool image, rap_error *error)
{
    rap_pool pool = {0};
    rap_labels labels;
    rap_image decoded = {0};
    const bool ok = image ? rap_image_read(path, 0, &decoded, error)
                          : rap_labels_read(&pool, path, &labels, error);
    free(decoded.pixels);
    rap_pool_free(&pool);
    return ok;
}

static bool fetch_file(const char *folder, const char *name, bool image, rap_error *error)
{
    const char *source = rap_environment("RAP_NIPS2017_URL");
    rap_remote_file remote = {.size = -1};
    rap_path path, temporary;
    if (!rap_path_format(&path, error, "%s/%s", folder, name))
        return false;
    if (rap_exists(path.text))
        return check_file(path.text, image, error);
    snprintf(remote.location, sizeof remote.location, "%s/%s", source ? source : NIPS_SOURCE, name);
    if (!rap_make_parents(path.text, error) || !rap_path_temporary(&temporary, path.text, error))
        return false;
    FILE *file = fopen(temporary.text, "ab");
    if (!file)
        return rap_fail_errno(error, path.text);
    bool ok = rap_http_download(&remote, NULL, file, name, NULL, error);
    fclose(file);
    ok = (ok && check_file(temporary.text, image, error)) ||
         rap_fail_in(error, "%s", remote.location);
    ok = ok && rap_file_commit(temporary.text, path.text, error);
    unlink(temporary.text);
    return ok;
}

bool rap_fetch_nips(const char *folder, const rap_monitor *monitor, rap_error *error)
{
    rap_pool pool = {0};
    rap_labels labels = {0};
    rap_path path;
    bool ok = fetch_file(folder, "images.csv", false, error) &&
              rap_path_format(&path, error, "%s/images.csv", folder) &&
              rap_labels_read(&pool, path.text, &labels, error);
    for (size_t i = 0; ok && i < labels.count; i++)
        ok =
            rap_path_format(&path, error, "images/%s.png", labels.entries[i].id) &&
            fetch_file(folder, path.text, true, error) &&
            rap_progress(monitor, "fetching", "images", (double)i + 1, (double)labels.count, error);
    rap_pool_free(&pool);
    return ok;
}
