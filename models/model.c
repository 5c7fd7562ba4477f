#include "models/model.h"

#include <math.h>
#include <stdlib.h>

#include "host/base/option.h"
#include "host/graph/ops.h"
#include "models/files/identity.h"

const rap_architecture *const rap_families[] = {
    rap_resnets, rap_densenets, rap_vggs,       rap_inceptions, rap_nasnets,
    rap_vits,    rap_purifiers, rap_generators, rap_toys,       NULL};

static const rap_architecture *find_architecture(const char *name, rap_error *error)
{
    rap_suggestion suggestion = {.word = name};
    for (const rap_architecture *const *family = rap_families; *family; family++)
        for (const rap_architecture *architecture = *family; architecture->name; architecture++) {
            if (strcmp(architecture->name, name) == 0)
                return architecture;
            rap_suggest(&suggestion, architecture->name);
        }
    rap_error_set(error, RAP_INPUT, "the architecture '%s' is not built in (see 'rap models')%s",
                  name, suggestion.hint);
    return NULL;
}

rap_model *rap_model_new(const char *name, const char *architecture, rap_error *error)
{
    const rap_architecture *found = find_architecture(architecture, error);
    return found ? rap_model_of(name, found, error) : NULL;
}

rap_model *rap_model_of(const char *name, const rap_architecture *found, rap_error *error)
{
    rap_model *model = rap_alloc(1, sizeof *model, error);
    if (!model)
        return NULL;
    *model = (rap_model){.architecture = found,
                         .epsilon = found->epsilon,
                         .size = found->size,
                         .mean = {0.485F, 0.456F, 0.406F},
                         .std = {0.229F, 0.224F, 0.225F}};
    rap_model_set_outputs(model, 1000);
    model->name = model->source = rap_pool_printf(&model->weights.pool, error, "%s", name);
    if (model->name)
        return model;
    rap_model_free(model);
    return NULL;
}

static rap_model *open_random(const char *architecture, rap_error *error)
{
    rap_model *model = rap_model_new(architecture, architecture, error);
    if (model && rap_weights_random(&model->weights, error) &&
        (model->name = rap_pool_printf(&model->weights.pool, error, "random:%s", architecture))) {
        model->source = "random";
        return model;
    }
    rap_model_free(model);
    return NULL;
}

rap_model *rap_model_open(const char *name, const rap_monitor *monitor, rap_error *error)
{
    const char *const random = "random:";
    const bool is_random = strncmp(name, random, strlen(random)) == 0;
#ifdef RAP_CORE_ONLY
    (void)monitor;
    if (is_random)
        return open_random(name + strlen(random), error);
    rap_error_set(error, RAP_INPUT,
                  "the core build reads no weight files; use random:ARCHITECTURE");
    return NULL;
#else
    rap_model *model = is_random ? open_random(name + strlen(random), error)
                                 : rap_model_load(name, monitor, error);
    if (model && (*model->identity || rap_model_identify(model, error)))
        return model;
    rap_model_free(model);
    return NULL;
#endif
}

rap_model *rap_model_wrap(const char *architecture, int classes, const float mean[3],
                          const float std[3], const rap_parameter *parameters, size_t count,
                          rap_error *error)
{
    rap_model *model = rap_model_new(architecture, architecture, error);
    if (!model)
        return NULL;
    rap_model_set_outputs(model, classes);
    memcpy(model->mean, mean, sizeof model->mean);
    memcpy(model->std, std, sizeof model->std);
    if (rap_weights_index(&model->weights, parameters, count, error) &&
        rap_model_check(model, error))
        return model;
    rap_model_free(model);
    return NULL;
}

int rap_model_classes(const rap_model *model)
{
    return model->classes;
}

int rap_model_channels(const rap_model *model)
{
    return model->grey ? 1 : 3;
}

void rap_model_free(rap_model *model)
{
    if (model)
        rap_pool_free(&model->weights.pool);
    free(model);
}

