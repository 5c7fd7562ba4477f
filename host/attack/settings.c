#include "host/attack/settings.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#include "host/attack/protocol.h"
#include "host/graph/device.h"

#define MEMBER(name) offsetof(rap_config, name)
#define COMMANDS (RAP_FOR_ATTACK | RAP_FOR_BENCH)
#define ATTACKS (COMMANDS | RAP_FOR_LOOP)
#define FILES (RAP_FOR_ATTACK | RAP_FOR_EVAL)

static const char *const losses[] = {"auto", "ce", "logit", NULL};
static const char *const class_orders[] = {"auto", "text", NULL};
static const char *const protocols[] = {"rap", "transferattack", "ten-targets", NULL};

const rap_option rap_options[] = {
    {"surrogate", RAP_TEXT, MEMBER(surrogate), .placeholder = "MODELS",
     .uses = COMMANDS | RAP_FOR_FLATNESS | RAP_LISTED,
     .help = "the model to attack; several, joined by commas, are an ensemble"},
    {"weights", RAP_TEXT, MEMBER(weights), .placeholder = "X,Y,...", .uses = ATTACKS | RAP_LISTED,
     .help = "of the ensemble's members in the mean; equal by default"},
    {"method", RAP_TEXT, MEMBER(method), .preset = "mtdi+rap-ls", .placeholder = "NAME",
     .uses = ATTACKS | RAP_KEYED, .help = "stages joined by +; see 'rap methods'"},
    {"victims", RAP_TEXT, MEMBER(victims), .placeholder = "MODELS", .uses = FILES | RAP_LISTED,
     .help = "models to score, joined by commas"},
    {"targeted", RAP_FLAG, MEMBER(targeted), .uses = ATTACKS | RAP_FOR_EVAL | RAP_KEYED,
     .help = "aim at the label file's target classes"},
    {"target", RAP_TEXT, MEMBER(target), .placeholder = "CLASS|random",
     .uses = FILES | RAP_FOR_LOOP | RAP_KEYED,
     .help = "aim at this class (from 0), or at seeded random ones"},
    {"eps", RAP_PIXELS, MEMBER(eps), .preset = "16/255", .max = 1,
     .uses = ATTACKS | RAP_FOR_EVAL | RAP_KEYED, .help = "the L-infinity budget"},
    {"step", RAP_PIXELS, MEMBER(step), .preset = "2/255", .max = 1, .uses = ATTACKS | RAP_KEYED,
     .help = "the size of each sign step; eps/10 for the 10-step methods: see 'rap methods'"},
    {"iterations", RAP_INT, MEMBER(iterations), .preset = "400", .min = 1, .max = 1e6,
     .uses = ATTACKS | RAP_KEYED,
     .help = "the number of sign steps; the default depends on the method"},
    {"snapshots", RAP_TEXT, MEMBER(snapshots), .placeholder = "K,K,...",
     .uses = RAP_FOR_ATTACK | RAP_LISTED,
     .help = "also keep and score the images after these iterations"},
    {"loss", RAP_CHOICE, MEMBER(loss), .preset = "auto", .choices = losses,
     .uses = ATTACKS | RAP_KEYED, .help = "auto is logit if targeted, else ce"},
    {"protocol", RAP_CHOICE, MEMBER(protocol), .preset = "rap", .choices = protocols,
     .uses = ATTACKS | RAP_FOR_EVAL | RAP_KEYED, .help = "whose defaults apply"},
    {"seed", RAP_INT, MEMBER(seed), .preset = "0", .max = 0x1p53 - 1, .uses = ATTACKS | RAP_KEYED,
     .help = "keys every random draw"},
    {"labels", RAP_TEXT, MEMBER(labels), .placeholder = "FILE", .uses = FILES,
     .help = "the label file, if it is not in the data set's folder"},
    {"class-order", RAP_CHOICE, MEMBER(class_order), .preset = "auto", .choices = class_orders,
     .uses = FILES, .help = "text numbers class folders as ImageFolder does: 0, 1, 10, 11, 2"},
    {"label-check", RAP_FLAG, MEMBER(label_check), .preset = "true", .uses = FILES,
     .help = "go on even if clean accuracy is near chance"},
    {"clean", RAP_TEXT, MEMBER(clean), .placeholder = "DATASET", .uses = RAP_FOR_EVAL,
     .help = "the clean images and labels behind a folder of adversarial ones"},
    {"scale", RAP_REAL, MEMBER(scale), .min = 1, .max = 65535, .uses = RAP_FOR_EVAL,
     .help = "the value of white in .npy files of floats: 1 or 255"},
    {"responses", RAP_TEXT, MEMBER(responses), .placeholder = "PATH", .uses = RAP_FOR_EVAL,
     .help = "a vision service's saved answers, to score by their top 10 labels"},
    {"synonyms", RAP_TEXT, MEMBER(synonyms), .placeholder = "FILE", .uses = RAP_FOR_EVAL,
     .help = "lines of CLASS,WORD,WORD for --responses"},
    {"size", RAP_INT, MEMBER(size), .min = 1, .max = RAP_LARGEST_SIDE,
     .uses = COMMANDS | RAP_FOR_EVAL | RAP_KEYED, .help = "resize images to N x N on reading"},
    {"crop", RAP_REAL, MEMBER(crop), .preset = "1", .min = 0.25, .max = 1,
     .uses = FILES | RAP_KEYED,
     .help = "keep the shape: the shorter side to N over this, then the central N x N"},
    {"limit", RAP_INT, MEMBER(limit), .min = 1, .max = 1e9,
     .uses = COMMANDS | RAP_FOR_EVAL | RAP_FOR_FLATNESS, .help = "take the first N images"},
    {"batch", RAP_INT, MEMBER(batch), .min = 1, .max = 1e9, .uses = ATTACKS,
     .help = "at most N images in flight; never changes the result"},
    {"device", RAP_TEXT, MEMBER(device), .preset = "auto", .placeholder = "auto|cpu|cuda|cuda:N",
     .uses = ATTACKS | RAP_FOR_EVAL | RAP_FOR_SELFTEST | RAP_FOR_FLATNESS,
     .help = "auto is a GPU if there is one"},
    {"precision", RAP_CHOICE, MEMBER(precision), .preset = "auto", .choices = rap_precision_names,
     .uses = ATTACKS,
     .help = "of the surrogate; auto is bf16 where the device has it, and 8 bits are faster"},
    {0},
};

