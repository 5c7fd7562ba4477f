#include "host/sweep/record.h"

#include <stdio.h>
#include <stdlib.h>

const char *rap_record_surrogates(json_t *surrogates, rap_pool *pool, rap_error *error)
{
    const char *names = "";
    for (size_t i = 0; names && i < rap_min(json_array_size(surrogates), RAP_MOST_MODELS); i++) {
        const char *name =
            json_string_value(json_object_get(json_array_get(surrogates, i), "name"));
        names = rap_pool_printf(pool, error, "%s%s%s", names, i ? "," : "", name ? name : "?");
    }
    return names;
}

json_t *rap_option_json(const rap_option *option, const void *values)
{
    const void *member = (const char *)values + option->offset;
    switch (option->kind) {
    case RAP_FLAG:
        return json_boolean(*(const bool *)member);
    case RAP_INT:
    case RAP_ODD_INT:
        return (double)*(const long *)member < option->min ? json_null()
                                                           : json_integer(*(const long *)member);
    case RAP_REAL:
    case RAP_PIXELS:
        return *(const double *)member < option->min ? json_null()
                                                     : json_real(*(const double *)member);
    case RAP_CHOICE:
        return json_string(option->choices[*(const int *)member]);
    default:
        return *(const char *const *)member ? json_string(*(const char *const *)member)
                                            : json_null();
    }
}

/* The snapshots' iterations, or the gradients that an image has cost by then. */
static json_t *list_stops(const rap_config *config, bool gradients)
{
    json_t *list = json_array();
    for (size_t s = 0; list && s < config->stop_count; s++) {
        const long stop = config->stops[s];
        if (json_array_append_new(
                list, json_integer(gradients ? rap_config_gradients(config, stop) : stop)) != 0) {
            json_decref(list);
            list = NULL;
        }
    }
    return list;
}

static json_t *keyed_settings(const rap_config *config)
{
    rap_config canonical = *config;
    canonical.method = config->method_name;
    json_t *settings = json_object();
    int failed = json_object_set_new(settings, "snapshots", list_stops(config, false));
    for (const rap_option *option = rap_options; option->name; option++)
        if (option->uses & RAP_KEYED)
            failed |=
                json_object_set_new(settings, option->name, rap_option_json(option, &canonical));
    for (const rap_stage_use *use = config->stages; use < config->stages + config->stage_count;
         use++)
        for (const rap_option *option = use->method->options; option && option->name; option++) {
            char key[64];
            snprintf(key, sizeof key, "%s.%s", rap_method_family(use->method), option->name);
            failed |= json_object_set_new(settings, key, rap_option_json(option, &use->config));
        }
    if (failed)
        json_decref(settings);
    return failed ? NULL : settings;
}

static json_t *describe_model(const rap_model *m, double weight)
{
    return json_pack("{ss, ss, ss, ss, ss, si, s[fff], s[fff], sf, so, so*}", "name", m->name,
                     "identity", m->identity, "source", m->source, "architecture",
                     m->architecture->name, "sha256", m->sha256, "classes", m->classes, "mean",
                     m->mean[0], m->mean[1], m->mean[2], "std", m->std[0], m->std[1], m->std[2],
                     "weight", weight, "resized_to",
                     rap_model_fixed_size(m) ? json_integer(rap_model_fixed_size(m)) : json_null(),
                     "from_transformers", m->from_transformers ? json_true() : NULL);
}

/* Format 1 read some ONNX files as another function, with a final Softmax or at a size that they
 * were not made for, and some of the transformers library's models with another epsilon. */
static bool may_have_differed(json_t *surrogate)
{
    const char *architecture = json_string_value(json_object_get(surrogate, "architecture"));
    return !architecture || strcmp(architecture, "onnx") == 0 ||
           json_object_get(surrogate, "from_transformers");
}

bool rap_record_has_model(json_t *surrogate, const rap_model *model)
{
    static const char *const before_identities[] = {"architecture", "sha256", "mean", "std",
                                                    "resized_to"};
    const char *identity = json_string_value(json_object_get(surrogate, "identity"));
    if (identity)
        return strcmp(identity, model->identity) == 0;
    json_t *now = describe_model(model, 1.0);
    bool same = !may_have_differed(now);
    for (size_t i = 0; i < RAP_COUNT(before_identities); i++)
        same = same && json_equal(json_object_get(surrogate, before_identities[i]),
                                  json_object_get(now, before_identities[i]));
    json_decref(now);
    return same;
}

