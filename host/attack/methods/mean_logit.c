#include "host/attack/method.h"

const rap_method rap_method_mean_logit = {
    .name = "mean-logit",
    .summary = "an ensemble's objective is that of its mean logit, as it is by default",
    .paper = "Dong et al., CVPR 2018",
    .variants = "Zhao et al. draw DI afresh for each member.",
    .role = RAP_ROLE_ENSEMBLE,
};
