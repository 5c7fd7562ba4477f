/* A back end that `attends` has three steps for this. All read the queries, keys and values:
 *
 *   step                 also reads                                writes
 *   ATTEND                                                         the outcome, log2 of each total
 *   ATTEND_QUERIES       its gradient, the totals, the outcome     the queries' gradient, means
 *   ATTEND_KEYS          the same, with the means for the outcome  the keys' and values' gradients
 *
 * Totals and means, which are those of the shares' gradients, are [heads][queries]. */
#include "host/graph/ops.h"
#include "host/graph/passes.h"

static rap_node *emit_pass(rap_graph *graph, const rap_op *op, const rap_node *forward,
                           rap_tensor *gradient, rap_tensor *outcome, int own)
{
    rap_node *node = rap_emit(graph, op, NULL, rap_scratch_like(graph, forward->in[own]));
    memcpy((void *)node->in, (const void *)forward->in, sizeof node->in);
    node->in[RAP_IN_GRADIENT] = gradient;
    node->in[RAP_IN_TOTALS] = forward->out[1];
    node->in[RAP_IN_OUTCOME] = outcome;
    return node;
}

static void attention_backward(rap_graph *graph, rap_node *node, rap_tensor *gradient)
{
    static const rap_op for_queries = {.kind = RAP_STEP_ATTEND_QUERIES, .dense = true},
                        for_keys = {.kind = RAP_STEP_ATTEND_KEYS, .dense = true};
    rap_node *queries =
        emit_pass(graph, &for_queries, node, gradient, node->out[0], RAP_IN_QUERIES);
    queries->out[1] = rap_scratch_like(graph, node->out[1]);
    rap_node *keys = emit_pass(graph, &for_keys, node, gradient, queries->out[1], RAP_IN_KEYS);
    keys->out[1] = rap_scratch_like(graph, node->in[RAP_IN_VALUES]);
    rap_contribute(graph, node->in[RAP_IN_QUERIES], queries->out[0]);
    rap_contribute(graph, node->in[RAP_IN_KEYS], keys->out[0]);
    rap_contribute(graph, node->in[RAP_IN_VALUES], keys->out[1]);
}

/* As [heads][tokens][channels]. */
static rap_tensor *by_head(rap_graph *graph, rap_tensor *x, int heads)
{
    return rap_swap_axes(graph, rap_reshape(graph, x, x->w, heads, x->c / heads));
}

rap_tensor *rap_attention(rap_graph *graph, rap_tensor *queries, rap_tensor *keys,
                          rap_tensor *values, int heads)
{
    static const rap_op op = {
        .kind = RAP_STEP_ATTEND, .dense = true, .backward = attention_backward};
    if (queries->type == RAP_BF16 && graph->backend->attends &&
        queries->c == heads * RAP_HEAD_SIZE) {
        rap_node *node = rap_emit(graph, &op, queries, rap_scratch_like(graph, queries));
        node->in[RAP_IN_KEYS] = keys;
        node->in[RAP_IN_VALUES] = values;
        node->out[1] = rap_scratch(graph, RAP_F32, heads, queries->w, 1);
        return node->out[0];
    }
    rap_tensor *own = by_head(graph, queries, heads);
    rap_tensor *shares = rap_softmax_channels(
        graph, rap_matmul(graph, own, false, by_head(graph, keys, heads), true));
    rap_tensor *outcome = rap_matmul(graph, shares, false, by_head(graph, values, heads), false);
    return rap_reshape(graph, rap_swap_axes(graph, outcome), 1, queries->w, queries->c);
}
