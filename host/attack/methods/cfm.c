#include "host/attack/mixup.h"

static const rap_option cfm_options[] = {
    {"chance", RAP_REAL, offsetof(rap_mixing, chance), .preset = "0.1", .max = 1,
     .help = "that a layer is mixed in a pass"},
    {"share", RAP_REAL, offsetof(rap_mixing, share), .preset = "0.75", .max = 1,
     .help = "the most that a channel takes from the partner"},
    {"group", RAP_INT, offsetof(rap_mixing, group), .preset = "32", .min = 1, .max = 1000,
     .help = "consecutive images that are each other's partners"},
    {0},
};

static bool cfm_resolve(void *config, rap_config *run, rap_error *error)
{
    rap_mixing *mixing = config;
    run->schedule.group = mixing->group;
    mixing->variants = 1;
    RAP_EACH_USE (use, run)
        if (use->method->objective)
            return rap_fail(
                error, RAP_INPUT,
                "cfm and %s cannot be combined: one mixes the features that the other measures",
                use->method->name);
    return true;
}

const rap_method rap_method_cfm = {
    .name = "cfm",
    .summary = "clean feature mixup: mixes layers' outputs with those of other clean images",
    .paper = "Byun et al., CVPR 2023",
    .variants = "Others pair a batch's images by a permutation; here each draws its partner.",
    .implies = "mi+ti+di",
    .options = cfm_options,
    .defaults = RAP_DEFAULTS("iterations", "299", "step", "2/255", "di.preset", "rdi"),
    .library_defaults = RAP_DEFAULTS("iterations", "299", "step", "2/255", "di.preset", "rdi",
                                     "ti.size", "5", "loss", "logit"),
    .resolve = cfm_resolve,
    .prepare = rap_mixing_prepare,
    .amend = rap_mixing_amend,
};
