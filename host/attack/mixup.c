#include "host/attack/mixup.h"

#include "kernels/blend.h"

typedef struct rap_mixing_site {
    rap_tensor *bank;
    rap_tensor *perturbation, *squares; /* FTM's, and the sum of its squares */
    struct rap_mixing_site *next;
} mixing_site;

static bool is_site(const rap_site *site, const rap_node *node)
{
    return node->op->kind == RAP_STEP_CONV &&
           (4 * node->out[0]->w <= site->clean->w || node->out[0]->h == 1);
}

/* A batch norm commutes with the mixing, but not with FTM's perturbation. */
static void fold_norms(rap_site *site, const rap_mixing *mixing)
{
    if (mixing->tuning == 0.0)
        rap_fold(site->graph);
}

static void deposit(rap_site *site, rap_mixing *mixing, size_t member)
{
    rap_graph *graph = site->graph;
    const rap_network *network = &site->networks[member];
    mixing_site **end = &mixing->sites[member];
    RAP_EACH_NETWORK_NODE (node, network->first, network) {
        if (!is_site(site, node) || !(*end = rap_graph_alloc(graph, 1, sizeof **end)))
            continue;
        (*end)->bank = rap_bank(graph, node->out[0], mixing->variants);
        rap_node *copy = rap_insert(graph, node->next, rap_plain_op(RAP_STEP_DEPOSIT), node->out[0],
                                    (*end)->bank);
        copy->in[1] = site->seats;
        copy->in[2] = site->variant;
        copy->params.mixup.variants = mixing->variants;
        end = &(*end)->next;
    }
}

void rap_mixing_prepare(rap_site *site, void *self)
{
    rap_mixing *mixing = self;
    rap_graph *graph = site->graph;
    mixing->sites =
        (mixing_site **)rap_graph_alloc(graph, site->model_count, sizeof *mixing->sites);
    rap_site_act(site, RAP_FOR_GROUP, mixing->variants, 0);
    rap_site_networks(
        site, mixing->each_variant ? mixing->each_variant(site, site->clean) : site->clean, false);
    fold_norms(site, mixing);
    for (size_t m = 0; m < site->model_count && rap_graph_ok(graph); m++)
        deposit(site, mixing, m);
    if (mixing->tuning == 0.0)
        return;
    rap_site_act(site, RAP_BEFORE, 1, 0);
    for (size_t m = 0; m < site->model_count && rap_graph_ok(graph); m++)
        for (mixing_site *s = mixing->sites[m]; s; s = s->next) {
            s->perturbation = rap_keep(rap_scratch_like(graph, s->bank));
            s->squares = rap_keep(rap_scratch(graph, RAP_F32, 1, 1, 1));
            rap_blend_to(graph, s->perturbation, (rap_blending){0});
            rap_blend_to(graph, s->squares, (rap_blending){0});
        }
}

static rap_tensor *mix(rap_graph *graph, rap_tensor *x, const rap_node *draw, rap_tensor *bank);

static void mix_backward(rap_graph *graph, rap_node *node, rap_tensor *gradient)
{
    const rap_node draw = {.out = {node->in[1], node->in[2]}};
    rap_contribute(graph, node->in[0], mix(graph, gradient, &draw, NULL));
}

static rap_tensor *mix(rap_graph *graph, rap_tensor *x, const rap_node *draw, rap_tensor *bank)
{
    static const rap_op op = {.kind = RAP_STEP_MIXUP, .backward = mix_backward};
    rap_node *node = rap_emit(graph, &op, x, rap_scratch_like(graph, x));
    node->in[1] = draw->out[0];
    node->in[2] = draw->out[1];
    node->in[3] = bank;
    return node->out[0];
}

/* Where the site fired, its perturbation takes a step down its own gradient. */
static void tune(rap_graph *graph, rap_node *node, rap_tensor *gradient)
{
    rap_tensor *perturbation = node->in[RAP_BLEND_Y], *squares = node->in[RAP_BLEND_BELOW];
    rap_tensor *fired = node->out[0]->rule.other;
    rap_blend_to(graph, perturbation,
                 (rap_blending){perturbation, gradient, node->in[RAP_BLEND_ABOVE], squares,
                                .when = fired, .keep = 1.0F, .factor = -node->params.blend.factor,
                                .tiny = node->params.blend.tiny, .reading = RAP_AS_SQUARES});
    rap_total(graph, perturbation, RAP_SUM_SQUARES, false, fired);
    rap_rejoin(graph, squares);
    rap_contribute(graph, node->in[RAP_BLEND_X], gradient);
}

static rap_tensor *perturb(rap_graph *graph, const rap_mixing *mixing, const mixing_site *s,
                           rap_tensor *x, rap_tensor *fired)
{
    x = rap_blend_to(graph, NULL,
                     (rap_blending){x, s->perturbation, rap_total_squares(graph, x), s->squares,
                                    .keep = 1.0F, .factor = (float)mixing->tuning, .tiny = 1e-7F,
                                    .reading = RAP_AS_SQUARES});
    rap_overrule(x, (rap_rule){tune, .other = fired});
    return x;
}

void rap_mixing_amend(rap_site *site, void *self, rap_network *network, size_t member)
{
    const rap_mixing *mixing = self;
    rap_graph *graph = site->graph;
    const mixing_site *s = mixing->sites[member];
    int place = 0;
    fold_norms(site, mixing);
    RAP_EACH_NETWORK_NODE (node, network->first, network) {
        rap_tensor *output = node->out[0];
        if (!is_site(site, node) || !rap_graph_ok(graph))
            continue;
        if (!s || rap_tensor_bytes(s->bank) != rap_tensor_bytes(output))
            break;
        rap_tensor *x = rap_divert(graph, node);
        rap_node *draw = rap_launch(graph, RAP_STEP_DRAW_MIXUP, site->subjects,
                                    rap_scratch(graph, RAP_I32, 1, 1, 2));
        draw->in[1] = site->seats;
        draw->in[2] = site->variant;
        draw->out[1] = rap_scratch(graph, RAP_F32, 1, 1, x->c);
        draw->params =
            (rap_params){.mixup = {rap_network_stream(RAP_STREAM_MIXUP, member, place++),
                                   mixing->variants, (float)mixing->chance, (float)mixing->share}};
        mix(graph, s->perturbation ? perturb(graph, mixing, s, x, draw->out[0]) : x, draw, s->bank);
        node = rap_rejoin(graph, output);
        s = s->next;
    }
    if (s)
        rap_graph_fail(graph, RAP_SAME_SIZE_NEEDED, "cfm");
}
