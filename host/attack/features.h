/* Objectives <W, F> on one layer F of each member, which need the network only that far. */
#pragma once

#include "host/attack/layers.h"

typedef struct {
    const char *layer; /* the first of these names that a member has */
    long probes;
    int score;
    const char *key;      /* of the setting that names the layer */
    rap_tensor **weights; /* W, by member */
} rap_features;

extern const char *const rap_feature_scores[];

#define RAP_FEATURE_LAYERS "layer2,Mixed_5b,conv3_3,conv2d_4a,denseblock3"

/* For a method whose struct starts with a rap_features. */
#define RAP_LAYER_OPTION(layers)                                                                   \
    {"layer",                                                                                      \
     RAP_TEXT,                                                                                     \
     offsetof(rap_features, layer),                                                                \
     .preset = (layers),                                                                           \
     .placeholder = "NAMES",                                                                       \
     .help = "the first of these layers that a surrogate has"}
#define RAP_PROBE_OPTIONS(layers, count, scored)                                                   \
    RAP_LAYER_OPTION(layers),                                                                      \
        {"probes",                                                                                 \
         RAP_INT,                                                                                  \
         offsetof(rap_features, probes),                                                           \
         .preset = (count),                                                                        \
         .min = 1,                                                                                 \
         .max = 1e4,                                                                               \
         .help = "images at which the layer's gradient is summed"},                                \
        {"score",                                                                                  \
         RAP_CHOICE,                                                                               \
         offsetof(rap_features, score),                                                            \
         .preset = (scored),                                                                       \
         .choices = rap_feature_scores,                                                            \
         .help = "whose gradient that is"}
#define RAP_PROBE_HOOKS                                                                            \
    .implies = "mi", .role = RAP_ROLE_FEATURES, .brief = true,                                     \
    .defaults = RAP_DEFAULTS("di.preset", "transferattack"), .objective = rap_features_gradient

/* A `resolve` hook for probes that cost one gradient each. */
bool rap_features_resolve(void *self, rap_config *run, rap_error *error);

/* Finds the layer in each of the site's networks. False if the graph has failed. */
bool rap_features_find(rap_site *site, const rap_features *features, rap_tensor **layers);

/* Ends the current program, which makes a probe `image`, by adding up the score's gradient at the
 * layers. `also`, if given, may append more. A second program sets W to that sum over its length.
 */
void rap_features_probe(rap_site *site, rap_features *features, const char *key, rap_tensor *image,
                        void (*also)(rap_site *site, void *self, rap_tensor *image));

/* An `objective` hook. */
rap_tensor *rap_features_gradient(rap_site *site, void *self, rap_tensor *input);
