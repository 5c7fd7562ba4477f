#include "host/attack/protocol.h"

#include <stdio.h>

static bool follows_library(const rap_config *config)
{
    return config->protocol == RAP_PROTOCOL_TRANSFERATTACK;
}

/* There, every attack but three is built on MI. */
bool rap_protocol_amend_methods(const rap_config *config, uint64_t *chosen, rap_error *error)
{
    uint64_t exempt = 0, plain = 0, momentum = 0;
    if (!rap_methods_parse("fgsm+ttp", &exempt, error) || !rap_methods_parse("i", &plain, error) ||
        !rap_methods_parse("mi", &momentum, error))
        return false;
    if (follows_library(config) && !(*chosen & (exempt | plain)))
        *chosen |= momentum;
    return true;
}

/* The library loads other weights under these names, and enlarges Inception's input. */
static const char *library_model(const char *name, int length)
{
    static const char *const names[][2] = {{"resnet50", "resnet50_v2"},
                                           {"inception_v3", "inception_v3_resized"},
                                           {"vit_base_patch16_224", "vit_base_patch16_224_v2"}};
    for (size_t i = 0; i < RAP_COUNT(names); i++)
        if (strncasecmp(names[i][0], name, length) == 0 && !names[i][0][length])
            return names[i][1];
    return NULL;
}

/* A model is the last word of each item, after any defences. */
static bool rename_models(const rap_config *config, const char **list, rap_error *error)
{
    const char *renamed = "";
    for (const char *word = *list; word && *word && renamed;) {
        const int length = (int)strcspn(word, ",+ "), gap = word[length] != '\0';
        const char *other = word[length] == '+' ? NULL : library_model(word, length);
        renamed = rap_pool_printf(rap_settings_pool(config->settings), error, "%s%.*s%.*s", renamed,
                                  other ? (int)strlen(other) : length, other ? other : word, gap,
                                  word + length);
        word += length + gap;
    }
    *list = *list ? renamed : NULL;
    return renamed != NULL;
}

bool rap_protocol_apply(rap_config *config, rap_error *error)
{
    const char *const *brief = RAP_DEFAULTS("iterations", "10", "step", "eps/10");
    RAP_EACH_USE (use, config)
        rap_config_default(config, use->method->brief ? brief : NULL);
    RAP_EACH_USE (use, config)
        rap_config_default(config, use->method->defaults);
    if (config->protocol == RAP_PROTOCOL_TEN_TARGETS)
        rap_config_default(config, RAP_DEFAULTS("size", "224", "crop", "224/256"));
    if (!follows_library(config))
        return true;
    rap_config_default(config, RAP_DEFAULTS("size", "224", "loss", "ce", "di.preset",
                                            "transferattack", "ti.size", "15"));
    rap_config_default(config, config->targeted ? RAP_DEFAULTS("iterations", "300", "step", "2/255")
                                                : brief);
    RAP_EACH_USE (use, config)
        rap_config_default(config, use->method->library_defaults);
    return rename_models(config, &config->surrogate, error) &&
           rename_models(config, &config->victims, error);
}

const char *rap_protocol_victims(const rap_config *config)
{
    return follows_library(config)
               ? "resnet50_v2,vgg16,mobilenet_v2,inception_v3_resized,vit_base_patch16_224_v2,"
                 "pit_b_224,visformer_small,swin_tiny_patch4_window7_224"
               : NULL;
}