typedef struct setting {
    const char *key, *value;
    struct setting *next;
} setting;

struct rap_settings {
    rap_pool pool;
    setting *first;
};

const char *rap_version_string(void)
{
    return RAP_VERSION;
}

rap_pool *rap_settings_pool(const rap_settings *settings)
{
    return &((rap_settings *)settings)->pool;
}

rap_settings *rap_settings_new(rap_error *error)
{
    return rap_alloc(1, sizeof(rap_settings), error);
}

void rap_settings_free(rap_settings *settings)
{
    if (settings)
        rap_pool_free(&settings->pool);
    free(settings);
}

static setting *find_setting(const rap_settings *settings, const char *key)
{
    setting *entry = settings ? settings->first : NULL;
    while (entry && strcmp(entry->key, key) != 0)
        entry = entry->next;
    return entry;
}

const char *rap_settings_get(const rap_settings *settings, const char *key)
{
    const setting *entry = find_setting(settings, key);
    return entry ? entry->value : NULL;
}

const char *rap_settings_next(const rap_settings *settings, const char *key)
{
    const setting *entry = key ? find_setting(settings, key)->next : settings->first;
    return entry ? entry->key : NULL;
}

bool rap_settings_check(const rap_settings *settings, unsigned uses, const char *user,
                        rap_error *error)
{
    for (const setting *entry = settings ? settings->first : NULL; entry; entry = entry->next) {
        const rap_option *general = rap_option_find(rap_options, entry->key);
        if (!((general ? general->uses : ATTACKS) & uses))
            return rap_fail(error, RAP_INPUT, "%s does not take the setting %s", user, entry->key);
    }
    return true;
}

/* The method's option that FAMILY.NAME refers to, or NULL. */
static const rap_option *method_option(const rap_method *method, const char *key)
{
    const char *family = rap_method_family(method);
    const size_t length = strlen(family);
    return strncmp(key, family, length) == 0 && key[length] == '.'
               ? rap_option_find(method->options, key + length + 1)
               : NULL;
}

static const rap_option *find_option(const char *key, rap_error *error)
{
    const rap_option *found = rap_option_find(rap_options, key);
    for (int row = 0; !found && rap_methods[row]; row++)
        found = method_option(rap_methods[row], key);
    if (found)
        return found;

    rap_suggestion suggestion = {.word = key};
    for (const rap_option *option = rap_options; option->name; option++)
        rap_suggest(&suggestion, option->name);
    for (int row = 0; rap_methods[row]; row++)
        for (const rap_option *option = rap_methods[row]->options; option && option->name;
             option++) {
            char full[64];
            snprintf(full, sizeof full, "%s.%s", rap_method_family(rap_methods[row]), option->name);
            rap_suggest(&suggestion, full);
        }
    rap_error_set(error, RAP_INPUT, "unknown setting '%s'%s", key, suggestion.hint);
    return NULL;
}

