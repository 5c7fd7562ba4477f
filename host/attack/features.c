#include "host/attack/features.h"

enum { SCORE_LOGIT, SCORE_PROBABILITY };
const char *const rap_feature_scores[] = {"logit", "probability", NULL};

bool rap_features_resolve(void *self, rap_config *run, rap_error *error)
{
    run->schedule.before += ((const rap_features *)self)->probes;
    return !rap_settings_get(run->settings, "loss") ||
           rap_fail(error, RAP_INPUT, "loss is set, but the method %s has an objective of its own",
                    run->method_name);
}

bool rap_features_find(rap_site *site, const rap_features *features, rap_tensor **layers)
{
    if (!rap_graph_ok(site->graph))
        return false;
    for (size_t m = 0; m < site->member_count; m++) {
        const rap_layer *layer = rap_site_layer(site, &site->networks[site->first_member + m],
                                                features->layer, features->key);
        if (!layer)
            return false;
        (layers[m] = layer->output)->pinned = true;
    }
    return true;
}

void rap_features_probe(rap_site *site, rap_features *features, const char *key, rap_tensor *image,
                        void (*also)(rap_site *site, void *self, rap_tensor *image))
{
    rap_graph *graph = site->graph;
    const size_t count = site->model_count;
    rap_tensor *layers[RAP_MOST_MODELS];
    rap_gradient_sum sums[RAP_MOST_MODELS];
    features->key = key;
    features->weights = (rap_tensor **)rap_graph_alloc(graph, count, sizeof *features->weights);
    rap_site_networks(site, image, true);
    if (!rap_features_find(site, features, layers))
        return;
    for (size_t m = 0; also && m < count; m++)
        site->networks[m].logits->pinned = true;
    rap_site_loss(site, features->score == SCORE_LOGIT ? RAP_LOGIT : RAP_PROBABILITY, layers,
                  count);
    for (size_t m = 0; m < count; m++) {
        sums[m] = rap_site_sum(site, layers[m]);
        rap_site_add(site, sums[m], (rap_gradient_sum){layers[m]->gradient, site->log_weight}, 1.0F,
                     true);
    }
    if (also)
        also(site, features, image);
    rap_site_act(site, RAP_BEFORE, 1, 0);
    for (size_t m = 0; m < count; m++)
        features->weights[m] = rap_blend_to(graph, rap_keep(rap_scratch_like(graph, layers[m])),
                                            rap_site_by_length(site, sums[m].values, 1.0F));
}

rap_tensor *rap_features_gradient(rap_site *site, void *self, rap_tensor *input)
{
    const rap_features *features = self;
    rap_tensor *layers[RAP_MOST_MODELS];
    if (!rap_features_find(site, features, layers))
        return input;
    rap_vary(site->graph, &input, 1);
    for (size_t m = 0; m < site->member_count; m++) {
        rap_tensor *weights = features->weights[site->first_member + m];
        if (weights->h != layers[m]->h || weights->w != layers[m]->w)
            rap_graph_fail(site->graph, RAP_SAME_SIZE_NEEDED, "a feature objective");
        rap_contribute(site->graph, layers[m], weights);
    }
    rap_differentiate(site->graph, &input, 1);
    return input->gradient;
}
