/* Transformations of the graph's current program, and the helpers that operators' hooks use. */
#pragma once

#include "host/graph/graph.h"

/* Appends the backward pass from `output`, whose gradient is `seed`, and returns the gradient at
 * `input`. Both must be state or otherwise in use, or folding may remove them. */
rap_tensor *rap_gradient(rap_graph *graph, rap_tensor *output, rap_tensor *seed, rap_tensor *input);

/* The same in steps, for several inputs or outputs: name the inputs, contribute to the outputs, and
 * differentiate. Each input's `gradient` then holds its own. */
void rap_vary(rap_graph *graph, rap_tensor *const *inputs, size_t count);
void rap_differentiate(rap_graph *graph, rap_tensor *const *inputs, size_t count);

/* Gives a tensor a backward rule of its own. */
void rap_overrule(rap_tensor *tensor, rap_rule rule);

/* A rule that hands the gradient, as it is, to `other`. */
void rap_pass_through(rap_tensor *tensor, rap_tensor *other);

/* For a backward rule: adds to the gradient of one of the node's inputs. */
void rap_contribute(rap_graph *graph, rap_tensor *input, rap_tensor *gradient);

/* Sets every tensor's `producer`, `uses` and `needs_dense`. */
void rap_find_uses(rap_graph *graph);

/* Runs every operator's fold hook. */
void rap_fold(rap_graph *graph);

/* Folds, drops what nothing reads, fuses and lowers. */
void rap_optimise(rap_graph *graph);

/* For a hook: the producer of the node's input `slot`, if nothing else needs that value. */
rap_node *rap_sole_producer(const rap_node *node, int slot);

/* For a hook: makes `node` do the work of `producer`, whose operator, inputs, filter and second
 * output it takes over. The caller merges the params. */
void rap_absorb(rap_graph *graph, rap_node *node, rap_node *producer);

/* For a hook: exchanges a node that reduces the pixels with its producer, which works on each pixel
 * alone and has no other input. */
void rap_shrink_first(rap_node *node, rap_node *producer);

/* Whether every one of the `earlier` parts applies before all of the `later` ones. */
static inline bool rap_parts_in_order(unsigned earlier, unsigned later)
{
    return !later || earlier < (later & -later);
}
