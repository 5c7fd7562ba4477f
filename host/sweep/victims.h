/* The victims of a job. Each is read and hashed once, however many results it scores. */
#pragma once

#include "host/io/scores.h"
#include "host/sweep/fingerprint.h"
#include "host/sweep/victim.h"
#include "weights/digest.h"

typedef struct rap_cached_victim {
    const char *asked;         /* as the user wrote it */
    const char *name, *sha256; /* as results record them */
    rap_digest identity;       /* of the model with its defences */
    rap_digest model_identity; /* of the model alone */
    int classes;
    bool defended;
    bool resident;     /* its weights have room to stay in memory */
    rap_victim victim; /* its `model` is NULL while they are not there */
    rap_fingerprint fingerprint;
    bool has_fingerprint; /* at the size that it is compiled for */
    /* Its scores of the latest result, whose clean ones serve the next with the same `clean_key`.
     */
    rap_pool latest_pool;
    rap_scores latest;
    uint64_t clean_key;
    struct rap_cached_victim *next;
} rap_cached_victim;

/* Empty when zeroed. */
typedef struct {
    rap_pool pool;
    rap_cached_victim *first;
    size_t bytes; /* of the weights that stay in memory */
} rap_victim_cache;

/* Empty when zeroed. It lives as long as the cache. */
typedef struct {
    rap_cached_victim **items;
    size_t count;
} rap_victim_list;

/* Opens those of `names`, which are joined by commas or NULL, that the cache lacks. */
bool rap_victims_open(rap_victim_cache *cache, const char *names, rap_victim_list *list,
                      const rap_monitor *monitor, rap_error *error);

/* Checks that all have as many classes as `owner`, which is what to call their source. */
bool rap_victims_have_classes(rap_victim_list list, int classes, const char *owner,
                              rap_error *error);

/* Checks that those in memory take images of this size. Compiling checks the others. */
bool rap_victims_accept(rap_victim_list list, int height, int width, rap_error *error);

/* Reads the weights again if they are not in memory, and refuses them if they have changed. */
bool rap_victim_reload(rap_cached_victim *cached, const rap_monitor *monitor, rap_error *error);

/* That, and compiles it for these images unless it is. */
bool rap_victim_prepare(rap_cached_victim *cached, const rap_images *images, const char *device,
                        const rap_monitor *monitor, rap_error *error);

/* Frees what compiling took, and the weights if they have no room. */
void rap_victim_rest(rap_cached_victim *cached);

void rap_victims_close(rap_victim_cache *cache);
