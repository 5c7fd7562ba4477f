#include "host/graph/graph.h"

void *rap_graph_alloc(rap_graph *graph, size_t count, size_t size)
{
    return rap_graph_ok(graph) ? rap_pool_alloc(&graph->pool, count, size, &graph->error) : NULL;
}

rap_program *rap_graph_program(rap_graph *graph)
{
    rap_program *program = rap_graph_alloc(graph, 1, sizeof *program);
    if (program) {
        program->next = graph->programs;
        graph->programs = program;
    }
    graph->program = program ? program : &graph->spare_program;
    return graph->program;
}

rap_tensor *rap_scratch(rap_graph *graph, rap_type type, int h, int w, int c)
{
    if (h < 1 || w < 1 || c < 1)
        rap_graph_fail(graph, "the image is too small for this network; raise --size");
    else if ((double)h * w * c > INT32_MAX)
        rap_graph_fail(graph, "the image is too large for this network; lower --size");
    rap_tensor *tensor = rap_graph_alloc(graph, 1, sizeof *tensor);
    if (!tensor) {
        graph->spare_tensor = (rap_tensor){.h = 1, .w = 1, .c = 1};
        return &graph->spare_tensor;
    }
    *tensor = (rap_tensor){.type = type, .h = h, .w = w, .c = c, .next = graph->tensors};
    graph->tensors = tensor;
    return tensor;
}

rap_tensor *rap_scratch_like(rap_graph *graph, const rap_tensor *model)
{
    return rap_scratch(graph, model->type, model->h, model->w, model->c);
}

rap_tensor *rap_constant(rap_graph *graph, rap_type type, int count, int h, int w, int c,
                         const void *values)
{
    rap_tensor *tensor = rap_scratch(graph, type, h, w, c);
    tensor->storage = RAP_CONSTANT;
    tensor->count = count;
    tensor->host = values;
    return tensor;
}

rap_tensor *rap_bank(rap_graph *graph, const rap_tensor *model, int entries_each)
{
    return rap_constant(graph, model->type, -entries_each, model->h, model->w, model->c, NULL);
}

rap_tensor *rap_keep(rap_tensor *tensor)
{
    rap_root(tensor)->storage = RAP_STATE;
    return tensor;
}

rap_tensor *rap_channels(rap_graph *graph, rap_tensor *tensor, int first, int count)
{
    rap_tensor *view = rap_scratch(graph, tensor->type, tensor->h, tensor->w, count);
    if (rap_graph_ok(graph)) {
        view->parent = tensor;
        view->channel = first;
    }
    return view;
}

rap_node *rap_insert(rap_graph *graph, rap_node *next, const rap_op *op, rap_tensor *input,
                     rap_tensor *output)
{
    rap_node *node = rap_graph_alloc(graph, 1, sizeof *node);
    if (!node)
        node = &graph->spare_node;
    *node = (rap_node){
        .op = op,
        .in = {input},
        .out = {output},
        .member = op->kind < RAP_STEP_PRESENT || op->kind >= RAP_STEP_CONV ? graph->member : 0};
    if (node != &graph->spare_node) {
        node->next = next;
        node->previous = next ? next->previous : graph->program->last;
        *(node->previous ? &node->previous->next : &graph->program->first) = node;
        *(next ? &next->previous : &graph->program->last) = node;
    }
    if (node->member == RAP_AS_NEIGHBOURS)
        node->member = (int)rap_max(rap_max(next ? next->member : 0, 1),
                                    node->previous ? node->previous->member : 0);
    return node;
}

rap_node *rap_emit(rap_graph *graph, const rap_op *op, rap_tensor *input, rap_tensor *output)
{
    return rap_insert(graph, graph->before, op, input, output);
}

rap_tensor *rap_divert(rap_graph *graph, rap_node *node)
{
    graph->before = node->next;
    return node->out[0] = rap_scratch_like(graph, node->out[0]);
}

rap_node *rap_rejoin(rap_graph *graph, rap_tensor *output)
{
    rap_node *last = graph->before ? graph->before->previous : graph->program->last;
    graph->before = NULL;
    last->out[0] = output;
    return last;
}

void rap_remove(rap_graph *graph, rap_node *node)
{
    *(node->previous ? &node->previous->next : &graph->program->first) = node->next;
    *(node->next ? &node->next->previous : &graph->program->last) = node->previous;
}