void rap_model_set_outputs(rap_model *model, int outputs)
{
    model->outputs = model->architecture->purifier ? 0 : outputs;
    model->classes = model->outputs == 1001 ? 1000 : model->outputs;
}

void rap_model_fixed_shape(const rap_model *model, int *height, int *width)
{
    const rap_architecture *architecture = model->architecture;
    const int side =
        architecture->fixed_size ? architecture->size : (model->resizes ? model->size : 0);
    *height = model->fixed_height ? model->fixed_height : side;
    *width = model->fixed_width ? model->fixed_width : side;
}

int rap_model_fixed_size(const rap_model *model)
{
    int height = 0, width = 0;
    rap_model_fixed_shape(model, &height, &width);
    return height > width ? height : width;
}

static bool is_proved_at(const rap_model *model, int height, int width)
{
    for (size_t i = 0; i < RAP_MOST_PROVED_SIZES; i++)
        if (model->proved_sizes[i][0] == height && model->proved_sizes[i][1] == width)
            return true;
    return false;
}

rap_network rap_model_build(rap_graph *graph, rap_model *model, rap_tensor *image)
{
    const rap_architecture *architecture = model->architecture;
    int height = 0, width = 0;
    if (!is_proved_at(model, image->h, image->w))
        rap_model_fixed_shape(model, &height, &width);
    if (model->grey)
        image = rap_greyscale(graph, image);
    image = rap_resize(graph, image, height ? height : image->h, width ? width : image->w);
    image = rap_normalise(graph, image, model->mean, model->std);
    rap_network network = {model, .first = graph->program->last};
    rap_builder builder = {graph, model, model->epsilon, &network};
    graph->member = ++graph->program->members;
    network.logits = architecture->build(&builder, architecture->variant, image);
    graph->member = 0;
    if (model->outputs != model->classes) {
        rap_tensor *row = rap_reshape(graph, network.logits, 1, model->outputs, 1);
        network.logits = rap_reshape(graph, rap_shift_pixels(graph, row, -1, model->classes), 1, 1,
                                     model->classes);
    }
    return network;
}

bool rap_model_is_classifier(const rap_model *model, rap_error *error)
{
    return !model->architecture->purifier ||
           rap_fail(error, RAP_INPUT,
                    model->architecture == rap_generators
                        ? "%s is a generator; name it with --method ttp --set ttp.generator=%s"
                        : "%s is a purifier; put it before a victim, as in nrp:%s+resnet50",
                    model->name, model->name);
}

bool rap_model_accepts(rap_model *model, int height, int width, rap_error *error)
{
    rap_graph graph = {.precision = RAP_F32};
    rap_graph_program(&graph);
    rap_model_build(&graph, model, rap_scratch(&graph, RAP_F32, height, width, 3));
    rap_pool_free(&graph.pool);
    *error = rap_graph_ok(&graph) ? *error : graph.error;
    return rap_graph_ok(&graph);
}

bool rap_model_check_preprocessing(const rap_model *model, rap_error *error)
{
    if (model->classes < 2 && !model->architecture->purifier)
        return rap_fail(error, RAP_INPUT, "a classifier needs at least 2 classes, not %d",
                        model->classes);
    for (int c = 0; c < 3; c++)
        if (!isfinite(model->mean[c]) || !isfinite(model->std[c]) || model->std[c] <= 0.0F)
            return rap_fail(error, RAP_INPUT, "mean must be finite and std positive");

    return true;
}

bool rap_model_check(rap_model *model, rap_error *error)
{
    if (!rap_model_check_preprocessing(model, error))
        return false;
    const rap_architecture *architecture = model->architecture;
    if (rap_model_accepts(model, architecture->size, architecture->size, error)) {
        /* A deeper network's file holds every tensor of a shallower one, so leftovers matter. */
        const char *unused = rap_weights_unused(&model->weights, architecture->ignored);
        if (!unused)
            return true;
        rap_error_set(error, RAP_INPUT, "tensor '%s' has no place in it", unused);
    }
    return rap_fail_in(error, "not the weights of a %s", model->architecture->name);
}
