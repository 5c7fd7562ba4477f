#include "host/sweep/grid.h"

#include "host/base/files.h"
#include "host/io/yaml.h"
#include "weights/json.h"

enum { LARGEST_FILE = 1 << 20, LONGEST_VALUE = 16384 };

typedef struct {
    rap_grid *grid;
    const rap_settings *overrides;
    json_t *unused, *used; /* the keys that some point has left out, and that some point has used */
    rap_error *error;
} expansion;

static bool made(const expansion *x, int status)
{
    return status == 0 || rap_json_made(NULL, x->error);
}

static const char *as_flag(const char *text)
{
    if (strcasecmp(text, "yes") == 0 || strcasecmp(text, "on") == 0)
        return "true";
    return strcasecmp(text, "no") == 0 || strcasecmp(text, "off") == 0 ? "false" : text;
}

/* The value as the command would take it: a list is joined by commas. */
static json_t *as_text(const expansion *x, const char *key, json_t *value)
{
    const rap_option *option = rap_option_find(rap_options, key);
    if (option && !(option->uses & RAP_FOR_ATTACK)) {
        rap_error_set(x->error, RAP_INPUT, "a sweep does not take %s", key);
        return NULL;
    }
    if (json_is_string(value) && json_string_length(value) < LONGEST_VALUE)
        return option && option->kind == RAP_FLAG ? json_string(as_flag(json_string_value(value)))
                                                  : json_incref(value);
    char text[LONGEST_VALUE] = "";
    size_t used = 0, i = 0;
    bool ok = json_is_array(value) && option && option->uses & RAP_LISTED;
    for (; ok && i < json_array_size(value); i++) {
        const char *item = json_string_value(json_array_get(value, i));
        ok = item && (used += snprintf(text + used, sizeof text - used, "%s%s", i ? "," : "",
                                       item)) < sizeof text;
    }
    if (!ok)
        rap_error_set(x->error, RAP_INPUT,
                      json_is_object(value)
                          ? "%s must be a value; write a method's setting as rap.eps"
                          : "%s takes one short value here; several go under grid",
                      key);
    return ok ? json_string(text) : NULL;
}

static bool put(const expansion *x, json_t *values, const char *key, json_t *value)
{
    json_t *text = as_text(x, key, value);
    return text && made(x, json_object_set_new(values, key, text));
}

/* A method's setting is left out where the method is another one, and the target where the point is
 * untargeted, so that one grid can hold both. */
static bool applies(const rap_config *config, json_t *values, const char *key)
{
    const char *targeted = json_string_value(json_object_get(values, "targeted"));
    if (strcmp(key, "target") == 0)
        return !targeted || strcasecmp(targeted, "false") != 0;
    return rap_config_uses(config, key);
}

static bool apply(const expansion *x, json_t *values, json_t *axes, rap_point *point)
{
    const char *key = NULL;
    json_t *value = NULL;
    rap_config config;
    const char *method = json_string_value(json_object_get(values, "method"));
    const char *protocol = json_string_value(json_object_get(values, "protocol"));
    if ((method && !rap_settings_set(point->settings, "method", method, x->error)) ||
        (protocol && !rap_settings_set(point->settings, "protocol", protocol, x->error)) ||
        !rap_config_resolve(point->settings, &config, x->error))
        return false;
    rap_settings *spare = rap_settings_new(x->error); /* checks those that are left out */
    bool ok = spare != NULL;
    json_object_foreach (values, key, value) {
        const bool used = applies(&config, values, key);
        ok = ok &&
             rap_settings_set(used ? point->settings : spare, key, json_string_value(value),
                              x->error) &&
             made(x, json_object_set(used ? x->used : x->unused, key, json_true())) &&
             (!used || !json_object_get(axes, key) ||
              made(x, json_object_set(point->labels, key, value)));
    }
    rap_settings_free(spare);
    return ok && rap_config_resolve(point->settings, &config, x->error) &&
           (config.surrogate || rap_fail(x->error, RAP_INPUT, "it names no surrogate"));
}

/* The last axis changes fastest. An axis that is not a list has one value. */
static bool add_point(const expansion *x, json_t *common, json_t *axes, size_t index, size_t count)
{
    rap_point *point = &x->grid->points[x->grid->count++];
    json_t *values = json_copy(common), *list = NULL;
    const char *key = NULL;
    bool ok = made(x, !values) && made(x, !(point->labels = json_object())) &&
              (point->settings = rap_settings_new(x->error));
    json_object_foreach (axes, key, list) {
        const size_t length = rap_max(json_array_size(list), 1);
        count /= length;
        ok = ok && put(x, values, key,
                       json_is_array(list) ? json_array_get(list, index / count % length) : list);
    }
    ok = ok && apply(x, values, axes, point);
    json_decref(values);
    return ok;
}

