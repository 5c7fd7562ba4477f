#include "host/attack/layers.h"

rap_layer *rap_site_layer(rap_site *site, const rap_network *network, const char *names,
                          const char *key)
{
    for (const char *name = names; *name; name += strspn(name, ",")) {
        const size_t length = strcspn(name, ",");
        for (rap_layer *layer = network->layers; layer; layer = layer->next)
            if (strncmp(layer->name, name, length) == 0 && !layer->name[length])
                return layer;
        name += length;
    }
    if (network->layers)
        rap_graph_fail(
            site->graph, "%s has no layer named %s; set %s to one of its own, from %s to %s",
            network->model->name, names, key, network->layers->name, network->last_layer->name);
    else
        rap_graph_fail(site->graph, "%s has no named layers, which %s needs", network->model->name,
                       key);
    return NULL;
}

rap_node *rap_layer_end(const rap_network *network, const rap_layer *layer)
{
    rap_node *node = network->first;
    while (node->next && node->out[0] != layer->output)
        node = node->next;
    return node;
}

bool rap_has_residual_blocks(const rap_network *network)
{
    const rap_layer *layer = network->layers;
    while (layer && !layer->sum)
        layer = layer->next;
    return layer != NULL;
}

static bool is_in(const rap_architecture *family, const rap_architecture *architecture)
{
    while (family->name && family != architecture)
        family++;
    return family->name != NULL;
}

bool rap_site_is_chain(rap_site *site, const rap_network *network, const char *method)
{
    const rap_architecture *architecture = network->model->architecture;
    if (!is_in(rap_resnets, architecture) && !is_in(rap_vggs, architecture) &&
        !is_in(rap_toys, architecture))
        rap_graph_fail(site->graph, "%s is defined on the built-in ResNets and VGGs, and not on %s",
                       method, network->model->name);
    return rap_graph_ok(site->graph);
}
