/* Takes images to the loop and back. */
#include "host/attack/attack.h"

#include <math.h>
#include <stdlib.h>

#include "host/attack/proof.h"
#include "host/base/hash.h"
#include "host/graph/device.h"
#include "kernels/mixup.h"

static size_t image_elements(const rap_loop *loop)
{
    return (size_t)loop->clean->h * loop->clean->w * 3;
}

/* Seats are written for the whole capacity, so that padding never writes to a bank. */
static bool upload(rap_loop *loop, size_t count, const uint8_t *pixels, const rap_subject *subjects,
                   const rap_seat_in_group *seats, size_t seat_count, rap_error *error)
{
    return rap_engine_write(&loop->engine, loop->bytes, count, pixels, error) &&
           rap_engine_write(&loop->engine, loop->subjects, count, subjects, error) &&
           (!loop->seats ||
            rap_engine_write(&loop->engine, loop->seats, seat_count, seats, error)) &&
           rap_engine_run(&loop->engine, loop->load, count, (rap_cursor){0}, error);
}

/* Compares the gradient of each outer program with the CPU's in fp32. Rounding flips ReLUs, so even
 * a correct gradient is well off, above all in bf16; a wrong one is off by 1 or more. */
static bool prove(rap_attack *attack, rap_model *const *models, size_t model_count,
                  const rap_images *partners, rap_error *error)
{
    rap_loop *loop = &attack->loop, cpu;
    const int height = loop->clean->h, width = loop->clean->w;
    rap_config config = loop->config;
    config.precision = RAP_PRECISION_FP32;
    config.batch = 1;
    bool ok = rap_loop_build(&cpu, rap_device_open("cpu", error), &config, models, model_count,
                             height, width, partners, error);
    uint8_t *pixels = ok ? rap_alloc(image_elements(loop), 1, error) : NULL;
    if (pixels)
        rap_synthetic_image(0, height, width, pixels);
    const rap_subject subject = {.label = -1};
    const rap_seat_in_group seat = {.count = 1};
    rap_loop *const loops[2] = {loop, &cpu};
    const double tolerance =
        loop->engine.precision != RAP_PRECISION_FP32 && loop->update ? 0.8 : 0.05;
    for (int heads = 0; ok && heads < 2; heads++) {
        const rap_tensor *outcomes[2] = {NULL, NULL};
        for (int i = 0; i < 2; i++)
            ok = ok && pixels && upload(loops[i], 1, pixels, &subject, &seat, 1, error) &&
                 rap_loop_rehearse(loops[i], heads, &outcomes[i], error);
        ok = ok && (!outcomes[0] || rap_prove((rap_engine *const[]){&loop->engine, &cpu.engine},
                                              outcomes, tolerance, error));
    }
    free(pixels);
    rap_engine_close(&cpu.engine);
    return ok;
}

static bool check_partners(rap_attack *attack, const rap_config *config, int height, int width,
                           const rap_images *partners, rap_error *error)
{
    attack->only_partner_label = -1;
    if (!config->schedule.partners)
        return true;
    if (!partners || !partners->count || partners->count > INT32_MAX || !partners->pixels ||
        !partners->labels || partners->height != height || partners->width != width)
        return rap_fail(error, RAP_INPUT, "%s needs labelled partner images of %dx%d pixels",
                        config->method_name, width, height);
    attack->only_partner_label = partners->labels[0];
    for (size_t i = 1; i < partners->count; i++)
        if (partners->labels[i] != partners->labels[0])
            attack->only_partner_label = -1;
    return true;
}

static bool set_up(rap_attack *attack, rap_backend *backend, const rap_config *config,
                   rap_model *const *models, size_t model_count, int height, int width,
                   const rap_images *partners, rap_error *error)
{
    rap_loop *loop = &attack->loop;
    loop->engine.backend = backend;
    if (!rap_check_image_size(height, width, error) ||
        !check_partners(attack, config, height, width, partners, error) ||
        !rap_loop_build(loop, backend, config, models, model_count, height, width, partners, error))
        return false;
    attack->classes = models[0]->classes;
    const size_t capacity = rap_engine_capacity(&loop->engine);
    return (attack->staging = rap_alloc(capacity, rap_tensor_bytes(loop->clean), error)) &&
           (attack->subjects = rap_alloc(capacity, sizeof *attack->subjects, error)) &&
           (attack->seats = rap_alloc(capacity, sizeof(rap_seat_in_group), error)) &&
           (!backend->needs_proof || prove(attack, models, model_count, partners, error));
}

rap_attack *rap_attack_create(rap_backend *backend, const rap_config *config,
                              rap_model *const *surrogates, size_t surrogate_count, int height,
                              int width, const rap_images *partners, rap_error *error)
{
    if (!backend)
        return NULL;
    rap_attack *attack = rap_alloc(1, sizeof *attack, error);
    if (!attack)
        backend->ops->close(backend);
    else if (set_up(attack, backend, config, surrogates, surrogate_count, height, width, partners,
                    error))
        return attack;
    rap_attack_free(attack);
    return NULL;
}

rap_attack *rap_attack_new(const rap_settings *settings, rap_model *const *surrogates,
                           size_t surrogate_count, int height, int width,
                           const rap_images *partners, rap_error *error)
{
    rap_config config;
    if (!rap_settings_check(settings, RAP_FOR_LOOP, "a compiled attack", error) ||
        !rap_config_resolve(settings, &config, error))
        return NULL;
    if (config.target && !rap_config_of(&config, "ttp")) {
        rap_error_set(
            error, RAP_INPUT,
            "a compiled attack takes targets with its images; the setting target is only for ttp");
        return NULL;
    }
    return rap_attack_create(rap_device_open(config.device, error), &config, surrogates,
                             surrogate_count, height, width, partners, error);
}

