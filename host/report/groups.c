#include "host/report/groups.h"

#include <math.h>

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

static rap_group *find_group(rap_study *study, rap_section *section, const rap_run *run)
{
    rap_group wanted = {.setting = rap_label_of(study, run), .example = run, .row = section->rows};
    split_method(study, run->method, &wanted);
    rap_group **link = &section->groups;
    for (; *link; link = &(*link)->next)
        if (strcmp((*link)->setting, wanted.setting) == 0 &&
            strcmp((*link)->base, wanted.base) == 0) {
            if ((*link)->variant == wanted.variant)
                return *link;
            wanted.row = (*link)->row;
        }
    static const char *const incidental[] = {"rap.", "snapshots", "file", NULL};
    wanted.plain = rap_label_without(study, run, study->varying, incidental);
    wanted.label = rap_say_labelled(study, wanted.method, run);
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
    RAP_EACH_RUN (run, study) {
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
        rap_member **end = &group->runs;
        while (*end)
            end = &(*end)->next;
        if ((*end = rap_study_alloc(study, 1, sizeof **end)))
            (*end)->run = run;
    }
    return sections;
}

rap_outcome rap_outcome_of(const rap_group *group, const char *victim)
{
    rap_outcome outcome = {0};
    for (const rap_member *m = group->runs; m; m = m->next) {
        const rap_verdicts *v = rap_run_verdicts(m->run, victim);
        if (!v || v->tally.n == 0)
            continue;
        rap_sample_add(&outcome.rate, v->tally.successes / v->tally.n);
        outcome.sum.n += v->tally.n;
        outcome.sum.correct += v->tally.correct;
        outcome.sum.successes_of_correct += v->tally.successes_of_correct;
        outcome.sum.margins += v->tally.margins;
        outcome.images = fmax(outcome.images, v->tally.n);
        outcome.white_box = outcome.white_box || v->white_box;
    }
    return outcome;
}
