#include "host/graph/retune.h"

#include "host/base/hash.h"

/* No pass adds, removes or reorders these, or reads their params. */
static bool is_tunable(const rap_node *node)
{
    const rap_step_kind kind = node->op->kind;
    return kind == RAP_STEP_SIGN_STEP || kind == RAP_STEP_JITTER || kind == RAP_STEP_QUANTISE;
}

static uint64_t hash_tensor(uint64_t hash, const rap_tensor *t)
{
    if (!t)
        return rap_hash(hash, "", 1);
    const int facts[] = {t->type, t->h, t->w, t->c, t->storage, t->count, t->channel};
    hash = rap_hash(hash, facts, sizeof facts);
    return t->host && t->type == RAP_F32 ? rap_hash(hash, t->host, t->count * rap_tensor_bytes(t))
                                         : hash;
}

/* Folding has by now moved some factors into filters, and rearranged the stem's weights. */
static uint64_t hash_filter(uint64_t hash, rap_filter filter)
{
    filter.weights = NULL;
    return rap_hash(hash, &(uint64_t){rap_filter_key(&filter)}, sizeof(uint64_t));
}

uint64_t rap_graph_form(const rap_graph *graph)
{
    uint64_t hash = RAP_HASH_START;
    for (const rap_program *p = graph->programs; p && rap_graph_ok(graph); p = p->next) {
        hash = rap_hash(hash, "", 1);
        RAP_EACH_NODE (node, p) {
            hash = rap_hash(hash, &(uintptr_t){(uintptr_t)node->op}, sizeof(uintptr_t));
            hash = rap_hash(hash, &node->params, is_tunable(node) ? 0 : sizeof node->params);
            hash = hash_filter(hash, node->filter);
            for (int i = 0; i < RAP_INPUTS + RAP_OUTPUTS; i++)
                hash = hash_tensor(hash, i < RAP_INPUTS ? node->in[i] : node->out[i - RAP_INPUTS]);
        }
    }
    return hash;
}

void rap_engine_retune(rap_engine *engine, const rap_graph *draft)
{
    const rap_program *other = draft->programs;
    for (rap_program *p = engine->graph.programs; p; p = p->next, other = other->next) {
        const rap_node *source = other->first;
        size_t step = 0;
        for (const rap_node *node = p->first; node; node = node->next, step++) {
            if (!is_tunable(node))
                continue;
            while (!is_tunable(source))
                source = source->next;
            engine->backend->ops->amend(p->prepared, engine->lanes, step, &source->params);
            source = source->next;
        }
    }
}
