/* ResNets and vision transformers as the transformers library stores them. */
#include <stdio.h>
#include <stdlib.h>

#include "models/files/config.h"

/* A key that is left out has that library's default. */
static const char *text_or(json_t *config, const char *key, const char *usual)
{
    json_t *value = json_object_get(config, key);
    if (!value)
        return usual;
    return json_is_string(value) ? json_string_value(value) : "";
}

static long side_or(json_t *config, const char *key, long usual)
{
    json_t *value = json_object_get(config, key);
    return value ? (long)rap_read_side(value) : usual;
}

static bool is_on(json_t *config, const char *key)
{
    json_t *value = json_object_get(config, key);
    return value && !json_is_null(value) && !json_is_false(value);
}

/* The weights' shapes confirm each of these names. */
static bool name_resnet(json_t *config, char name[64], rap_error *error)
{
    if (strcmp(text_or(config, "hidden_act", "relu"), "relu") != 0)
        return rap_fail(error, RAP_INPUT, "its 'hidden_act' is not relu");
    const bool basic = strcmp(text_or(config, "layer_type", "bottleneck"), "basic") == 0;
    if (is_on(config, "downsample_in_first_stage") ||
        (!basic && is_on(config, "downsample_in_bottleneck")))
        return rap_fail(error, RAP_INPUT, "it downsamples elsewhere than a standard ResNet");
    json_t *depths = json_object_get(config, "depths");
    long blocks = depths ? 0 : 3 + 4 + 6 + 3;
    for (size_t i = 0; i < 4; i++)
        blocks += (long)(json_integer_value(json_array_get(depths, i)) % 1000);
    snprintf(name, 64, "resnet%ld", 2 + blocks * (basic ? 2 : 3));
    return true;
}

static bool name_vit(json_t *config, char name[64], rap_error *error)
{
    static const struct {
        long width, heads;
        const char *name;
    } scales[] = {{192, 3, "tiny"}, {384, 6, "small"}, {768, 12, "base"}, {1024, 16, "large"}};
    if (strcmp(text_or(config, "hidden_act", "gelu"), "gelu") != 0)
        return rap_fail(error, RAP_INPUT, "its 'hidden_act' is not gelu");
    if (is_on(config, "is_causal"))
        return rap_fail(error, RAP_INPUT, "'is_causal' is set");
    for (size_t i = 0; i < RAP_COUNT(scales); i++)
        if (side_or(config, "hidden_size", 768) == scales[i].width &&
            side_or(config, "num_attention_heads", 12) == scales[i].heads) {
            snprintf(name, 64, "vit_%s_patch%ld_%ld", scales[i].name,
                     side_or(config, "patch_size", 16), side_or(config, "image_size", 224));
            return true;
        }
    return rap_fail(error, RAP_INPUT, "its width and heads are not those of a standard ViT");
}

static bool name_architecture(json_t *config, char name[64], rap_error *error)
{
    const char *type = text_or(config, "model_type", "");
    if (json_object_get(json_object_get(config, "auto_map"), "AutoModelForImageClassification"))
        return rap_fail(error, RAP_INPUT, "'auto_map' names code of its own");
    if (strcmp(type, "resnet") == 0)
        return name_resnet(config, name, error);
    if (strcmp(type, "vit") == 0)
        return name_vit(config, name, error);
    return rap_fail(error, RAP_INPUT, "its 'model_type' is '%s'", type);
}

static bool apply_config(rap_model *model, json_t *config, rap_error *error)
{
    /* That library leaves id2label out for two classes, which are its default. */
    json_t *names = json_object_get(config, "id2label");
    const long classes =
        json_is_object(names) ? (long)json_object_size(names) : side_or(config, "num_labels", 2);
    if (classes < 0 || classes > RAP_MAX_CONFIG_CLASSES)
        return rap_fail(error, RAP_INPUT, "%ld is not a number of classes", classes);
    rap_model_set_outputs(model, (int)classes);
    model->from_transformers = true;
    if (strcmp(text_or(config, "model_type", ""), "vit") != 0)
        return true;
    json_t *epsilon = json_object_get(config, "layer_norm_eps");
    if (epsilon && (!json_is_number(epsilon) || json_number_value(epsilon) < 0))
        return rap_fail(error, RAP_INPUT, "'layer_norm_eps' must be a number, and not negative");
    model->epsilon = epsilon ? (float)json_number_value(epsilon) : 1e-12F;
    return true;
}