static json_t *describe_surrogates(const rap_config *config, const rap_ensemble *surrogates)
{
    json_t *list = json_array();
    for (size_t i = 0; list && i < surrogates->count; i++) {
        json_t *entry = describe_model(surrogates->models[i],
                                       config->share_count ? config->shares[i]
                                                           : 1.0 / (double)surrogates->count);
        if (json_array_append_new(list, entry) != 0) {
            json_decref(list);
            list = NULL;
        }
    }
    return list;
}

/* A surrogate counts by its identity and its weight in the mean. Format 1 had no identities, and
 * took all that it recorded but the names. */
static json_t *keyed_surrogates(json_t *record, int format)
{
    json_t *list = json_deep_copy(json_object_get(record, "surrogates")), *model = NULL;
    size_t i = 0;
    json_array_foreach (list, i, model) {
        const char *key = NULL;
        json_t *value = NULL;
        void *next = NULL;
        json_object_foreach_safe(model, next, key, value)
        {
            const bool identity = strcmp(key, "identity") == 0;
            const bool name = strcmp(key, "name") == 0 || strcmp(key, "source") == 0;
            if (format == 1 ? name || identity : !identity && strcmp(key, "weight") != 0)
                json_object_del(model, key);
        }
    }
    return list;
}

/* What the key covers, as one flat object. Names of models and files are left out, so that weights
 * and data may move. */
static json_t *keyed_part(json_t *record, int format)
{
    json_t *part = json_copy(json_object_get(record, "settings"));
    json_t *data = json_object_get(record, "data");
    json_t *generator =
        json_object_get(record, format == 1 ? "generator_sha256" : "generator_identity");
    if (json_object_set_new(part, "surrogates", keyed_surrogates(record, format)) != 0 ||
        (generator && json_object_set(part, "ttp.generator", generator) != 0) ||
        (format > 1 && json_object_set(part, "height", json_object_get(data, "height")) != 0) ||
        json_object_set(part, "the number of images", json_object_get(data, "count")) != 0 ||
        json_object_set(part, "images or labels", json_object_get(data, "sha256")) != 0 ||
        json_object_set(part, "partner images", json_object_get(data, "partners_sha256")) != 0) {
        json_decref(part);
        return NULL;
    }
    return part;
}

bool rap_digest_json(const json_t *value, rap_digest *digest, rap_error *error)
{
    char *text = rap_json_text(value, JSON_SORT_KEYS | JSON_COMPACT, error);
    const bool ok = text && rap_digest_of(text, strlen(text), digest, error);
    free(text);
    return ok;
}

static bool key_of(json_t *record, int format, rap_digest *key, rap_error *error)
{
    json_t *part = keyed_part(record, format);
    const bool ok = rap_digest_json(part, key, error);
    json_decref(part);
    return ok;
}

static bool add_key(json_t *record, rap_error *error)
{
    rap_digest key;
    return key_of(record, 2, &key, error) &&
           (json_object_set_new(record, "key", json_string(key.hex)) == 0 ||
            rap_json_made(NULL, error));
}

bool rap_record_format_1_key(json_t *record, rap_digest *key, rap_error *error)
{
    json_t *model = NULL;
    size_t i = 0;
    *key = (rap_digest){""};
    json_array_foreach (json_object_get(record, "surrogates"), i, model)
        if (may_have_differed(model))
            return true;
    return key_of(record, 1, key, error);
}

json_t *rap_record_new(const rap_config *config, const rap_ensemble *surrogates,
                       const rap_generator_hashes *generator, const rap_dataset *dataset,
                       const rap_data_digests *digests, rap_error *error)
{
    /* Only the label file's name: a result gets shared, and its folder is the user's own affair. */
    json_t *record = json_pack(
        "{ss, so, sI, so, so, ss*, ss*, s{sI, si, si, ss, ss, ss?}}", "rap", RAP_VERSION,
        "settings", keyed_settings(config), "gradients_per_image",
        (json_int_t)rap_config_gradients(config, config->iterations), "gradients_by_snapshot",
        list_stops(config, true), "surrogates", describe_surrogates(config, surrogates),
        "generator_sha256", *generator->sha256 ? generator->sha256 : NULL, "generator_identity",
        *generator->identity ? generator->identity : NULL, "data", "count",
        (json_int_t)dataset->count, "height", dataset->height, "width", dataset->width, "labels",
        dataset->label_file ? basename(dataset->label_file) : "the surrogate's clean predictions",
        "sha256", digests->images.hex, "partners_sha256",
        digests->partners.hex[0] ? digests->partners.hex : NULL);
    if (rap_json_made(record, error) && add_key(record, error))
        return record;
    json_decref(record);
    return NULL;
}

