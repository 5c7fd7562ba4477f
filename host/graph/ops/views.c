/* Operators that only say where values lie. They stay nodes through the passes, and then turn into
 * views, with a copy only where a tensor cannot be part of another. */
#include "host/graph/ops.h"
#include "host/graph/passes.h"

static void copy_before(rap_graph *graph, rap_node *node, rap_tensor *from, rap_tensor *to)
{
    rap_insert(graph, node, rap_plain_op(RAP_STEP_POINTWISE), from, to);
}

static void concat_backward(rap_graph *graph, rap_node *node, rap_tensor *gradient)
{
    rap_contribute(graph, node->in[0], rap_channels(graph, gradient, 0, node->in[0]->c));
    rap_contribute(graph, node->in[1],
                   rap_channels(graph, gradient, node->in[0]->c, node->in[1]->c));
}

/* Producers write straight into the output, so a growing chain of these is never copied. */
static void concat_lower(rap_graph *graph, rap_node *node)
{
    for (int i = 0, channel = 0; i < 2; channel += node->in[i++]->c) {
        rap_tensor *part = node->in[i];
        if (part->storage == RAP_SCRATCH && !part->parent && !part->needs_dense) {
            part->parent = node->out[0];
            part->channel = channel;
        } else {
            copy_before(graph, node, part, rap_channels(graph, node->out[0], channel, part->c));
        }
    }
    rap_remove(graph, node);
}

rap_tensor *rap_concat(rap_graph *graph, rap_tensor *a, rap_tensor *b)
{
    static const rap_op op = {
        .kind = RAP_STEP_VIEW, .backward = concat_backward, .lower = concat_lower};
    if (!a)
        return b;
    if (a->h != b->h || a->w != b->w || a->type != b->type)
        rap_graph_fail(graph, "cannot join %dx%d and %dx%d tensors", a->h, a->w, b->h, b->w);
    rap_node *node = rap_emit(graph, &op, a, rap_scratch(graph, a->type, a->h, a->w, a->c + b->c));
    node->in[1] = b;
    return node->out[0];
}

static void reshape_backward(rap_graph *graph, rap_node *node, rap_tensor *gradient)
{
    rap_tensor *x = node->in[0];
    rap_contribute(graph, x, rap_reshape(graph, gradient, x->h, x->w, x->c));
}

static void reshape_lower(rap_graph *graph, rap_node *node)
{
    rap_tensor *x = node->in[0], *output = node->out[0];
    if (rap_is_dense(x) && output->storage == RAP_SCRATCH) {
        output->parent = x;
    } else {
        rap_tensor *same_memory = rap_scratch_like(graph, x);
        same_memory->parent = rap_graph_ok(graph) ? output : NULL;
        copy_before(graph, node, x, same_memory);
    }
    rap_remove(graph, node);
}

rap_tensor *rap_reshape(rap_graph *graph, rap_tensor *x, int h, int w, int c)
{
    static const rap_op op = {
        .kind = RAP_STEP_VIEW, .dense = true, .backward = reshape_backward, .lower = reshape_lower};
    if (x->h == h && x->w == w && x->c == c)
        return x;
    if ((double)h * w * c != (double)x->h * x->w * x->c)
        rap_graph_fail(graph, "cannot reshape %dx%dx%d to %dx%dx%d", x->h, x->w, x->c, h, w, c);
    return rap_emit(graph, &op, x, rap_scratch(graph, x->type, h, w, c))->out[0];
}
