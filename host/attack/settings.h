/* The table of general options, and the step from users' settings to a checked configuration. */
#pragma once

#include "host/attack/budget.h"
#include "host/attack/method.h"
#include "host/graph/engine.h"
#include "models/ensemble.h"

/* rap_option.uses: the commands that take an option, whether it is part of a result's key, and
 * whether its value is a list. */
enum {
    RAP_FOR_ATTACK = 1,
    RAP_FOR_EVAL = 2,
    RAP_FOR_BENCH = 4,
    RAP_FOR_SELFTEST = 8,
    RAP_KEYED = 16,
    RAP_FOR_FLATNESS = 32,
    RAP_LISTED = 64,
    RAP_FOR_LOOP = 128 /* rap_attack_new() */
};

extern const rap_option rap_options[];

enum { RAP_LOSS_AUTO, RAP_LOSS_CE, RAP_LOSS_LOGIT };
enum { RAP_ORDER_AUTO, RAP_ORDER_TEXT };
enum { RAP_PROTOCOL_RAP, RAP_PROTOCOL_TRANSFERATTACK, RAP_PROTOCOL_TEN_TARGETS };
enum { RAP_MOST_STAGES = 32, RAP_MOST_SNAPSHOTS = 100, RAP_LARGEST_SIDE = 4096 };

typedef struct {
    const rap_method *method;
    union {
        char bytes[128];
        max_align_t aligned;
    } config; /* the struct that the method's options describe */
} rap_stage_use;

/* Text is borrowed from the settings. */
struct rap_config {
    const char *surrogate, *victims, *method, *target, *labels, *clean, *device, *weights,
        *responses, *synonyms, *snapshots;
    bool targeted, label_check;
    double eps, step, scale, crop;
    long iterations, size, limit, seed, batch;
    int loss, protocol, precision, class_order;

    const rap_settings *settings; /* NULL if there are none */
    char method_name[256];        /* in canonical form */
    rap_stage_use stages[RAP_MOST_STAGES];
    size_t stage_count;
    rap_schedule schedule;
    long step_divisor;              /* the default step is eps over this; 0 if it is a fixed one */
    double shares[RAP_MOST_MODELS]; /* of an ensemble's members, from `weights` */
    size_t share_count;
    long stops[RAP_MOST_SNAPSHOTS]; /* the iterations of `snapshots`, in order, but for the last */
    size_t stop_count;
};

/* The value that was set, or NULL. */
const char *rap_settings_get(const rap_settings *settings, const char *key);

/* The key that was set before this one, or with NULL the latest; NULL if there is none. */
const char *rap_settings_next(const rap_settings *settings, const char *key);

/* Refuses a setting that none of the `uses` takes. `user` names them in the error. */
bool rap_settings_check(const rap_settings *settings, unsigned uses, const char *user,
                        rap_error *error);

/* For text that must live as long as the settings. */
rap_pool *rap_settings_pool(const rap_settings *settings);

/* Applies defaults and checks the settings against each other. `settings` may be NULL. */
bool rap_config_resolve(const rap_settings *settings, rap_config *config, rap_error *error);

/* Applies RAP_DEFAULTS, but for those that the user has set or that no chosen method has. A step
 * may be written as a share of the budget: "eps/10". */
void rap_config_default(rap_config *config, const char *const *pairs);

/* Whether the key is a general one, or belongs to one of the configuration's methods. */
bool rap_config_uses(const rap_config *config, const char *key);

#define RAP_EACH_USE(use, config)                                                                  \
    for (rap_stage_use *use = (config)->stages; use < (config)->stages + (config)->stage_count;    \
         use++)

/* The struct of a method's settings, or NULL if the method is not in use. */
void *rap_config_of(rap_config *config, const char *method);

bool rap_config_has_stage(const rap_config *config, rap_stage stage);

/* Transforms are chained, so there are as many copies as the most that one asks for. */
static inline void rap_config_ask_copies(rap_config *config, long copies)
{
    config->schedule.copies = copies > config->schedule.copies ? copies : config->schedule.copies;
}

/* About as many images, but in whole groups. */
static inline size_t rap_config_whole_groups(const rap_config *config, size_t images)
{
    const size_t group = rap_max(config->schedule.group, 1);
    return rap_max(images / group, 1) * group;
}

long rap_config_inner_steps(const rap_config *config, long iteration);
/* What an image costs in the first `iterations`. */
int64_t rap_config_gradients(const rap_config *config, long iterations);

bool rap_check_image_size(int height, int width, rap_error *error);

/* Checks that there is a weight for each model or none, and gives them as rap_mean_logits() wants.
 */
bool rap_config_shares(const rap_config *config, size_t model_count, const double **shares,
                       rap_error *error);
