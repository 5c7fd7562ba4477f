/* Finding one's way in a surrogate, for methods that read or change its layers. */
#pragma once

#include "host/attack/site.h"

/* The first of the layers in `names`, which commas join, that the network has. Otherwise NULL, and
 * the graph fails with a word on the setting `key`. */
rap_layer *rap_site_layer(rap_site *site, const rap_network *network, const char *names,
                          const char *key);

/* The nodes of a network, from `first` on. */
#define RAP_EACH_NETWORK_NODE(node, first, network)                                                \
    for (rap_node *node = (first); node;                                                           \
         node = node->out[0] == (network)->logits ? NULL : node->next)

/* The node that makes a layer's output. */
rap_node *rap_layer_end(const rap_network *network, const rap_layer *layer);

bool rap_has_residual_blocks(const rap_network *network);

/* Whether it is a built-in ResNet or VGG, whose branches are chains. If not, the graph fails. */
bool rap_site_is_chain(rap_site *site, const rap_network *network, const char *method);

/* Of one place in one member of the ensemble. */
static inline uint32_t rap_network_stream(rap_stream stream, size_t member, int place)
{
    return rap_substream(stream, (int)member << 16 | place);
}

static inline bool rap_is_relu(const rap_node *node)
{
    return node->op->kind == RAP_STEP_POINTWISE && node->params.parts == RAP_PART_RELU;
}
