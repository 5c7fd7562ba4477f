#include "host/report/study.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "host/attack/budget.h"
#include "host/report/identities.h"
#include "host/report/inputs.h"
#include "host/report/labels.h"

void *rap_study_alloc(rap_study *study, size_t count, size_t size)
{
    return rap_study_ok(study) ? rap_pool_alloc(&study->pool, count, size, &study->error) : NULL;
}

const char *rap_say(rap_study *study, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = rap_study_alloc(study, (size_t)length + 1, 1);
    va_start(arguments, format);
    if (text)
        vsnprintf(text, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return text ? text : "";
}

const char *rap_say_setting(rap_study *study, const char *text, const char *key, const char *value)
{
    return rap_say(study, "%s%s%s=%s", text, *text ? ", " : "", key, value);
}

const char *rap_text_at(json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

const char *rap_text_in(json_t *list, size_t index)
{
    const char *text = json_string_value(json_array_get(list, index));
    return text ? text : "";
}

static void check(rap_study *study, int status)
{
    if (status != 0 && rap_study_ok(study))
        rap_json_made(NULL, &study->error);
}

json_t *rap_study_hold(rap_study *study, json_t *tree)
{
    check(study, json_array_append_new(study->held, tree));
    return rap_study_ok(study) ? tree : NULL;
}

void rap_study_set(rap_study *study, json_t *object, const char *key, const char *text)
{
    check(study, json_object_set_new_nocheck(object, key, json_string_nocheck(text)));
}

void rap_study_append(rap_study *study, json_t *list, const char *text)
{
    check(study, json_array_append_new(list, json_string_nocheck(text)));
}

bool rap_study_open(rap_study *study, const char *const *inputs, size_t count,
                    const rap_monitor *monitor, rap_error *error)
{
    *study = (rap_study){.held = json_array()};
    rap_study_read(study, inputs, count, monitor);
    if (rap_study_ok(study))
        rap_study_name_models(study);
    if (rap_study_ok(study))
        rap_study_find_differences(study);
    if (!rap_study_ok(study))
        *error = study->error;
    return rap_study_ok(study);
}

int rap_run_budget(const rap_run *run)
{
    const double eps = json_number_value(json_object_get(run->settings, "eps"));
    return rap_budget_levels(fmin(fmax(eps, 0.0), 1.0));
}

const rap_verdicts *rap_run_verdicts(const rap_run *run, const char *victim)
{
    for (size_t i = 0; i < run->verdict_count; i++)
        if (strcmp(run->verdicts[i].name, victim) == 0)
            return &run->verdicts[i];
    return NULL;
}

double rap_run_reference(const rap_study *study, const rap_run *run, const char *victim)
{
    for (size_t i = 0; i < json_array_size(study->reference); i++) {
        json_t *row = json_array_get(study->reference, i);
        if (strcmp(rap_text_at(row, "method"), run->method) == 0 &&
            json_is_true(json_object_get(row, "targeted")) == run->targeted &&
            strcasecmp(rap_text_at(row, "victim"), victim) == 0 &&
            strcasecmp(rap_text_at(row, "surrogate"), run->surrogate) == 0)
            return json_number_value(json_object_get(row, "success_rate"));
    }
    return NAN;
}

bool rap_study_close(rap_study *study, bool ok, rap_error *error)
{
    if (ok && !rap_study_ok(study))
        *error = study->error;
    json_decref(study->held);
    rap_pool_free(&study->pool);
    return ok && rap_study_ok(study) && rap_json_whole(error);
}
