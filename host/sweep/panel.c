#include "host/sweep/panel.h"

#include "host/base/hash.h"

static bool check_seat(rap_panel *panel, rap_seat *seat, const rap_monitor *monitor,
                       rap_error *error)
{
    rap_victim victim;
    const bool ok =
        rap_victim_open(&victim, seat->asked, panel->height, panel->width, monitor, error) &&
        (seat->name = rap_pool_printf(&panel->pool, error, "%s", victim.name)) &&
        (seat->sha256 = rap_pool_printf(&panel->pool, error, "%s", victim.sha256));
    seat->classes = ok ? victim.model->classes : 0;
    rap_victim_close(&victim);
    return ok;
}

static bool take_seats(rap_panel *panel, const char *list, rap_error *error)
{
    const char *names[RAP_MOST_MODELS];
    size_t count = 0;
    if (!rap_model_names(&panel->pool, list, names, &count, error) ||
        !(panel->seats = rap_pool_alloc(&panel->pool, count, sizeof *panel->seats, error)))
        return false;
    for (; panel->count < count; panel->count++)
        panel->seats[panel->count].asked = names[panel->count];
    return true;
}

bool rap_panel_check(rap_panel *panel, const char *list, int height, int width, int classes,
                     const rap_monitor *monitor, rap_error *error)
{
    const bool checked = panel->height == height && panel->width == width;
    panel->height = height;
    panel->width = width;
    bool ok = !list || panel->seats || take_seats(panel, list, error);
    for (size_t i = 0; ok && i < panel->count; i++) {
        rap_seat *seat = &panel->seats[i];
        ok = (checked || check_seat(panel, seat, monitor, error)) &&
             (seat->classes == classes ||
              rap_fail(error, RAP_INPUT, "the victim %s has %d classes but the surrogate has %d",
                       seat->asked, seat->classes, classes));
    }
    return ok;
}

static bool lacks(const rap_seat *seat, rap_result *result, bool *lacking, rap_error *error)
{
    rap_pool pool = {0};
    rap_scores held;
    const bool ok = rap_find_scores(result, seat->name, seat->sha256, &pool, &held, error);
    *lacking = ok && !held.name;
    rap_pool_free(&pool);
    return ok;
}

bool rap_panel_lacking(const rap_panel *panel, rap_result *result, size_t *count, rap_error *error)
{
    bool ok = true, lacking = false;
    *count = 0;
    for (size_t i = 0; ok && i < panel->count; i++, *count += lacking)
        ok = lacks(&panel->seats[i], result, &lacking, error);
    return ok;
}

static void vacate(rap_seat *seat)
{
    if (seat->height)
        rap_victim_close(&seat->victim);
    seat->height = seat->width = 0;
}

bool rap_seat_ready(rap_seat *seat, const rap_images *images, const char *device,
                    const rap_monitor *monitor, rap_error *error)
{
    if (seat->height == images->height && seat->width == images->width)
        return true;
    vacate(seat);
    seat->height = images->height;
    seat->width = images->width;
    return rap_victim_open(&seat->victim, seat->asked, seat->height, seat->width, monitor, error) &&
           (strcmp(seat->victim.sha256, seat->sha256) == 0 ||
            rap_fail(error, RAP_INPUT, "the weights of %s changed during the run", seat->asked)) &&
           rap_victim_compile(&seat->victim, device, images->count, error);
}

/* What clean scores depend on: the images, their names and the classes in the margin. */
static uint64_t identify_subjects(const rap_result *result)
{
    const rap_images *images = &result->images;
    const char *data =
        json_string_value(json_object_get(json_object_get(result->config, "data"), "sha256"));
    return rap_hash(rap_hash_text(data ? data : result->path),
                    images->targets ? images->targets : images->labels,
                    images->count * sizeof *images->labels);
}

static bool score_seat(rap_seat *seat, const rap_result *result, const char *device,
                       const rap_monitor *monitor, rap_error *error)
{
    const uint64_t subjects = identify_subjects(result);
    rap_exam exam = rap_exam_of(result);
    exam.known = seat->subjects == subjects ? &seat->latest : NULL;
    rap_pool pool = {0};
    rap_scores scores = {0};
    const bool ok = rap_seat_ready(seat, &result->images, device, monitor, error) &&
                    rap_score(&exam, &seat->victim, device, &pool, &scores, monitor, error);
    rap_pool_free(&seat->pool);
    seat->pool = pool;
    seat->latest = scores;
    seat->subjects = ok ? subjects : 0;
    return ok;
}

bool rap_panel_score(rap_panel *panel, rap_result *result, const char *device, bool *intact,
                     const rap_monitor *monitor, rap_error *error)
{
    bool ok = true, lacking = false;
    *intact = true;
    for (size_t i = 0; ok && i < panel->count; i++) {
        rap_seat *seat = &panel->seats[i];
        ok = lacks(seat, result, &lacking, error) &&
             (!lacking || (score_seat(seat, result, device, monitor, error) &&
                           (*intact = rap_result_add_scores(result, &seat->latest, error))));
    }
    return ok;
}

void rap_panel_close(rap_panel *panel)
{
    for (size_t i = 0; i < panel->count; i++) {
        vacate(&panel->seats[i]);
        rap_pool_free(&panel->seats[i].pool);
    }
    rap_pool_free(&panel->pool);
    *panel = (rap_panel){0};
}
