/* Sample 0 is the image as it is. Each other adds a noise from a fixed pool, and each of its copies
 * goes through a chain of random transforms. */
#include "host/attack/site.h"
#include "kernels/warps/link.h"

enum { LEVELS = 6, PER_LEVEL = 30 };

typedef struct {
    long copies, samples;
} ops_config;

static const rap_option ops_options[] = {
    RAP_COPIES_OPTION("30"),
    {"samples", RAP_INT, offsetof(ops_config, samples), .preset = "30", .min = 1,
     .max = LEVELS * PER_LEVEL, .help = "noises in each iteration"},
    {0},
};

static bool ops_resolve(void *config, rap_config *run, rap_error *error)
{
    run->schedule.samples = 1 + ((const ops_config *)config)->samples;
    run->schedule.plain_first = true;
    return rap_resolve_copies(config, run, error);
}

static rap_tensor *ops_sample(rap_site *site, void *config, rap_tensor *image)
{
    (void)config;
    const float least = rap_levels(0.5 * site->config.eps);
    const rap_noise_params noise = {
        RAP_UNIFORM,           -least, least, RAP_STREAM_SAMPLE, .pool = LEVELS * PER_LEVEL,
        .per_level = PER_LEVEL};
    return site->phase ? rap_site_noise(site, image, false, noise) : image;
}

static rap_tensor *ops_chain(rap_site *site, void *config, rap_tensor *image)
{
    (void)config;
    for (int link = 0; link < RAP_LONGEST_CHAIN; link++) {
        const rap_node *plan = rap_plan_warp(site->graph, site->subjects, image,
                                             (rap_warp_params){RAP_WARP_LINK, .link = link});
        image = rap_warp_by(site->graph, image, plan)->out[0];
    }
    return image;
}

const rap_method rap_method_ops = {
    .name = "ops",
    .summary = "operator and perturbation sampling: chains of transforms on noisy neighbours",
    .paper = "Guo et al., CVPR 2025",
    .implies = "mi",
    .role = RAP_ROLE_SAMPLES,
    .options = ops_options,
    .brief = true,
    .resolve = ops_resolve,
    .emit = {[RAP_STAGE_SAMPLE] = ops_sample, [RAP_STAGE_TRANSFORM] = ops_chain},
    .phase = rap_first_sample_differs,
};
