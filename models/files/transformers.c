/* ResNets and vision transformers as the transformers library stores them. */
#include <stdio.h>
#include <stdlib.h>

#include "models/files/config.h"

static bool is_text(json_t *config, const char *key, const char *expected)
{
    const char *text = json_string_value(json_object_get(config, key));
    return text && strcmp(text, expected) == 0;
}

static long number_of(json_t *config, const char *key)
{
    return (long)json_integer_value(json_object_get(config, key));
}

/* Leaves `name` empty for any other network. The weights' shapes confirm the guess. */
static void name_architecture(json_t *config, char name[64])
{
    static const struct {
        long width, heads;
        const char *name;
    } scales[] = {{192, 3, "tiny"}, {384, 6, "small"}, {768, 12, "base"}, {1024, 16, "large"}};
    if (is_text(config, "model_type", "resnet") && is_text(config, "hidden_act", "relu") &&
        !json_is_true(json_object_get(config, "downsample_in_first_stage")) &&
        !json_is_true(json_object_get(config, "downsample_in_bottleneck"))) {
        json_t *depths = json_object_get(config, "depths");
        long blocks = 0;
        for (size_t i = 0; i < 4; i++)
            blocks += (long)(json_integer_value(json_array_get(depths, i)) % 1000);
        snprintf(name, 64, "resnet%ld",
                 2 + blocks * (is_text(config, "layer_type", "basic") ? 2 : 3));
    }
    for (size_t i = 0; i < RAP_COUNT(scales) && is_text(config, "model_type", "vit") &&
                       is_text(config, "hidden_act", "gelu");
         i++)
        if (number_of(config, "hidden_size") == scales[i].width &&
            number_of(config, "num_attention_heads") == scales[i].heads)
            snprintf(name, 64, "vit_%s_patch%ld_%ld", scales[i].name,
                     number_of(config, "patch_size"), number_of(config, "image_size"));
}

rap_model *rap_transformers_model(const char *name, json_t *config, json_t *preprocessor,
                                  rap_error *error)
{
    char architecture[64] = "";
    name_architecture(config, architecture);
    if (!*architecture) {
        rap_error_set(error, RAP_INPUT, "it is not a standard ResNet or ViT; export it to ONNX");
        return NULL;
    }
    rap_model *model = rap_model_new(name, architecture, error);
    if (!model)
        return NULL;
    rap_model_set_outputs(model, (int)json_object_size(json_object_get(config, "id2label")));
    json_t *epsilon = json_object_get(config, "layer_norm_eps");
    model->epsilon = epsilon ? (float)json_number_value(epsilon) : model->epsilon;
    if (!json_is_false(json_object_get(preprocessor, "do_normalize")) &&
        !json_is_false(json_object_get(preprocessor, "do_rescale")) &&
        rap_read_triple(json_object_get(preprocessor, "image_mean"), model->mean) &&
        rap_read_triple(json_object_get(preprocessor, "image_std"), model->std))
        return model;
    rap_error_set(error, RAP_INPUT,
                  "its preprocessor must rescale, and normalise by an image_mean and an image_std");
    rap_model_free(model);
    return NULL;
}

/* '#' is a number, which is kept in order. '+' in a replacement is that number plus 1. */
static const char *const renamings[][2] = {
    {"resnet.embedder.embedder.convolution", "conv1"},
    {"resnet.embedder.embedder.normalization", "bn1"},
    {"resnet.encoder.stages.#.layers.#.layer.#.convolution", "layer+.#.conv+"},
    {"resnet.encoder.stages.#.layers.#.layer.#.normalization", "layer+.#.bn+"},
    {"resnet.encoder.stages.#.layers.#.shortcut.convolution", "layer+.#.downsample.0"},
    {"resnet.encoder.stages.#.layers.#.shortcut.normalization", "layer+.#.downsample.1"},
    {"classifier.1", "fc"},
    {"classifier", "head"},
    {"vit.embeddings.cls_token", "cls_token"},
    {"vit.embeddings.position_embeddings", "pos_embed"},
    {"vit.embeddings.patch_embeddings.projection", "patch_embed.proj"},
    {"vit.encoder.layer.#.layernorm_before", "blocks.#.norm1"},
    {"vit.encoder.layer.#.attention.attention", "blocks.#.attn"},
    {"vit.encoder.layer.#.attention.output.dense", "blocks.#.attn.proj"},
    {"vit.encoder.layer.#.layernorm_after", "blocks.#.norm2"},
    {"vit.encoder.layer.#.intermediate.dense", "blocks.#.mlp.fc1"},
    {"vit.encoder.layer.#.output.dense", "blocks.#.mlp.fc2"},
    {"vit.layernorm", "norm"},
};

/* Returns the rest of a name that starts with the pattern, or NULL. */
static const char *match(const char *name, const char *pattern, unsigned long *numbers)
{
    for (; *pattern; pattern++) {
        char *end = NULL;
        if (*pattern == '#')
            *numbers++ = strtoul(name, &end, 10);
        if (end ? end == name : *pattern != *name)
            return NULL;
        name = end ? end : name + 1;
    }
    return name;
}

bool rap_transformers_rename(rap_weights *weights, rap_error *error)
{
    for (size_t i = 0; i < weights->count; i++) {
        const char **name = &weights->entries[i].parameter.name, *rest = NULL;
        unsigned long numbers[3] = {0};
        size_t rule = 0;
        while (rule < RAP_COUNT(renamings) && !(rest = match(*name, renamings[rule][0], numbers)))
            rule++;
        if (!rest)
            continue;
        char start[128] = "";
        const unsigned long *number = numbers;
        for (const char *c = renamings[rule][1]; *c; c++) {
            const size_t used = strlen(start);
            if (*c == '#' || *c == '+')
                snprintf(start + used, sizeof start - used, "%lu", *number++ + (*c == '+'));
            else
                start[used] = *c;
        }
        if (!(*name = rap_pool_printf(&weights->pool, error, "%s%s", start, rest)))
            return false;
    }
    rap_weights_sort(weights);
    return true;
}
