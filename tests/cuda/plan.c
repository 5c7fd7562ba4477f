/* Hands the layers of a real attack to the real cuDNN, which plans them for a GPU that a JSON file
 * describes. A plan proves that cuDNN accepts a graph, not that its result is right or fast.
 *
 *     rap-plan DEVICE.json kinds|all PRECISION MODEL SIZE
 *
 * "kinds" takes one layer of each kind. Each line gives a layer and, for each cuDNN route, its
 * plans: P for precompiled and J for compiled at run time. Exits with 1 if a plain route has none.
 */
#include <stdio.h>
#include <stdlib.h>

#include "cuda/dnn_graph.h"
#include "cuda/route.h"
#include "host/attack/attack.h"
#include "host/base/files.h"
#include "host/base/host_device.h"

enum { MOST_LAYERS = 4096 };

static struct {
    rap_cuda cuda;
    bool all;
    rap_conv_shape seen[MOST_LAYERS];
    size_t count;
} planner;

static bool is_new(rap_conv_shape shape)
{
    if (!planner.all)
        shape.groups = shape.groups == shape.in.c ? -1 : shape.groups > 1,
        shape.in.h = shape.in.w = shape.in.c = shape.out.h = shape.out.w = shape.out.c = 0;
    for (size_t i = 0; i < planner.count; i++)
        if (memcmp(&planner.seen[i], &shape, sizeof shape) == 0)
            return false;
    planner.seen[planner.count++ % MOST_LAYERS] = shape;
    return true;
}

static bool plan_route(const rap_route *route, const rap_conv_shape *whole, rap_error *error)
{
    const rap_conv_shape shape = rap_route_shape(route, whole);
    rap_pool pool = {0};
    rap_offer offers[RAP_MOST_OFFERS];
    const size_t count = route->library->offer(&planner.cuda, &shape, &pool, offers);
    bool ok = count || route != rap_routes || rap_fail(error, RAP_SYSTEM, "no plain plan");
    printf(" %s=", route->name);
    for (size_t i = 0; ok && i < count; i++) {
        void *plan = route->library->load(&planner.cuda, &shape, &offers[i], error);
        putchar(offers[i].compiled ? 'J' : 'P');
        if ((ok = plan != NULL))
            route->library->unload(plan);
    }
    rap_pool_free(&pool);
    return ok;
}

static void *prepare(rap_backend *backend, const rap_step *steps, size_t count, int lanes,
                     rap_error *error)
{
    (void)lanes;
    for (const rap_step *step = steps; step < steps + count; step++) {
        const rap_conv_shape s = rap_cuda_conv_of(step).shape;
        if (!rap_step_is_conv(step->kind) || !is_new(s))
            continue;
        printf("%s %s %dx%d/%d %dx%dx%dx%d->%d parts=%u", s.type == RAP_BF16 ? "bf16" : "fp32",
               s.kind == RAP_STEP_CONV ? "conv" : "back", s.window.height, s.window.width,
               s.window.stride, s.n, s.in.h, s.in.w, s.in.c, s.out.c, s.parts);
        const bool ok =
            plan_route(&rap_routes[0], &s, error) &&
            (!rap_route_applies(&rap_routes[1], &s) || plan_route(&rap_routes[1], &s, error));
        putchar('\n');
        fflush(stdout);
        if (!ok)
            return NULL;
    }
    return backend;
}

static void close_planner(rap_backend *backend)
{
    rap_pool_free(&((rap_host_device *)backend)->pool);
}

static bool describe_device(rap_dnn_scope *scope, rap_pool *pool, const char *path,
                            rap_error *error)
{
    size_t size = 0;
    const char *json = rap_file_read(pool, path, 1 << 20, &size, error);
    if (!json)
        return false;
    planner.cuda.properties = rap_dnn_create(scope, CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR);
    rap_dnn_set(scope, planner.cuda.properties, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION,
                CUDNN_TYPE_CHAR, (int64_t)size + 1, json);
    rap_dnn_finish(scope, planner.cuda.properties);
    return scope->status == CUDNN_STATUS_SUCCESS ||
           rap_fail(error, RAP_INPUT, "cuDNN rejects %s", path);
}

int main(int argc, char **argv)
{
    if (argc != 6) {
        fputs("usage: rap-plan DEVICE.json kinds|all PRECISION MODEL SIZE\n", stderr);
        return 2;
    }
    static const rap_backend_ops ops = {rap_host_alloc,   rap_host_copy, rap_host_copy,
                                        rap_gpu_supports, prepare,       NULL,
                                        close_planner,    NULL};
    /* An sm_90 would leave less to cuDNN. */
    rap_host_device device = {.base = rap_gpu_backend(&ops, 132, 8)};
    device.base.memory = (size_t)16 << 30;
    device.base.lanes = 1;
    planner.cuda.lane = planner.cuda.lanes;
    planner.all = strcmp(argv[2], "all") == 0;
    const int size = (int)strtol(argv[5], NULL, 10);
    rap_error error = {0};
    rap_dnn_scope scope = {0};
    rap_config config;
    rap_settings *settings = rap_settings_new(&error);
    rap_model *model = rap_model_open(argv[4], NULL, &error);
    rap_attack *attack = NULL;
    if (settings && model && describe_device(&scope, &planner.cuda.pool, argv[1], &error) &&
        rap_settings_set(settings, "precision", argv[3], &error) &&
        rap_config_resolve(settings, &config, &error))
        attack = rap_attack_create(&device.base, &config, &model, 1, size, size, NULL, &error);
    const bool ok = attack != NULL;
    if (!ok)
        fprintf(stderr, "%s\n", error.message);
    rap_attack_free(attack);
    rap_model_free(model);
    rap_settings_free(settings);
    rap_dnn_close(&scope);
    rap_pool_free(&planner.cuda.pool);
    return !ok;
}