static bool check_images(const rap_attack *attack, const rap_images *clean, rap_error *error)
{
    const rap_loop *loop = &attack->loop;
    if (clean->height != loop->clean->h || clean->width != loop->clean->w)
        return rap_fail(error, RAP_INPUT, "the attack is for images of %dx%d pixels, not %dx%d",
                        loop->clean->w, loop->clean->h, clean->width, clean->height);
    if (!clean->pixels || !clean->ids || !clean->labels ||
        (loop->config.targeted && !clean->targets))
        return rap_fail(error, RAP_INPUT,
                        "images need pixels, ids, labels and, if targeted, targets");
    for (size_t i = 0; i < clean->count; i++) {
        const int32_t label = clean->labels[i],
                      goal = loop->config.targeted ? clean->targets[i] : label;
        if (label < 0 || label >= attack->classes || goal < 0 || goal >= attack->classes)
            return rap_fail(error, RAP_INPUT, "image %s has a class outside 0 to %d", clean->ids[i],
                            attack->classes - 1);
        if (label == attack->only_partner_label)
            return rap_fail(error, RAP_INPUT,
                            "%s mixes %s with images of another class, and the data set has none",
                            loop->config.method_name, clean->ids[i]);
    }
    return true;
}

/* Uploads the block's images, which start at index `at` of `clean`. */
static bool upload_block(rap_attack *attack, const rap_images *clean, size_t at, size_t count,
                         rap_error *error)
{
    rap_loop *loop = &attack->loop;
    const size_t capacity = rap_engine_capacity(&loop->engine), group = loop->config.schedule.group;
    rap_seat_in_group *seats = memset(attack->seats, 0, capacity * sizeof *seats);
    for (size_t i = 0; i < count; i++) {
        rap_subject *subject = &attack->subjects[i];
        const size_t index = at + i, banked = loop->engine.banked;
        rap_random_key(loop->config.seed, rap_hash_text(clean->ids[index]), subject->key);
        subject->label = clean->labels[index];
        subject->goal = loop->config.targeted ? clean->targets[index] : subject->label;
        if (banked) {
            const size_t first = index / group * group;
            seats[i] = (rap_seat_in_group){(int32_t)(index % banked), (int32_t)(first % banked),
                                           (int32_t)rap_min(group, clean->count - first)};
        }
    }
    return upload(loop, count, clean->pixels + at * image_elements(loop), attack->subjects, seats,
                  capacity, error);
}

static bool run_block(rap_attack *attack, const rap_images *clean, size_t at,
                      const rap_block *block, uint8_t *adversarial, rap_error *error)
{
    rap_loop *loop = &attack->loop;
    rap_engine *engine = &loop->engine;
    const size_t elements = image_elements(loop);
    if (!upload_block(attack, clean, at, block->count, error) ||
        !rap_loop_run(loop, block, error) ||
        !rap_engine_run(engine, loop->save, block->count, (rap_cursor){0}, error) ||
        !rap_engine_read(engine, loop->sums, block->count, attack->staging, error) ||
        !rap_engine_read(engine, loop->bytes, block->count, adversarial + at * elements, error))
        return false;
    for (size_t i = 0; i < block->count; i++)
        if (!isfinite(attack->staging[i]))
            return rap_fail(error, RAP_SYSTEM,
                            "the surrogate's logits or gradients on image %s are not finite; check "
                            "its weights and normalisation",
                            clean->ids[at + i]);
    return true;
}

bool rap_attack_run_part(rap_attack *attack, const rap_images *clean, size_t first, size_t total,
                         uint8_t *adversarial, uint8_t *snapshots, const rap_monitor *monitor,
                         rap_error *error)
{
    const size_t capacity = rap_engine_capacity(&attack->loop.engine);
    const size_t size = image_elements(&attack->loop);
    bool ok = check_images(attack, clean, error);
    for (size_t start = 0; ok && start < clean->count; start += rap_attack_span(attack)) {
        const size_t end = rap_min(start + rap_attack_span(attack), clean->count);
        for (size_t at = start; ok && attack->loop.engine.banked && at < end; at += capacity) {
            const rap_block block = {first + start, rap_min(capacity, end - at), total,
                                     .monitor = monitor};
            ok = upload_block(attack, clean, at, block.count, error) &&
                 rap_loop_deposit(&attack->loop, &block, error);
        }
        for (size_t at = start; ok && at < end; at += capacity) {
            const rap_block block = {first + at,
                                     rap_min(capacity, end - at),
                                     total,
                                     monitor,
                                     attack->staging,
                                     snapshots ? snapshots + at * size : NULL,
                                     clean->count * size};
            ok = run_block(attack, clean, at, &block, adversarial, error);
        }
    }
    return ok;
}

bool rap_attack_run(rap_attack *attack, const rap_images *clean, uint8_t *adversarial,
                    const rap_monitor *monitor, rap_error *error)
{
    return rap_attack_run_part(attack, clean, 0, clean->count, adversarial, NULL, monitor, error);
}

int64_t rap_attack_gradients(const rap_attack *attack)
{
    return rap_config_gradients(&attack->loop.config, attack->loop.config.iterations);
}

void rap_attack_free(rap_attack *attack)
{
    if (!attack)
        return;
    rap_engine_close(&attack->loop.engine);
    free(attack->staging);
    free(attack->subjects);
    free(attack->seats);
    free(attack);
}
