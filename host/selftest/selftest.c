#include "host/selftest/selftest.h"

#include <math.h>
#include <stdio.h>

#include "host/attack/proof.h"
#include "host/attack/settings.h"
#include "host/graph/device.h"
#include "host/selftest/cases.h"
#include "kernels/random.h"
#include "models/model.h"

enum { IMAGES = 5, TOY_SIZE = 32, TOY_IMAGES = 3 };

/* The same case on the device under test [0] and on the reference [1]. */
typedef struct {
    rap_engine engines[2];
    const rap_program *programs[2];
    rap_pool pool;
} pair;

static rap_tensor *next_state(rap_tensor *tensor)
{
    while (tensor && tensor->storage != RAP_STATE)
        tensor = tensor->next;
    return tensor;
}

static void fill_image(const rap_tensor *tensor, uint32_t which, uint32_t image, void *data)
{
    const uint32_t key[2] = {which, image};
    if (tensor->type == RAP_I32) {
        *(rap_subject *)data = (rap_subject){
            {which, image}, (int32_t)image % 3, (int32_t)(image * 71) % RAP_CASE_CLASSES};
        return;
    }
    for (uint32_t i = 0; i < rap_tensor_bytes(tensor) / rap_type_size(tensor->type); i++) {
        const float u = rap_uniform(rap_draw(key, RAP_STREAM_SYNTHETIC, 0, 0, i).word[0]);
        rap_put(data, tensor->type, i, tensor->c == 3 ? 255.0F * u : 2.0F * u - 1.0F);
    }
}

/* Runs `count` images, numbered from `first`. */
static bool run_side(pair *p, int side, size_t first, size_t count, rap_error *error)
{
    rap_engine *engine = &p->engines[side];
    uint32_t which = 0;
    for (rap_tensor *t = next_state(engine->graph.tensors); t; t = next_state(t->next), which++) {
        char *data = rap_pool_alloc(&p->pool, count, rap_tensor_bytes(t), error);
        for (size_t i = 0; data && i < count; i++)
            fill_image(t, which, (uint32_t)(first + i), data + i * rap_tensor_bytes(t));
        if (!data || !rap_engine_write(engine, t, count, data, error))
            return false;
    }
    const rap_cursor cursor = {
        .iteration = 3, .sample = 1, .mix = 1, .scale = 2, .turn = 2, .copy = 7, .pass = 9};
    return rap_engine_run(engine, p->programs[side], count, cursor, error);
}

/* One image of a state tensor, as floats. */
static float *read_image(pair *p, int side, const rap_tensor *t, size_t image, size_t count,
                         rap_error *error)
{
    char *data = rap_pool_alloc(&p->pool, image + 1, rap_tensor_bytes(t), error);
    float *values = rap_pool_alloc(&p->pool, count, sizeof *values, error);
    if (!data || !values || !rap_engine_read(&p->engines[side], t, image + 1, data, error))
        return NULL;
    for (size_t i = 0; i < count; i++)
        values[i] = rap_get(data, t->type, image * count + i);
    return values;
}

static bool compare_run(pair *p, size_t first, size_t images, double *worst, rap_error *error)
{
    if (!run_side(p, 0, first, images, error))
        return false;
    for (size_t image = 0; image < images; image++) {
        if (!run_side(p, 1, first + image, 1, error))
            return false;
        rap_tensor *a = next_state(p->engines[0].graph.tensors),
                   *b = next_state(p->engines[1].graph.tensors);
        for (; a && b; a = next_state(a->next), b = next_state(b->next)) {
            const size_t count = (size_t)a->h * a->w * a->c;
            const float *got = read_image(p, 0, a, image, count, error),
                        *want = read_image(p, 1, b, 0, count, error);
            if (!got || !want)
                return false;
            const double distance = rap_relative_error(got, want, count) +
                                    (count == 2 ? rap_relative_error(got, got + 1, 1) : 0.0);
            *worst = isnan(distance) || distance > *worst ? distance : *worst;
        }
    }
    return true;
}

/* The second and third runs meet a CPU's threads sharing one image, and a GPU's captured graph. */
static bool check_case(const char *device, const rap_case *c, rap_precision precision,
                       double *worst, rap_error *error)
{
    pair p = {0};
    bool ok = true;
    for (int side = 0; ok && side < 2; side++) {
        rap_engine *engine = &p.engines[side];
        if (!(ok = rap_engine_start(engine, rap_device_open(side ? "reference" : device, error),
                                    precision, error)))
            break;
        /* The reference gets the tensors' type, without the 8 bits. */
        precision = engine->graph.precision == RAP_BF16 ? RAP_PRECISION_BF16 : RAP_PRECISION_FP32;
        p.programs[side] = rap_graph_program(&engine->graph);
        c->build(&engine->graph, c);
        ok = rap_engine_compile(
            engine, engine->backend->batch_pixels / IMAGES + !engine->backend->batch_pixels, IMAGES,
            error);
    }
    for (int run = 0; ok && run < 3; run++)
        ok =
            compare_run(&p, run, run == 1 ? 1 : rap_min(IMAGES, rap_engine_capacity(&p.engines[0])),
                        worst, error);
    rap_engine_close(&p.engines[0]);
    rap_engine_close(&p.engines[1]);
    rap_pool_free(&p.pool);
    return ok;
}

