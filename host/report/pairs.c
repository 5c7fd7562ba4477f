#include "host/report/pairs.h"

#include <stdlib.h>
#include <string.h>

static bool have_same_inputs(const rap_run *a, const rap_run *b)
{
    return a->inputs_hash == b->inputs_hash && a->images == b->images;
}

/* The group's first run on the inputs of `run`, or NULL. */
static const rap_run *first_like(const rap_group *group, const rap_run *run)
{
    const rap_member *m = group->runs;
    while (m && !have_same_inputs(m->run, run))
        m = m->next;
    return m ? m->run : NULL;
}

static bool share_inputs(const rap_group *a, const rap_group *b)
{
    const rap_member *m = a->runs;
    while (m && !first_like(b, m->run))
        m = m->next;
    return m != NULL;
}

static bool differ_in_rap(const rap_group *a, const rap_group *b)
{
    return !a->variant != !b->variant && strcmp(a->base, b->base) == 0;
}

static const rap_group *without_rap(const rap_section *section, const rap_group *group)
{
    for (const rap_group *g = section->groups; group->variant && g; g = g->next)
        if (differ_in_rap(g, group) && strcmp(g->plain, group->plain) == 0 &&
            share_inputs(g, group))
            return g;
    return NULL;
}

rap_pairing rap_baseline_of(const rap_section *section, const rap_group *group,
                            const rap_group **baseline)
{
    *baseline = without_rap(section, group);
    if (*baseline)
        return RAP_PAIRED;
    const rap_group *first = section->groups;
    bool any_earlier = false;
    for (; first != group && !share_inputs(first, group); first = first->next)
        any_earlier = any_earlier || first->runs;
    if (first == group)
        return group->runs && any_earlier ? RAP_OTHER_INPUTS : RAP_NOTHING_TO_PAIR;
    if (without_rap(section, first) == group) /* the first's own row has this pair */
        return RAP_NOTHING_TO_PAIR;
    if (differ_in_rap(first, group) && strcmp(first->plain, group->plain) != 0)
        return RAP_OTHER_SETTINGS;
    *baseline = first;
    return RAP_PAIRED;
}

/* One image's differences, summed over the sets of inputs in which it counts. A group has several
 * sets if its seeds draw their own targets, or if it pools target classes. */
typedef struct {
    double success, margin, sets;
} image_sum;

static double count_scored(const rap_group *group, const rap_run *like, const char *victim)
{
    double runs = 0.0;
    for (const rap_member *m = group->runs; m; m = m->next)
        runs += have_same_inputs(m->run, like) && rap_run_verdicts(m->run, victim);
    return runs;
}

static void add_scores(const rap_group *group, const rap_run *like, const char *victim,
                       double factor, image_sum *sums)
{
    for (const rap_member *m = group->runs; m; m = m->next) {
        const rap_verdicts *v =
            have_same_inputs(m->run, like) ? rap_run_verdicts(m->run, victim) : NULL;
        for (size_t i = 0; v && i < like->images; i++)
            if (like->counts[i]) {
                sums[i].success += factor * v->success[i];
                sums[i].margin += factor * v->margin[i];
            }
    }
}

/* Returns how many pairs of runs went into the sums. The sums of each side are whole numbers until
 * the last division, so that equal sides differ by exactly 0. */
static double add_set(const rap_group *group, const rap_group *baseline, const rap_run *like,
                      const char *victim, image_sum *sums)
{
    image_sum *set = sums + like->images;
    const double ours = count_scored(group, like, victim);
    const double theirs = count_scored(baseline, like, victim);
    if (ours * theirs == 0)
        return 0.0;
    memset(set, 0, like->images * sizeof *set);
    add_scores(group, like, victim, theirs, set);
    add_scores(baseline, like, victim, -ours, set);
    for (size_t i = 0; i < like->images; i++) {
        sums[i].success += set[i].success / (ours * theirs);
        sums[i].margin += set[i].margin / (ours * theirs);
        sums[i].sets += like->counts[i];
    }
    return ours * theirs;
}

bool rap_difference_of(rap_study *study, const rap_group *group, const rap_group *baseline,
                       const char *victim, rap_difference *difference)
{
    *difference = (rap_difference){0};
    const size_t images = group->runs ? group->runs->run->images : 0;
    /* The second half is add_set()'s. */
    image_sum *sums = images ? rap_alloc(2 * images, sizeof *sums, &study->error) : NULL;
    if (!sums)
        return false;
    double pairs = 0.0, gained = 0.0, lost = 0.0;
    for (const rap_member *m = group->runs; m; m = m->next)
        if (m->run->images == images && first_like(group, m->run) == m->run)
            pairs += add_set(group, baseline, m->run, victim, sums);
    for (size_t i = 0; i < images; i++) {
        if (sums[i].sets == 0)
            continue;
        rap_sample_add(&difference->success, sums[i].success / sums[i].sets);
        rap_sample_add(&difference->margin, sums[i].margin / sums[i].sets);
        gained += sums[i].success > 0;
        lost += sums[i].success < 0;
    }
    free(sums);
    difference->p =
        pairs == 1 ? rap_sign_test(gained, lost) : rap_sample_test(&difference->success);
    return difference->success.count > 0;
}
