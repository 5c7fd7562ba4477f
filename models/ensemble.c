#include "models/ensemble.h"

#include "host/graph/ops.h"

bool rap_model_names(rap_pool *pool, const char *list, const char *names[RAP_MOST_MODELS],
                     size_t *count, rap_error *error)
{
    *count = 0;
    for (const char *next = list; next;) {
        const char *name = next + strspn(next, " ");
        int length = (int)strcspn(name, ",");
        next = name[length] ? name + length + 1 : NULL;
        while (length > 0 && name[length - 1] == ' ')
            length--;
        if (length == 0)
            return rap_fail(error, RAP_INPUT, "the list of models '%s' has an empty name", list);
        if (*count == RAP_MOST_MODELS)
            return rap_fail(error, RAP_INPUT, "a list holds at most %d models", RAP_MOST_MODELS);
        if (!(names[(*count)++] = rap_pool_printf(pool, error, "%.*s", length, name)))
            return false;
    }
    return true;
}

bool rap_ensemble_open(rap_ensemble *ensemble, const char *list, const rap_monitor *monitor,
                       rap_error *error)
{
    rap_pool pool = {0};
    const char *names[RAP_MOST_MODELS];
    size_t count = 0;
    bool ok = rap_model_names(&pool, list, names, &count, error);
    for (ensemble->count = 0; ok && ensemble->count < count; ensemble->count++) {
        ensemble->models[ensemble->count] = rap_model_open(names[ensemble->count], monitor, error);
        ok = ensemble->models[ensemble->count] != NULL;
    }
    rap_pool_free(&pool);
    return ok;
}

void rap_ensemble_close(rap_ensemble *ensemble)
{
    while (ensemble->count > 0)
        rap_model_free(ensemble->models[--ensemble->count]);
}

void rap_build_members(rap_graph *graph, rap_model *const *models, size_t count, rap_tensor *image,
                       rap_network *networks)
{
    for (size_t i = 0; i < count; i++) {
        if (models[i]->classes != models[0]->classes)
            rap_graph_fail(graph, "%s has %d classes but %s has %d", models[0]->name,
                           models[0]->classes, models[i]->name, models[i]->classes);
        const bool failed = !rap_graph_ok(graph);
        networks[i] = rap_model_build(graph, models[i], image);
        if (!failed && !rap_graph_ok(graph))
            rap_error_prefix(&graph->error, "%s", models[i]->name);
    }
}

rap_tensor *rap_average_logits(rap_graph *graph, const rap_network *networks, size_t count,
                               const double *shares)
{
    rap_tensor *sum = NULL;
    for (size_t i = 0; i < count; i++) {
        rap_tensor *logits = networks[i].logits;
        if (count > 1)
            logits = rap_multiply(graph, logits, (float)(shares ? shares[i] : 1.0 / (double)count));
        sum = sum ? rap_add(graph, sum, logits) : logits;
    }
    return sum;
}

bool rap_ensemble_fits(size_t count, rap_error *error)
{
    return (count > 0 && count <= RAP_MOST_MODELS) ||
           rap_fail(error, RAP_INPUT, "give 1 to %d models, not %zu", RAP_MOST_MODELS, count);
}

rap_tensor *rap_mean_logits(rap_graph *graph, rap_model *const *models, size_t count,
                            const double *shares, rap_tensor *image)
{
    rap_network networks[RAP_MOST_MODELS];
    if (!rap_ensemble_fits(count, &graph->error))
        return image;
    rap_build_members(graph, models, count, image, networks);
    return rap_average_logits(graph, networks, count, shares);
}