rap_model *rap_transformers_model(const char *name, json_t *config, rap_error *error)
{
    char architecture[64] = "";
    if (!name_architecture(config, architecture, error)) {
        rap_error_prefix(error, "it is not a standard ResNet or ViT, so export it to ONNX");
        return NULL;
    }
    rap_model *model = rap_model_new(name, architecture, error);
    if (model && apply_config(model, config, error))
        return model;
    rap_model_free(model);
    return NULL;
}

/* These classes resize, crop, rescale and normalise. Others do more: MobileViT's swaps the
 * channels, and EfficientNet's normalises twice. */
static bool check_processor(json_t *processor, rap_error *error)
{
    static const char *const plain[] = {"ViT", "ConvNext", "DeiT", "Beit", "Bit", "CLIP"};
    if (!json_is_object(processor))
        return rap_fail(error, RAP_INPUT, "it is not a mapping");
    if (is_on(processor, "do_pad") || is_on(processor, "auto_map"))
        return rap_fail(error, RAP_INPUT,
                        "'do_pad' and 'auto_map' are not supported; export the model to ONNX with "
                        "its preprocessing");
    const char *type = text_or(processor, "image_processor_type",
                               text_or(processor, "feature_extractor_type", "ViTImageProcessor"));
    const char *ending = strstr(type, "ImageProcessor");
    ending = ending ? ending : strstr(type, "FeatureExtractor");
    for (size_t i = 0; i < RAP_COUNT(plain); i++)
        if (strncmp(type, plain[i], strlen(plain[i])) == 0 && ending == type + strlen(plain[i]))
            return true;
    return rap_fail(error, RAP_INPUT,
                    "the processor '%s' is not supported; export the model to ONNX with its "
                    "preprocessing",
                    type);
}

/* A step is on unless the file says otherwise. */
static bool read_switch(json_t *processor, const char *key, bool *on, rap_error *error)
{
    json_t *value = json_object_get(processor, key);
    *on = !json_is_false(value);
    return !value || json_is_boolean(value) ||
           rap_fail(error, RAP_INPUT, "'%s' must be true or false", key);
}

static bool read_channels(json_t *processor, const char *key, float values[3], rap_error *error)
{
    json_t *value = json_object_get(processor, key);
    if (!json_is_number(value))
        return rap_read_triple(value, values) ||
               rap_fail(error, RAP_INPUT, "'%s' must be one number or three", key);
    for (int c = 0; c < 3; c++)
        values[c] = (float)json_number_value(value);
    return true;
}

bool rap_transformers_preprocess(rap_model *model, json_t *processor, rap_error *error)
{
    bool rescales = false, normalises = false;
    if (!check_processor(processor, error) ||
        !read_switch(processor, "do_rescale", &rescales, error) ||
        !read_switch(processor, "do_normalize", &normalises, error))
        return false;
    float mean[3] = {0, 0, 0}, std[3] = {1, 1, 1};
    if (normalises && (!read_channels(processor, "image_mean", mean, error) ||
                       !read_channels(processor, "image_std", std, error)))
        return false;

    /* The processor takes bytes, and our mean and std are for images from 0 to 1. */
    json_t *factor = json_object_get(processor, "rescale_factor");
    double white = 255.0;
    if (rescales)
        white = factor ? 255.0 * json_number_value(factor) : 1.0;
    if (white <= 0)
        return rap_fail(error, RAP_INPUT, "'rescale_factor' must be a positive number");
    for (int c = 0; c < 3; c++) {
        model->mean[c] = (float)(mean[c] / white);
        model->std[c] = (float)(std[c] / white);
    }
    return true;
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