static bool toy_attack(const char *device, const char *method, const rap_images *clean,
                       uint8_t *adversarial, rap_error *error)
{
    /* Few copies show as much as many. */
    static const char *const values[][2] = {
        {"precision", "fp32"},  {"targeted", "true"},   {"iterations", "2"},
        {"rap.start", "1"},     {"rap.steps", "2"},     {"admix.partners", "2"},
        {"si.scales", "2"},     {"vt.samples", "1"},    {"emi.samples", "2"},
        {"pgn.samples", "1"},   {"mef.samples", "2"},   {"ops.samples", "1"},
        {"ssa.copies", "1"},    {"sia.copies", "1"},    {"bsr.copies", "1"},
        {"decowa.copies", "1"}, {"ops.copies", "2"},    {"everywhere.cells", "1"},
        {"cfm.chance", "0.5"},  {"cfm.group", "2"},     {"fia.probes", "2"},
        {"rpa.probes", "2"},    {"naa.probes", "2"},    {"safer.probes", "2"},
        {"bfa.probes", "2"},    {"ila.iterations", "1"}};
    rap_settings *settings = rap_settings_new(error);
    rap_model *model = rap_model_open("random:toy_smooth", NULL, error);
    rap_config config;
    bool ok = settings && model && rap_settings_set(settings, "device", device, error) &&
              rap_settings_set(settings, "method", method, error) &&
              rap_config_resolve(settings, &config, error);
    for (size_t i = 0; i < RAP_COUNT(values); i++)
        ok = ok && (!rap_config_uses(&config, values[i][0]) ||
                    rap_settings_set(settings, values[i][0], values[i][1], error));
    rap_attack *attack =
        ok ? rap_attack_new(settings, &model, 1, TOY_SIZE, TOY_SIZE, clean, error) : NULL;
    ok = attack && rap_attack_run(attack, clean, adversarial, NULL, error);
    rap_attack_free(attack);
    rap_model_free(model);
    rap_settings_free(settings);
    return ok;
}

/* The share of bytes that differ. A gradient within rounding of zero may flip a few. */
static bool check_attack(const char *device, const char *method, double *share, rap_error *error)
{
    enum { BYTES = TOY_SIZE * TOY_SIZE * 3 };
    uint8_t pixels[3][TOY_IMAGES * BYTES];
    for (size_t i = 0; i < TOY_IMAGES; i++)
        rap_synthetic_image(i, TOY_SIZE, TOY_SIZE, pixels[0] + i * BYTES);
    const rap_images clean = {TOY_IMAGES,
                              TOY_SIZE,
                              TOY_SIZE,
                              pixels[0],
                              (const char *const[]){"a", "b", "c"},
                              (const int32_t[]){1, 2, 3},
                              (const int32_t[]){7, 8, 9}};
    if (!toy_attack(device, method, &clean, pixels[1], error) ||
        !toy_attack("reference", method, &clean, pixels[2], error))
        return false;
    size_t different = 0;
    for (size_t i = 0; i < sizeof pixels[0]; i++)
        different += pixels[1][i] != pixels[2][i];
    *share = (double)different / sizeof pixels[0];
    return true;
}

static void judge(rap_check *check, bool ran, const rap_error *error)
{
    if (!ran)
        check->failure = error->message;
    else if (!(check->error <= check->limit))
        check->failure = "it differs from the reference";
}

bool rap_selftest(const char *device, void (*report)(void *context, const rap_check *check),
                  void *context, char device_name[512], rap_error *error)
{
    rap_backend *backend = rap_device_open(device, error);
    if (!backend)
        return false;
    snprintf(device_name, 512, "%s; %s", backend->device, backend->libraries);
    const bool has_bf16 = backend->has_bf16, has_int8 = backend->has_int8;
    backend->ops->close(backend);

    for (int table = 0; table < 2; table++)
        for (const rap_case *c = table ? rap_attack_cases : rap_network_cases; c->name; c++)
            for (int half = 0; half <= (has_bf16 && !c->fp32_only); half++) {
                const rap_precision precision = half ? RAP_PRECISION_BF16 : RAP_PRECISION_FP32;
                rap_check check = {c->name, rap_precision_names[precision],
                                   .limit = half ? 1e-2 : 1e-5};
                judge(&check, check_case(device, c, precision, &check.error, error), error);
                report(context, &check);
            }
    for (const rap_case *c = rap_int8_cases; has_int8 && c->name; c++) {
        rap_check check = {c->name, "int8", .limit = 3e-2};
        judge(&check, check_case(device, c, RAP_PRECISION_INT8, &check.error, error), error);
        report(context, &check);
    }
    static const char *const methods[] = {
        "mtdi+rap-ls",       "mtdai+rap",      "vni+ssa+ghost+naa", "emi+sia+sgm+rpa",
        "pgn+bsr+linbp+ila", "mef+decowa+bfa", "ops+safer",         "cwa+ftm+everywhere"};
    for (size_t i = 0; i < RAP_COUNT(methods); i++) {
        rap_check check = {methods[i], "fp32", .limit = 0.01};
        judge(&check, check_attack(device, methods[i], &check.error, error), error);
        report(context, &check);
    }
    return true;
}
