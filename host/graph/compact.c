#include "host/graph/compact.h"

#include "host/graph/ops.h"
#include "host/graph/passes.h"

static bool is_lone_gate(const rap_node *node)
{
    return node->op->kind == RAP_STEP_POINTWISE && node->params.parts == RAP_PART_GATE &&
           rap_is_dense(node->in[RAP_IN_X]) && rap_is_dense(node->in[RAP_IN_GATE]) &&
           rap_is_dense(node->out[0]) && node->in[RAP_IN_GATE]->producer;
}

/* The mask is made right after the activation, while that is still in the cache. */
static void use_masks(rap_graph *graph)
{
    rap_find_uses(graph);
    RAP_EACH_NODE (node, graph->program) {
        if (!is_lone_gate(node))
            continue;
        rap_tensor *gate = node->in[RAP_IN_GATE];
        rap_tensor *mask = rap_mask_for(graph, gate);
        rap_insert(graph, gate->producer->next, rap_plain_op(RAP_STEP_MASK), gate, mask);
        node->op = rap_plain_op(RAP_STEP_UNMASK);
        node->in[RAP_IN_GATE] = mask;
    }
}

/* Whether the step reads each element of this input only to write the same element of its output.
 */
static bool may_overwrite(const rap_node *node, int slot)
{
    const rap_step_kind kind = node->op->kind;
    if (kind == RAP_STEP_POINTWISE)
        return slot == RAP_IN_X || slot == RAP_IN_ADD;
    if (kind == RAP_STEP_UNMASK || kind == RAP_STEP_PRODUCT || kind == RAP_STEP_ACTIVATION ||
        kind == RAP_STEP_MIXUP || kind == RAP_STEP_BLEND)
        return slot == RAP_IN_X;
    return rap_step_is_conv(kind) && slot == RAP_IN_ADD;
}

static bool is_last_use(const rap_node *node, int slot)
{
    rap_tensor *input = node->in[slot], *root = rap_root(input);
    const rap_tensor *output = node->out[0];
    for (int i = 0; i < RAP_INPUTS; i++)
        if (i != slot && node->in[i] && rap_root(node->in[i]) == root)
            return false;
    return root->storage == RAP_SCRATCH && root->uses == 0 && rap_is_dense(input) &&
           rap_tensor_bytes(root) == rap_tensor_bytes(input) && input->type == output->type &&
           rap_tensor_bytes(input) == rap_tensor_bytes(output);
}

/* A root's `uses` counts the reads of its memory that are still to come. */
static void work_in_place(rap_graph *graph)
{
    rap_find_uses(graph);
    RAP_EACH_NODE (node, graph->program) {
        for (int i = 0; i < RAP_INPUTS; i++)
            if (node->in[i])
                rap_root(node->in[i])->uses--;
        rap_tensor *output = node->out[0];
        for (int i = 0; i < RAP_INPUTS && output->storage == RAP_SCRATCH && !output->parent; i++)
            if (node->in[i] && may_overwrite(node, i) && is_last_use(node, i)) {
                output->parent = rap_root(node->in[i]);
                output->parent->uses = output->uses;
            }
    }
}

void rap_compact(rap_graph *graph)
{
    use_masks(graph);
    if (rap_graph_ok(graph))
        work_in_place(graph);
}
