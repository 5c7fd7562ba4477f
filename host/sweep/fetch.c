#include "host/sweep/fetch.h"

#include "host/sweep/grid.h"
#include "host/sweep/victims.h"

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
