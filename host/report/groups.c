#include "host/report/groups.h"

#include <ctype.h>

#include "host/attack/method.h"

const char *const rap_variant_names[RAP_VARIANTS] = {"", "+rap", "+rap-ls", "+rap-fast"};

static bool is_same_method(const char *a, const char *b)
{
    uint64_t left = 0, right = 0;
    rap_error ignored;
    return rap_methods_parse(a, &left, &ignored) && rap_methods_parse(b, &right, &ignored) &&
           left == right;
}

/* "mtdi" for "mi+ti+di". */
static const char *short_name(const char *method)
{
    for (const rap_method_alias *alias = rap_method_aliases; alias->name; alias++)
        if (is_same_method(alias->name, method))
            return alias->name;
    for (int row = 0; rap_methods[row]; row++)
        if (is_same_method(rap_methods[row]->name, method))
            return rap_methods[row]->label ? rap_methods[row]->label : rap_methods[row]->name;
    return method;
}

static void split_method(rap_study *study, const char *method, rap_group *group)
{
    const char *plus = strrchr(method, '+'), *last = plus ? plus + 1 : method;
    for (int v = 1; v < RAP_VARIANTS; v++)
        group->variant = strcmp(last, rap_variant_names[v] + 1) == 0 ? v : group->variant;
    group->base = short_name(!group->variant ? method
                             : plus          ? rap_say(study, "%.*s", (int)(plus - method), method)
                                             : "i");
    group->method = rap_say(study, "%s%s", group->base, rap_variant_names[group->variant]);
}

bool rap_is_setting_axis(const rap_run *run, const char *axis)
{
    static const char *const others[] = {"surrogate", "targeted", "method", "seed"};
    const char *value = rap_text_at(run->grid, axis);
    for (size_t i = 0; i < RAP_COUNT(others); i++)
        if (strcmp(axis, others[i]) == 0)
            return false;
    return *value && !(strcmp(axis, "target") == 0 && isdigit((unsigned char)*value));
}

/* `one` leaves out every axis that starts with it, if it ends with a dot. */
const char *rap_setting_without(rap_study *study, const rap_run *run, const char *one,
                                const char *other)
{
    const char *text = "";
    const size_t length = strlen(one) + !(*one && one[strlen(one) - 1] == '.');
    for (size_t i = 0; i < json_array_size(study->varying); i++) {
        const char *axis = rap_text_in(study->varying, i);
        if (rap_is_setting_axis(run, axis) && strncmp(axis, one, length) != 0 &&
            strcmp(axis, other) != 0)
            text = rap_say_setting(study, text, axis, rap_text_at(run->grid, axis));
    }
    return text;
}

static rap_group *find_group(rap_study *study, rap_section *section, const rap_run *run)
{
    rap_group wanted = {
        .setting = rap_setting_without(study, run, "", ""), .example = run, .row = section->rows};
    split_method(study, run->method, &wanted);
    rap_group **link = &section->groups;
    for (; *link; link = &(*link)->next)
        if (strcmp((*link)->setting, wanted.setting) == 0 &&
            strcmp((*link)->base, wanted.base) == 0) {
            if ((*link)->variant == wanted.variant)
                return *link;
            wanted.row = (*link)->row;
        }
    wanted.plain = rap_setting_without(study, run, "rap.", "");
    wanted.label =
        rap_say(study, "%s%s%s", wanted.method, *wanted.setting ? ", " : "", wanted.setting);
    if ((*link = rap_study_alloc(study, 1, sizeof **link))) {
        **link = wanted;
        section->count++;
        section->rows += wanted.row == section->rows;
    }
    return *link;
}

rap_section *rap_sections_of(rap_study *study)
{
    rap_section *sections = NULL;
    for (const rap_run *run = study->runs; run < study->runs + study->count; run++) {
        const char *title = rap_say(study, "%s, from %s", run->targeted ? "Targeted" : "Untargeted",
                                    run->surrogate);
        rap_section **link = &sections;
        while (*link && strcmp((*link)->title, title) != 0)
            link = &(*link)->next;
        if (!*link && (*link = rap_study_alloc(study, 1, sizeof **link)))
            **link = (rap_section){.title = title, .targeted = run->targeted};
        rap_group *group = *link ? find_group(study, *link, run) : NULL;
        if (!group || !run->config)
            continue;
        /* The same result, given twice, is not a second run. */
        rap_member **end = &group->runs;
        while (*end && strcmp(rap_text_at((*end)->run->config, "key"),
                              rap_text_at(run->config, "key")) != 0)
            end = &(*end)->next;
        if (!*end && (*end = rap_study_alloc(study, 1, sizeof **end)))
            (*end)->run = run;
    }
    return sections;
}

rap_outcome rap_outcome_of(const rap_group *group, const char *victim)
{
    rap_outcome outcome = {0};
    for (const rap_member *m = group->runs; m; m = m->next) {
        const rap_verdicts *v = rap_run_verdicts(m->run, victim);
        if (!v)
            continue;
        rap_sample_add(&outcome.rate, v->tally.successes / v->tally.n);
        outcome.sum.n += v->tally.n;
        outcome.sum.correct += v->tally.correct;
        outcome.sum.successes_of_correct += v->tally.successes_of_correct;
        outcome.sum.margins += v->tally.margins;
        outcome.images = v->tally.n;
        outcome.white_box = v->white_box;
    }
    return outcome;
}

/* An image's mean over the runs on the images of `model`. Returns how many those are. */
static double image_means(const rap_group *group, const char *victim, const rap_run *model,
                          size_t image, double *success, double *margin)
{
    double runs = 0.0;
    *success = *margin = 0.0;
    for (const rap_member *m = group->runs; m; m = m->next) {
        const rap_verdicts *v = rap_run_verdicts(m->run, victim);
        if (v && m->run->subjects == model->subjects && m->run->images == model->images) {
            runs++;
            *success += v->success[image];
            *margin += v->margin[image];
        }
    }
    *success /= runs;
    *margin /= runs;
    return runs;
}

bool rap_difference_of(const rap_group *group, const rap_group *baseline, const char *victim,
                       rap_difference *difference)
{
    const rap_run *model = group->runs ? group->runs->run : NULL;
    double runs = 0.0, gained = 0.0, lost = 0.0;
    *difference = (rap_difference){0};
    for (size_t i = 0; model && i < model->images; i++) {
        double success[2], margin[2];
        runs = image_means(group, victim, model, i, &success[0], &margin[0]) *
               image_means(baseline, victim, model, i, &success[1], &margin[1]);
        if (runs == 0)
            return false;
        rap_sample_add(&difference->success, success[0] - success[1]);
        rap_sample_add(&difference->margin, margin[0] - margin[1]);
        gained += success[0] > success[1];
        lost += success[0] < success[1];
    }
    difference->p = runs == 1 ? rap_sign_test(gained, lost) : rap_sample_test(&difference->success);
    return runs > 0;
}

const rap_group *rap_baseline_of(const rap_section *section, const rap_group *group)
{
    for (const rap_group *g = section->groups; group->variant && g; g = g->next)
        if (!g->variant && strcmp(g->base, group->base) == 0 && strcmp(g->plain, group->plain) == 0)
            return g;
    return section->groups == group ? NULL : section->groups;
}
