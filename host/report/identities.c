#include "host/report/identities.h"

#include <inttypes.h>

#include "host/base/hash.h"

/* One mention of a model. Format 1 has no identity, so its `description` has to serve. */
typedef struct {
    const char *name, *identity, *description;
} mention;

/* The surrogates or the victims. A model's key is its identity, or a hash of its description. */
typedef struct {
    rap_study *study;
    const char *role;
    json_t *identity_of; /* by description; empty where several identities have it */
    json_t *name_of;     /* by key, in the order of first mention */
    json_t *owner_of;    /* the key, by name; empty where several keys have it */
} registry;

static registry registry_new(rap_study *study, const char *role)
{
    return (registry){.study = study,
                      .role = role,
                      .identity_of = rap_study_hold(study, json_object()),
                      .name_of = rap_study_hold(study, json_object()),
                      .owner_of = rap_study_hold(study, json_object())};
}

/* Maps `key` to `value`, or to the empty text once it has been given two. */
static void set_if_unique(rap_study *study, json_t *map, const char *key, const char *value)
{
    if (!json_object_get(map, key))
        rap_study_set(study, map, key, value);
    else if (strcmp(rap_text_at(map, key), value) != 0)
        rap_study_set(study, map, key, "");
}

/* The three passes over the mentions: learn(), enrol() and name_of(). */
static void learn(const registry *r, mention m)
{
    if (*m.identity)
        set_if_unique(r->study, r->identity_of, m.description, m.identity);
}

static const char *key_of(const registry *r, mention m)
{
    const char *identity = *m.identity ? m.identity : rap_text_at(r->identity_of, m.description);
    return *identity ? identity : rap_say(r->study, "%016" PRIx64, rap_hash_text(m.description));
}

static void enrol(const registry *r, mention m)
{
    const char *key = key_of(r, m);
    if (json_object_get(r->name_of, key))
        return;
    rap_study_set(r->study, r->name_of, key, m.name);
    set_if_unique(r->study, r->owner_of, m.name, key);
}

static const char *name_of_key(const registry *r, const char *key)
{
    const char *name = rap_text_at(r->name_of, key);
    return *rap_text_at(r->owner_of, name) ? name : rap_say(r->study, "%s [%.8s]", name, key);
}

/* It also notes the model for Provenance. */
static const char *name_of(const registry *r, mention m)
{
    const char *name = name_of_key(r, key_of(r, m));
    const char *heading = rap_say(r->study, "%s %s", r->role, name);
    if (!json_object_get(r->study->models, heading))
        rap_study_set(r->study, r->study->models, heading,
                      rap_say(r->study, "%s; identity %s", m.description,
                              *m.identity ? m.identity : "not recorded"));
    return name;
}

static const char *weights_text(rap_study *study, const char *sha256)
{
    return *sha256 ? rap_say(study, "SHA-256 %s", sha256) : "random weights";
}

static const char *triple_text(rap_study *study, json_t *list)
{
    return rap_say(study, "%.7g %.7g %.7g", json_number_value(json_array_get(list, 0)),
                   json_number_value(json_array_get(list, 1)),
                   json_number_value(json_array_get(list, 2)));
}

static mention surrogate_in(rap_study *study, json_t *models, size_t i)
{
    json_t *model = json_array_get(models, i);
    const json_int_t side = json_integer_value(json_object_get(model, "resized_to"));
    const char *description =
        rap_say(study, "%s, %s, mean %s, std %s%s", rap_text_at(model, "architecture"),
                weights_text(study, rap_text_at(model, "sha256")),
                triple_text(study, json_object_get(model, "mean")),
                triple_text(study, json_object_get(model, "std")),
                side ? rap_say(study, ", resized to %lld", side) : "");
    return (mention){.name = rap_text_at(model, "name"),
                     .identity = rap_text_at(model, "identity"),
                     .description = description};
}

/* The index comes first, since its names are those of the latest command. */
static void visit_surrogates(const registry *r, void (*visit)(const registry *, mention))
{
    RAP_EACH_RUN (run, r->study)
        for (size_t i = 0; i < json_array_size(run->listed_models); i++)
            visit(r, surrogate_in(r->study, run->listed_models, i));
    RAP_EACH_RUN (run, r->study)
        for (size_t i = 0; i < json_array_size(run->models); i++)
            visit(r, surrogate_in(r->study, run->models, i));
}