/* Drops the axes that are overridden, and counts the grid's points. */
static bool check_axes(const expansion *x, json_t *axes, size_t *count)
{
    static const char *const fixed[] = {"victims", "device", "batch", "label-check"};
    const char *key = NULL;
    json_t *list = NULL;
    void *next = NULL;
    if (!json_is_object(axes))
        return rap_fail(x->error, RAP_INPUT, "grid must map settings to lists of values");
    *count = 1;
    json_object_foreach_safe(axes, next, key, list)
    {
        if (rap_settings_get(x->overrides, key)) {
            json_object_del(axes, key);
            continue;
        }
        for (size_t i = 0; i < RAP_COUNT(fixed); i++)
            if (strcmp(key, fixed[i]) == 0)
                return rap_fail(x->error, RAP_INPUT,
                                "%s is the same for all cells; set it above grid", key);
        if (json_is_array(list) && !json_array_size(list))
            return rap_fail(x->error, RAP_INPUT, "the axis %s has no values", key);
        *count = rap_min(*count * rap_max(json_array_size(list), 1), RAP_MOST_CELLS + 1);
        if (!made(x, json_object_set(x->grid->axes, key, json_true())))
            return false;
    }
    return true;
}

/* `grids` is a list, whose points are all taken. */
static bool add_points(const expansion *x, json_t *common, json_t *grids)
{
    rap_grid *grid = x->grid;
    size_t total = 0, count = 0;
    for (size_t g = 0; g < json_array_size(grids); g++) {
        if (!check_axes(x, json_array_get(grids, g), &count))
            return false;
        if ((total += count) > RAP_MOST_CELLS)
            return rap_fail(x->error, RAP_INPUT, "it has more than %d cells", RAP_MOST_CELLS);
    }
    bool ok = (total || rap_fail(x->error, RAP_INPUT, "its grid is empty")) &&
              (grid->points = rap_pool_alloc(&grid->pool, total, sizeof *grid->points, x->error));
    for (size_t g = 0; ok && g < json_array_size(grids); g++) {
        ok = check_axes(x, json_array_get(grids, g), &count);
        for (size_t i = 0; ok && i < count; i++)
            ok = add_point(x, common, json_array_get(grids, g), i, count);
    }
    const char *key = NULL;
    json_t *value = NULL;
    /* Whoever picks one method out of a file need not take the others' settings out of it. */
    const bool picked = rap_settings_get(x->overrides, "method");
    if (ok && json_object_get(x->unused, "target") && !json_object_get(x->used, "target") &&
        !rap_settings_get(x->overrides, "targeted"))
        return rap_fail(x->error, RAP_INPUT, "target is set, but targeted is false in every cell");
    if (!rap_settings_get(x->overrides, "target"))
        json_object_del(x->unused, "target");
    json_object_foreach (x->unused, key, value)
        ok = ok &&
             (json_object_get(x->used, key) || (picked && !rap_settings_get(x->overrides, key)) ||
              rap_fail(x->error, RAP_INPUT, "%s is set, but no cell's method uses it", key));
    return ok;
}

static bool read_common(const expansion *x, json_t *common)
{
    rap_grid *grid = x->grid;
    const struct {
        const char *key, **text;
    } own[] = {{"title", &grid->title},
               {"data", &grid->data},
               {"reference", &grid->reference},
               {"table", &grid->table}};
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (grid->file, key, value) {
        size_t i = 0;
        while (i < RAP_COUNT(own) && strcmp(key, own[i].key) != 0)
            i++;
        if (i < RAP_COUNT(own) && (!(*own[i].text = json_string_value(value)) || !**own[i].text))
            return rap_fail(x->error, RAP_INPUT, "%s must be a text", key);
        if (i == RAP_COUNT(own) && strcmp(key, "grid") != 0 && !put(x, common, key, value))
            return false;
    }
    for (key = x->overrides ? rap_settings_next(x->overrides, NULL) : NULL; key;
         key = rap_settings_next(x->overrides, key))
        if (!made(x, json_object_set_new(common, key,
                                         json_string(rap_settings_get(x->overrides, key)))))
            return false;
    return !grid->table || grid->reference ||
           rap_fail(x->error, RAP_INPUT, "table goes with reference");
}

bool rap_grid_parse(rap_grid *grid, const char *text, size_t size, const rap_settings *overrides,
                    rap_error *error)
{
    *grid = (rap_grid){.file = rap_yaml_parse(text, size, error), .axes = json_object()};
    if (!grid->file)
        return false;
    if (!json_is_object(grid->file))
        return rap_fail(error, RAP_INPUT, "it must be lines of SETTING: VALUE");
    const expansion x = {grid, overrides, json_object(), json_object(), error};
    json_t *common = json_object(), *listed = json_object_get(grid->file, "grid");
    json_t *grids = json_is_array(listed) ? json_incref(listed)
                                          : (listed ? json_pack("[O]", listed) : json_pack("[{}]"));
    const bool ok = read_common(&x, common) && add_points(&x, common, grids);
    json_decref(grids);
    json_decref(common);
    json_decref(x.unused);
    json_decref(x.used);
    return ok;
}

bool rap_grid_read(rap_grid *grid, const char *path, const rap_settings *overrides,
                   rap_error *error)
{
    rap_pool pool = {0};
    size_t size = 0;
    *grid = (rap_grid){0};
    const char *text = rap_file_read(&pool, path, LARGEST_FILE, &size, error);
    const bool ok = text && (rap_grid_parse(grid, text, size, overrides, error) ||
                             rap_fail_in(error, "%s", path));
    rap_pool_free(&pool);
    return ok;
}

void rap_grid_close(rap_grid *grid)
{
    for (size_t i = 0; i < grid->count; i++) {
        rap_settings_free(grid->points[i].settings);
        json_decref(grid->points[i].labels);
    }
    json_decref(grid->axes);
    json_decref(grid->file);
    rap_pool_free(&grid->pool);
}
