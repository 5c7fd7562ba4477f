#include "host/attack/site.h"

static void mean_loss_prepare(rap_site *site, void *config)
{
    (void)config;
    site->mean_loss = true;
}

const rap_method rap_method_mean_loss = {
    .name = "mean-loss",
    .summary = "an ensemble's objective is the mean of its members' objectives",
    .paper = "Dong et al., CVPR 2018",
    .role = RAP_ROLE_ENSEMBLE,
    .prepare = mean_loss_prepare,
};