static void name_surrogates(rap_study *study)
{
    const registry r = registry_new(study, "surrogate");
    visit_surrogates(&r, learn);
    visit_surrogates(&r, enrol);
    RAP_EACH_RUN (run, study) {
        run->surrogate = "";
        for (size_t i = 0; i < json_array_size(run->models); i++)
            run->surrogate = rap_say(study, "%s%s%s", run->surrogate, i ? "," : "",
                                     name_of(&r, surrogate_in(study, run->models, i)));
    }
}

static mention victim_of(rap_study *study, const rap_verdicts *v)
{
    const char *weights = weights_text(study, v->sha256);
    return (mention){.name = v->recorded_name,
                     .identity = v->identity,
                     .description = rap_say(study, "%s, %s", v->recorded_name, weights)};
}

static void visit_victims(const registry *r, void (*visit)(const registry *, mention))
{
    RAP_EACH_RUN (run, r->study)
        for (size_t i = 0; i < run->verdict_count; i++)
            visit(r, victim_of(r->study, &run->verdicts[i]));
}

/* A score is stale if the sweep's victim of that name is now another model. */
static bool is_stale(const rap_study *study, const rap_verdicts *v)
{
    json_t *names = json_object_get(study->index, "victims");
    json_t *identities = json_object_get(study->index, "victim_identities");
    bool named = false;
    for (size_t k = 0; k < json_array_size(identities); k++) {
        if (strcmp(rap_text_in(identities, k), v->identity) == 0)
            return false;
        named = named || strcmp(rap_text_in(names, k), v->recorded_name) == 0;
    }
    return named;
}

static void drop_stale_scores(const rap_study *study, rap_run *run)
{
    size_t kept = 0;
    for (size_t i = 0; i < run->verdict_count; i++)
        if (!is_stale(study, &run->verdicts[i]))
            run->verdicts[kept++] = run->verdicts[i];
    run->verdict_count = kept;
}

static const rap_verdicts *recorded_as(const rap_run *run, const char *name)
{
    for (size_t i = 0; i < run->verdict_count; i++)
        if (strcmp(run->verdicts[i].recorded_name, name) == 0)
            return &run->verdicts[i];
    return NULL;
}

/* An index of format 1 has only a name, which means the first victim that was scored under it. */
static mention due_victim(rap_study *study, size_t k)
{
    const char *name = rap_text_in(json_object_get(study->index, "victims"), k);
    const char *identity = rap_text_in(json_object_get(study->index, "victim_identities"), k);
    for (size_t i = 0; !*identity && i < study->count; i++) {
        const rap_verdicts *v = recorded_as(&study->runs[i], name);
        if (v)
            return victim_of(study, v);
    }
    return (mention){.name = name, .identity = identity, .description = name};
}

/* A model that was scored under two names keeps its first scores. */
static void name_verdicts(const registry *r, rap_run *run)
{
    const size_t count = run->verdict_count;
    run->verdict_count = 0;
    for (size_t i = 0; i < count; i++) {
        rap_verdicts v = run->verdicts[i];
        v.name = name_of(r, victim_of(r->study, &v));
        if (!rap_run_verdicts(run, v.name))
            run->verdicts[run->verdict_count++] = v;
    }
}

static void name_victims(rap_study *study)
{
    const registry r = registry_new(study, "victim");
    RAP_EACH_RUN (run, study)
        drop_stale_scores(study, run);
    visit_victims(&r, learn);
    for (size_t k = 0; k < json_array_size(json_object_get(study->index, "victims")); k++)
        enrol(&r, due_victim(study, k));
    const size_t due = json_object_size(r.name_of);
    visit_victims(&r, enrol);
    study->required = study->index ? due : json_object_size(r.name_of);

    const char *key = NULL;
    json_t *name = NULL;
    study->victims = rap_study_hold(study, json_array());
    json_object_foreach (r.name_of, key, name)
        rap_study_append(study, study->victims, name_of_key(&r, key));
    RAP_EACH_RUN (run, study)
        name_verdicts(&r, run);
}

void rap_study_name_models(rap_study *study)
{
    study->models = rap_study_hold(study, json_object());
    name_surrogates(study);
    name_victims(study);
}