bool rap_settings_set(rap_settings *settings, const char *key, const char *value, rap_error *error)
{
    rap_config trial; /* large enough for any table's struct */
    const rap_option *option = find_option(key, error);
    if (!option || !rap_option_parse(option, key, value, &trial, error) ||
        !(value = rap_pool_printf(&settings->pool, error, "%s", value)))
        return false;
    setting *entry = find_setting(settings, key);
    if (!entry) {
        if (!(entry = rap_pool_alloc(&settings->pool, 1, sizeof *entry, error)) ||
            !(entry->key = rap_pool_printf(&settings->pool, error, "%s", key)))
            return false;
        entry->next = settings->first;
        settings->first = entry;
    }
    entry->value = value;
    return true;
}

static bool choose_stages(rap_config *config, rap_error *error)
{
    uint64_t chosen = 0;
    if (!rap_methods_parse(config->method, &chosen, error) ||
        !rap_protocol_amend_methods(config, &chosen, error))
        return false;
    for (int row = 0; rap_methods[row]; row++) {
        if (!(chosen >> row & 1))
            continue;
        rap_stage_use *use = &config->stages[config->stage_count++];
        use->method = rap_methods[row];
        rap_option_presets(use->method->options, &use->config);
        const size_t used = strlen(config->method_name);
        snprintf(config->method_name + used, sizeof config->method_name - used, "%s%s",
                 used ? "+" : "", use->method->name);
    }
    return true;
}

/* Leaves `*used` alone if neither the loop nor a chosen method has the key. */
static bool apply(rap_config *config, const char *key, const char *value, bool *used,
                  rap_error *error)
{
    const rap_option *option = rap_option_find(rap_options, key);
    void *values = config;
    RAP_EACH_USE (use, config)
        if (!option && (option = method_option(use->method, key)))
            values = &use->config;
    *used = *used || option;
    return !option || rap_option_parse(option, key, value, values, error);
}

void rap_config_default(rap_config *config, const char *const *pairs)
{
    for (; pairs && *pairs; pairs += 2) {
        rap_error error;
        bool used = false;
        if (rap_settings_get(config->settings, pairs[0]))
            continue;
        if (strcmp(pairs[0], "step") == 0 &&
            (config->step_divisor = rap_budget_divisor(pairs[1])) > 0)
            continue;
        const bool ok = apply(config, pairs[0], pairs[1], &used, &error);
        assert(ok);
        (void)ok;
    }
}

static bool apply_all(rap_config *config, const setting *entry, rap_error *error)
{
    for (; entry; entry = entry->next) {
        bool used = false;
        if (!apply(config, entry->key, entry->value, &used, error))
            return false;
        if (!used && config->stage_count)
            return rap_fail(error, RAP_INPUT, "%s is set, but the method %s does not use it",
                            entry->key, config->method_name);
    }
    return true;
}

/* ILA's result comes from its own steps, and TTP's from none. */
static bool check_budget(const rap_config *config, rap_error *error)
{
    if (!rap_check_budget(config->eps, error))
        return false;
    return config->schedule.after > 0 ||
           rap_check_step("step", config->step, config->iterations, error);
}

/* The cursor counts an iteration's passes in an int. */
static bool check_schedule(const rap_config *config, rap_error *error)
{
    const rap_schedule *s = &config->schedule;
    const double passes = (double)s->samples * (double)s->mixes *
                          (double)(s->inner_steps + 2 * s->scales * s->copies);
    if (passes > 1e7)
        return rap_fail(error, RAP_INPUT,
                        "%s would take over 10 million gradients in each iteration",
                        config->method_name);
    return !config->snapshots || !s->after ||
           rap_fail(error, RAP_INPUT,
                    "%s makes its result after the iterations, so it has no snapshots",
                    config->method_name);
}

/* Numbers that are joined by commas, or NULL for none. */
static bool parse_list(const rap_option *item, const char *text, size_t most, double *values,
                       size_t *count, rap_error *error)
{
    for (const char *next = text; next; ++*count) {
        char word[64];
        const int length = (int)strcspn(next, ",");
        snprintf(word, sizeof word, "%.*s", length, next);
        if (*count == most)
            return rap_fail(error, RAP_INPUT, "there are more than %zu %s", most, item->help);
        if (!rap_option_parse(item, item->name, word, &values[*count], error))
            return false;
        next = next[length] ? next + length + 1 : NULL;
    }
    return true;
}

static bool parse_shares(rap_config *config, rap_error *error)
{
    static const rap_option share = {"a weight", RAP_REAL, 0, .max = 1e9, .help = "weights"};
    if (!parse_list(&share, config->weights, RAP_MOST_MODELS, config->shares, &config->share_count,
                    error))
        return false;
    double total = 0.0;
    for (size_t i = 0; i < config->share_count; i++)
        total += config->shares[i];
    for (size_t i = 0; i < config->share_count; i++)
        config->shares[i] /= total;
    return !config->weights || total > 0.0 ||
           rap_fail(error, RAP_INPUT, "the weights must not all be 0");
}

