#include "host/attack/settings.h"

static bool fgsm_resolve(void *config, rap_config *run, rap_error *error)
{
    (void)config;
    if ((rap_settings_get(run->settings, "iterations") && run->iterations != 1) ||
        (rap_settings_get(run->settings, "step") && run->step != run->eps))
        return rap_fail(
            error, RAP_INPUT,
            "fgsm is one step of size eps; for other iterations or steps use the method i");
    run->iterations = 1;
    run->step = run->eps;
    return true;
}

const rap_method rap_method_fgsm = {
    .name = "fgsm",
    .summary = "one sign step of size eps",
    .paper = "Goodfellow et al., ICLR 2015",
    .resolve = fgsm_resolve,
};