bool rap_record_engine(json_t *record, const rap_engine *engine, rap_error *error)
{
    json_t *facts =
        json_pack("{ss, ss, ss, si, sI}", "precision", rap_precision_names[engine->precision],
                  "device", engine->backend->device, "libraries", engine->backend->libraries,
                  "micro_batch", engine->batch, "batch", (json_int_t)rap_engine_capacity(engine));
    return json_object_update_new(record, facts) == 0 || rap_json_made(NULL, error);
}

static json_t *environment_of(json_t *record)
{
    return json_pack("{sO*, sO*, sO*, sO*}", "rap", json_object_get(record, "rap"), "device",
                     json_object_get(record, "device"), "libraries",
                     json_object_get(record, "libraries"), "micro_batch",
                     json_object_get(record, "micro_batch"));
}

bool rap_record_merge(json_t *record, json_t *other, rap_error *error)
{
    json_t *own = environment_of(record), *theirs = environment_of(other);
    json_t *list = json_object_get(record, "also_computed_on");
    bool known = json_equal(own, theirs);
    for (size_t i = 0; i < json_array_size(list); i++)
        known = known || json_equal(json_array_get(list, i), theirs);
    const bool ok = known || (list ? json_array_append(list, theirs)
                                   : json_object_set_new(record, "also_computed_on",
                                                         json_pack("[O]", theirs))) == 0;
    json_decref(own);
    json_decref(theirs);
    return ok || rap_json_made(NULL, error);
}

static void name_difference(json_t *stored, json_t *wanted, int format, char *text, size_t size)
{
    json_t *then = keyed_part(stored, format), *now = keyed_part(wanted, format), *value = NULL;
    const char *key = NULL;
    snprintf(text, size, "other settings");
    json_object_foreach (now, key, value) {
        json_t *old = json_object_get(then, key);
        if (json_equal(old, value))
            continue;
        const size_t flags = JSON_ENCODE_ANY | JSON_REAL_PRECISION(6);
        rap_error ignored;
        char *before = rap_json_text(old, flags, &ignored),
             *after = rap_json_text(value, flags, &ignored);
        if (before && after && strlen(before) < 64 && strlen(after) < 64)
            snprintf(text, size, "%s = %s, not %s", key, before, after);
        else
            snprintf(text, size, "other %s", key);
        free(before);
        free(after);
        break;
    }
    json_decref(then);
    json_decref(now);
}

bool rap_record_match(json_t *stored, json_t *wanted, int *precision, const char *path,
                      rap_error *error)
{
    char difference[256] = "";
    const char *was = json_string_value(json_object_get(stored, "precision"));
    for (int p = RAP_PRECISION_FP32;
         was && *precision == RAP_PRECISION_AUTO && rap_precision_names[p]; p++)
        if (strcmp(rap_precision_names[p], was) == 0)
            *precision = p;
    json_t *surrogate = json_array_get(json_object_get(stored, "surrogates"), 0);
    const int format = json_object_get(surrogate, "identity") ? 2 : 1;
    const char *held = json_string_value(json_object_get(stored, "key"));
    rap_digest earlier;
    if (format == 1 && !rap_record_format_1_key(wanted, &earlier, error))
        return false;
    const char *key = format == 1 ? earlier.hex : json_string_value(json_object_get(wanted, "key"));
    if (!*key)
        snprintf(difference, sizeof difference,
                 "an earlier rap, which may have read this surrogate as another function");
    else if (!was || !held || strcmp(held, key) != 0)
        name_difference(stored, wanted, format, difference, sizeof difference);
    else if (strcmp(rap_precision_names[*precision], was) != 0)
        snprintf(difference, sizeof difference, "precision = %s, not %s", was,
                 rap_precision_names[*precision]);
    return !*difference ||
           rap_fail(error, RAP_INPUT,
                    "%s was made with %s; it is kept, so choose another -o or delete it", path,
                    difference);
}