/* One list serves a grid over `iterations`, so those at or past the end are left out. */
static bool parse_stops(rap_config *config, rap_error *error)
{
    static const rap_option stop = {"a snapshot", RAP_REAL,   0,
                                    .min = 1,     .max = 1e6, .help = "snapshots"};
    double stops[RAP_MOST_SNAPSHOTS];
    size_t count = 0;
    if (!parse_list(&stop, config->snapshots, RAP_MOST_SNAPSHOTS, stops, &count, error))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (stops[i] != (double)(long)stops[i] || (i && stops[i] <= stops[i - 1]))
            return rap_fail(error, RAP_INPUT, "snapshots must be whole numbers in rising order");
        if (stops[i] < (double)config->iterations)
            config->stops[config->stop_count++] = (long)stops[i];
    }
    return true;
}

bool rap_config_shares(const rap_config *config, size_t model_count, const double **shares,
                       rap_error *error)
{
    *shares = config->share_count ? config->shares : NULL;
    return !*shares || config->share_count == model_count ||
           rap_fail(error, RAP_INPUT, "there are %zu weights for %zu models", config->share_count,
                    model_count);
}

bool rap_config_resolve(const rap_settings *settings, rap_config *config, rap_error *error)
{
    const setting *first = settings ? settings->first : NULL;
    *config = (rap_config){.settings = settings,
                           .schedule = {.samples = 1, .mixes = 1, .scales = 1, .copies = 1}};
    rap_option_presets(rap_options, config);
    /* The general settings choose the methods, whose own settings can then be read. */
    if (!apply_all(config, first, error) || !rap_device_check(config->device, error) ||
        !parse_shares(config, error) || !choose_stages(config, error) ||
        !apply_all(config, first, error))
        return false;
    config->targeted = config->targeted || config->target;
    if (!rap_protocol_apply(config, error))
        return false;
    if (!rap_settings_get(settings, "step"))
        config->step =
            rap_default_step(config->step, config->step_divisor, config->eps, config->iterations);
    /* Results record a stretch as the crop 1. One that the user asks for keeps the shape, so it is
     * recorded as a number that gives the same shorter side at every size. */
    if (config->crop == 1.0 && config->size && rap_settings_get(settings, "crop"))
        config->crop = 0.9999;
    if (config->crop < 1.0 && !config->size)
        return rap_fail(error, RAP_INPUT, "crop needs a size");
    if (config->loss == RAP_LOSS_AUTO)
        config->loss = config->targeted ? RAP_LOSS_LOGIT : RAP_LOSS_CE;
    RAP_EACH_USE (use, config)
        if (use->method->resolve && !use->method->resolve(&use->config, config, error))
            return false;
    return check_budget(config, error) && check_schedule(config, error) &&
           parse_stops(config, error);
}

bool rap_config_uses(const rap_config *config, const char *key)
{
    for (size_t i = 0; i < config->stage_count; i++)
        if (method_option(config->stages[i].method, key))
            return true;
    return rap_option_find(rap_options, key) != NULL;
}

void *rap_config_of(rap_config *config, const char *method)
{
    RAP_EACH_USE (use, config)
        if (strcmp(use->method->name, method) == 0)
            return &use->config;
    return NULL;
}

bool rap_config_has_stage(const rap_config *config, rap_stage stage)
{
    for (size_t i = 0; i < config->stage_count; i++)
        if (config->stages[i].method->emit[stage])
            return true;
    return false;
}

long rap_config_inner_steps(const rap_config *config, long iteration)
{
    return iteration >= config->schedule.late_start ? config->schedule.inner_steps : 0;
}

int64_t rap_config_gradients(const rap_config *config, long iterations)
{
    const rap_schedule *s = &config->schedule;
    const int64_t copies = s->samples * s->copies - (s->plain_first ? s->copies - 1 : 0);
    const int64_t searches = iterations > s->late_start ? iterations - s->late_start : 0;
    const int64_t per_mix =
        iterations * s->scales * copies * (1 + s->tunes) + searches * s->samples * s->inner_steps;
    return s->before + (s->idle ? 0 : per_mix * s->mixes) + s->after;
}

bool rap_check_image_size(int height, int width, rap_error *error)
{
    return (height >= 1 && width >= 1 && height <= RAP_LARGEST_SIDE && width <= RAP_LARGEST_SIDE) ||
           rap_fail(error, RAP_INPUT, "images must be 1 to %d pixels a side, not %dx%d; use --size",
                    RAP_LARGEST_SIDE, width, height);
}
