#include "host/graph/passes.h"

#include "host/graph/ops.h"

/* Reading a view reads the tensors that it is part of. */
static void count_use(rap_tensor *tensor)
{
    for (; tensor; tensor = tensor->parent)
        tensor->uses++;
}

void rap_find_uses(rap_graph *graph)
{
    for (rap_tensor *tensor = graph->tensors; tensor; tensor = tensor->next) {
        tensor->producer = NULL;
        tensor->needs_dense = false;
        tensor->uses = 0;
    }
    RAP_EACH_NODE (node, graph->program) {
        const bool dense = node->op->dense || rap_step_needs_library(node->op->kind);
        for (int i = 0; i < RAP_INPUTS; i++) {
            count_use(node->in[i]);
            if (node->in[i] && dense)
                node->in[i]->needs_dense = true;
        }
        node->out[0]->producer = node;
        node->out[0]->needs_dense |= dense;
    }
}

rap_node *rap_sole_producer(const rap_node *node, int slot)
{
    const rap_tensor *tensor = node->in[slot];
    const bool sole = tensor && tensor->storage == RAP_SCRATCH && !tensor->parent &&
                      !tensor->pinned && tensor->uses == 1;
    return sole ? tensor->producer : NULL;
}

/* The producer's work moves later. That is safe because a program overwrites the state that it
 * reads only in its last steps. */
void rap_absorb(rap_graph *graph, rap_node *node, rap_node *producer)
{
    node->op = producer->op;
    node->filter = producer->filter;
    node->out[1] = producer->out[1];
    for (int i = 0; i < RAP_INPUTS; i++)
        if (producer->in[i])
            node->in[i] = producer->in[i];
    rap_remove(graph, producer);
}

void rap_shrink_first(rap_node *node, rap_node *producer)
{
    const rap_node first = *producer, second = *node;
    rap_tensor *between = first.out[0];
    *producer = second;
    producer->in[0] = first.in[0];
    producer->out[0] = between;
    producer->previous = first.previous;
    producer->next = first.next;
    *node = first;
    node->in[0] = between;
    node->out[0] = second.out[0];
    node->previous = second.previous;
    node->next = second.next;
    between->h = second.out[0]->h;
    between->w = second.out[0]->w;
    between->c = first.in[0]->c;
}

void rap_fold(rap_graph *graph)
{
    rap_find_uses(graph);
    RAP_EACH_NODE (node, graph->program)
        if (node->op->fold && rap_graph_ok(graph))
            node->op->fold(graph, node);
}

static bool is_needed(rap_tensor *tensor)
{
    return tensor && (rap_root(tensor)->storage != RAP_SCRATCH || rap_root(tensor)->uses > 0);
}

static void drop_unread(rap_graph *graph)
{
    for (rap_tensor *tensor = graph->tensors; tensor; tensor = tensor->next)
        tensor->uses = 0;
    for (rap_node *node = graph->program->last; node; node = node->previous) {
        if (!is_needed(node->out[1]))
            node->out[1] = NULL;
        if (!node->out[1] && !is_needed(node->out[0]))
            rap_remove(graph, node);
        else
            for (int i = 0; i < RAP_INPUTS; i++)
                count_use(node->in[i]);
    }
}

void rap_optimise(rap_graph *graph)
{
    rap_fold(graph);
    RAP_EACH_NODE (node, graph->program) {
        node->out[0]->pinned = false;
    }
    drop_unread(graph);
    rap_find_uses(graph);
    RAP_EACH_NODE (node, graph->program)
        if (node->op->fuse && rap_graph_ok(graph))
            node->op->fuse(graph, node);
    rap_find_uses(graph);
    RAP_EACH_NODE (node, graph->program)
        if (node->op->lower && rap_graph_ok(graph))
            node->op->lower(graph, node);
}

void rap_contribute(rap_graph *graph, rap_tensor *input, rap_tensor *gradient)
{
    if (!input->varies)
        return;
    gradient = rap_convert(graph, gradient, input->type);
    input->gradient = input->gradient ? rap_add(graph, input->gradient, gradient) : gradient;
}

void rap_overrule(rap_tensor *tensor, rap_rule rule)
{
    tensor->rule = rule;
    tensor->pinned = true;
}

static void pass_through(rap_graph *graph, rap_node *node, rap_tensor *gradient)
{
    rap_contribute(graph, node->out[0]->rule.other, gradient);
}

void rap_pass_through(rap_tensor *tensor, rap_tensor *other)
{
    rap_overrule(tensor, (rap_rule){pass_through, .other = other});
    other->pinned = true;
}

static bool is_among(const rap_tensor *tensor, rap_tensor *const *tensors, size_t count)
{
    while (count > 0 && tensors[count - 1] != tensor)
        count--;
    return count > 0;
}

void rap_vary(rap_graph *graph, rap_tensor *const *inputs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        inputs[i]->pinned = true;
    rap_fold(graph);
    for (rap_tensor *tensor = graph->tensors; tensor; tensor = tensor->next) {
        tensor->varies = is_among(tensor, inputs, count);
        tensor->gradient = NULL;
    }
    RAP_EACH_NODE (node, graph->program)
        for (int i = 0; i < RAP_INPUTS; i++)
            if (node->in[i] && node->in[i]->varies)
                node->out[0]->varies = true;
}

void rap_differentiate(rap_graph *graph, rap_tensor *const *inputs, size_t count)
{
    for (rap_node *node = graph->program->last; node && rap_graph_ok(graph);
         node = node->previous) {
        rap_tensor *output = node->out[0];
        if (!output->gradient || is_among(output, inputs, count))
            continue;
        graph->member = node->member;
        if (output->rule.backward)
            output->rule.backward(graph, node, output->gradient);
        else if (node->op->backward)
            node->op->backward(graph, node, output->gradient);
        else
            rap_graph_fail(graph,
                           "the model has a layer with no gradient, so it can only be a victim");
    }
    graph->member = 0;
    for (size_t i = 0; i < count; i++)
        if (!inputs[i]->gradient) {
            rap_graph_fail(graph, "the model's output does not depend on its input");
            inputs[i]->gradient = rap_scratch_like(graph, inputs[i]);
        }
}

rap_tensor *rap_gradient(rap_graph *graph, rap_tensor *output, rap_tensor *seed, rap_tensor *input)
{
    rap_vary(graph, &input, 1);
    rap_contribute(graph, output, seed);
    rap_differentiate(graph, &input, 1);
    return input->gradient;
}
