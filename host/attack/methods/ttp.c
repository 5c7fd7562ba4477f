/* One pass of a generator that was trained for the target class, blurred and projected. */
#include "host/attack/site.h"

typedef struct {
    const char *generator;
} ttp_config;

static const rap_option ttp_options[] = {
    {"generator", RAP_TEXT, offsetof(ttp_config, generator), .preset = "ttp_{surrogate}_{target}",
     .placeholder = "MODEL",
     .help = "what tools/convert made of it; both words in braces are filled in"},
    {0},
};

static bool ttp_resolve(void *config, rap_config *run, rap_error *error)
{
    (void)config;
    run->schedule.idle = true;
    run->schedule.after = 1;
    run->schedule.fp32_only = true; /* its output is the result, and no sign hides its rounding */
    if (run->precision != RAP_PRECISION_AUTO && run->precision != RAP_PRECISION_FP32)
        return rap_fail(error, RAP_INPUT, "ttp runs in fp32 only, not in %s; use --precision auto",
                        rap_precision_names[run->precision]);
    return run->stage_count == 1 ||
           rap_fail(error, RAP_INPUT,
                    "ttp takes no gradient, so it cannot be combined with other methods");
}

static const char *fill_in(rap_graph *graph, const char *text, const char *word, const char *value)
{
    const char *at = text ? strstr(text, word) : NULL;
    return at ? rap_pool_printf(&graph->pool, &graph->error, "%.*s%s%s", (int)(at - text), text,
                                value, at + strlen(word))
              : text;
}

static rap_model *open_generator(rap_site *site, const char *name)
{
    rap_graph *graph = site->graph;
    const char *target = site->config.target;
    if (!target || target[strspn(target, "0123456789")]) {
        rap_graph_fail(graph, "a generator serves one class, so ttp needs --target CLASS");
        return NULL;
    }
    name = fill_in(graph, fill_in(graph, name, "{target}", target), "{surrogate}",
                   site->models[0]->name);
    rap_model *model = name ? rap_model_open(name, NULL, &graph->error) : NULL;
    if (model && model->architecture != rap_generators)
        rap_graph_fail(graph, "%s is not a TTP generator", name);
    return model;
}

static void ttp_prepare(rap_site *site, void *config)
{
    rap_graph *graph = site->graph;
    site->generator = open_generator(site, ((const ttp_config *)config)->generator);
    if (!rap_graph_ok(graph))
        return;
    rap_site_act(site, RAP_AFTER, 1, 1);
    rap_tensor *image = rap_model_build(graph, site->generator, site->clean).logits;
    rap_node *blur =
        rap_launch(graph, RAP_STEP_BLUR, rap_multiply(graph, image, 255.0F), site->iterate);
    blur->params = (rap_params){.blur = {3, {0.274068619F, 0.451862762F, 0.274068619F}}};
}

const rap_method rap_method_ttp = {
    .name = "ttp",
    .summary = "transferable targeted perturbations: one pass of a trained generator",
    .paper = "Naseer et al., ICCV 2021",
    .variants = "TransferAttack does not clip the result to the range of pixels.",
    .options = ttp_options,
    .resolve = ttp_resolve,
    .prepare = ttp_prepare,
};
