#include "host/sweep/victims.h"

#include <stdlib.h>

#include "host/base/files.h"
#include "host/base/host_device.h"
#include "host/base/text.h"
#include "host/sweep/record.h"

/* A defence counts by its resolved settings, so that `jpeg` is `jpeg:75`, and its purifier by that
 * model's own identity. */
static json_t *describe_defence(const rap_defence_use *use)
{
    json_t *facts = json_pack("[ss]", use->defence->name, use->model ? use->model->identity : "");
    for (const rap_option *option = use->defence->options; facts && option->name; option++)
        if (option->kind != RAP_TEXT &&
            json_array_append_new(facts, rap_option_json(option, &use->config)) != 0) {
            json_decref(facts);
            facts = NULL;
        }
    return facts;
}

/* Without defences it is the model's. */
static bool identify(const rap_victim *victim, rap_digest *identity, rap_error *error)
{
    memcpy(identity->hex, victim->model->identity, sizeof identity->hex);
    bool ok = true;
    for (size_t i = 0; ok && i < victim->defence_count; i++) {
        json_t *facts = json_pack("[so]", identity->hex, describe_defence(&victim->defences[i]));
        ok = rap_digest_json(facts, identity, error);
        json_decref(facts);
    }
    return ok;
}

/* Lists the hashes of all its weight files, and adds up the memory that they take. */
static const char *list_weight_files(const rap_victim *victim, rap_pool *pool, size_t *bytes,
                                     rap_error *error)
{
    const char *list = rap_pool_printf(pool, error, "%s", victim->model->sha256);
    *bytes = victim->model->weights.pool.bytes;
    for (size_t i = 0; list && i < victim->defence_count; i++) {
        const rap_model *purifier = victim->defences[i].model;
        if (!purifier)
            continue;
        list = rap_pool_printf(pool, error, "%s+%s", list, purifier->sha256);
        *bytes += purifier->weights.pool.bytes;
    }
    return list;
}

static bool open_victim(rap_victim_cache *cache, rap_cached_victim *c, const rap_monitor *monitor,
                        rap_error *error)
{
    const rap_victim *victim = &c->victim;
    if (!rap_victim_open(&c->victim, c->asked, monitor, error) ||
        !identify(victim, &c->identity, error))
        return false;
    if (!rap_is_utf8(victim->name))
        return rap_fail(error, RAP_INPUT,
                        "the name %s is not UTF-8; give the victim another, as in mine=FILE",
                        victim->name);
    size_t bytes = 0;
    c->name = rap_pool_printf(&cache->pool, error, "%s", victim->name);
    c->sha256 = list_weight_files(victim, &cache->pool, &bytes, error);
    c->classes = victim->model->classes;
    c->defended = victim->defence_count > 0;
    memcpy(c->model_identity.hex, victim->model->identity, sizeof c->model_identity.hex);
    c->resident = cache->bytes + bytes <= rap_host_memory() / 2;
    cache->bytes += c->resident ? bytes : 0;
    rap_victim_rest(c);
    return c->name && c->sha256;
}

static rap_cached_victim *find_or_open(rap_victim_cache *cache, const char *name,
                                       const rap_monitor *monitor, rap_error *error)
{
    for (rap_cached_victim *c = cache->first; c; c = c->next)
        if (strcmp(c->asked, name) == 0)
            return c;
    rap_cached_victim *c = rap_pool_alloc(&cache->pool, 1, sizeof *c, error);
    if (!c)
        return NULL;
    c->asked = name;
    c->next = cache->first;
    cache->first = c;
    return open_victim(cache, c, monitor, error) ? c : NULL;
}

bool rap_victims_open(rap_victim_cache *cache, const char *names, rap_victim_list *list,
                      const rap_monitor *monitor, rap_error *error)
{
    const char *split[RAP_MOST_MODELS];
    size_t count = 0;
    *list = (rap_victim_list){0};
    if (!names)
        return true;
    if (!rap_model_names(&cache->pool, names, split, &count, error))
        return false;
    list->items = (rap_cached_victim **)rap_pool_alloc(&cache->pool, count, sizeof(void *), error);
    if (!list->items)
        return false;
    for (; list->count < count; list->count++) {
        rap_cached_victim *c = find_or_open(cache, split[list->count], monitor, error);
        if (!c)
            return false;
        for (size_t i = 0; i < list->count; i++)
            if (strcmp(list->items[i]->name, c->name) == 0 &&
                strcmp(list->items[i]->identity.hex, c->identity.hex) != 0)
                return rap_fail(error, RAP_INPUT, "two different victims have the name %s",
                                c->name);
        list->items[list->count] = c;
    }
    return true;
}

bool rap_victims_have_classes(rap_victim_list list, int classes, const char *owner,
                              rap_error *error)
{
    for (size_t i = 0; i < list.count; i++)
        if (list.items[i]->classes != classes)
            return rap_fail(error, RAP_INPUT, "the victim %s has %d classes but %s has %d",
                            list.items[i]->asked, list.items[i]->classes, owner, classes);
    return true;
}

bool rap_victims_accept(rap_victim_list list, int height, int width, rap_error *error)
{
    for (size_t i = 0; i < list.count; i++)
        if (list.items[i]->victim.model &&
            !rap_victim_accepts(&list.items[i]->victim, height, width, error))
            return false;
    return true;
}

bool rap_victim_reload(rap_cached_victim *cached, const rap_monitor *monitor, rap_error *error)
{
    rap_digest now;
    if (cached->victim.model)
        return true;
    if (!rap_victim_open(&cached->victim, cached->asked, monitor, error) ||
        !identify(&cached->victim, &now, error))
        return false;
    return strcmp(now.hex, cached->identity.hex) == 0 ||
           rap_fail(error, RAP_INPUT, "the model %s changed during the run", cached->asked);
}

bool rap_victim_prepare(rap_cached_victim *cached, const rap_images *images, const char *device,
                        const rap_monitor *monitor, rap_error *error)
{
    rap_victim *victim = &cached->victim;
    if (victim->height != images->height || victim->width != images->width)
        cached->has_fingerprint = false;
    return rap_victim_reload(cached, monitor, error) &&
           rap_victim_compile(victim, device, images->height, images->width, images->count, error);
}

void rap_victim_rest(rap_cached_victim *cached)
{
    (cached->resident ? rap_victim_release : rap_victim_close)(&cached->victim);
}

void rap_victims_close(rap_victim_cache *cache)
{
    for (rap_cached_victim *c = cache->first; c; c = c->next) {
        rap_victim_close(&c->victim);
        rap_pool_free(&c->latest_pool);
    }
    rap_pool_free(&cache->pool);
    *cache = (rap_victim_cache){0};
}
