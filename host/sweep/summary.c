#include "host/sweep/summary.h"

#include "host/base/statistics.h"
#include "host/sweep/record.h"

json_t *rap_summary_new(const rap_images *images, json_t *record, rap_error *error)
{
    size_t counted = 0;
    for (size_t i = 0; i < images->count; i++)
        counted += rap_image_counts(images, i);
    json_t *summary =
        json_pack("{sO?, sb, sI, sI, sO?, sO?, sO?, sO?, s[]}", "method",
                  json_object_get(json_object_get(record, "settings"), "method"), "targeted",
                  images->targets != NULL, "n", (json_int_t)counted, "left_out",
                  (json_int_t)(images->count - counted), "labels",
                  json_object_get(json_object_get(record, "data"), "labels"), "gradients_per_image",
                  json_object_get(record, "gradients_per_image"), "precision",
                  json_object_get(record, "precision"), "device", json_object_get(record, "device"),
                  "victims");
    return rap_json_made(summary, error) ? summary : NULL;
}

bool rap_summary_audit(json_t *summary, const float *linf, size_t count, double eps,
                       rap_error *error)
{
    const json_int_t levels = rap_budget_levels(eps);
    json_int_t largest = 0, over = 0, unchanged = 0;
    for (size_t i = 0; i < count; i++) {
        const json_int_t change = linf[i] >= 0 && linf[i] <= 255 ? (json_int_t)linf[i] : 255;
        largest = change > largest ? change : largest;
        over += change > levels;
        unchanged += change == 0;
    }
    json_t *facts = json_pack("{s{sI, sI, sI}, sI}", "budget", "levels", levels, "largest_change",
                              largest, "images_over", over, "unchanged", unchanged);
    return json_object_update_new(summary, facts) == 0 || rap_json_made(NULL, error);
}

void rap_summary_notify(json_t *summary, const rap_monitor *monitor)
{
    json_t *budget = json_object_get(summary, "budget");
    const json_int_t left_out = json_integer_value(json_object_get(summary, "left_out")),
                     unchanged = json_integer_value(json_object_get(summary, "unchanged")),
                     all = left_out + json_integer_value(json_object_get(summary, "n"));
    if (left_out)
        rap_notice(monitor,
                   "%lld of %lld images have their label as their target, and are left out",
                   left_out, all);
    if (unchanged && json_integer_value(json_object_get(budget, "levels")))
        rap_notice(monitor,
                   "the attack left %lld of %lld images unchanged; a surrogate whose gradient is "
                   "zero does that, and it shows no robustness",
                   unchanged, all);
}

bool rap_succeeded(const rap_images *images, const rap_scores *scores, rap_version version,
                   size_t i)
{
    const int32_t prediction = scores->prediction[version * images->count + i];
    return prediction != images->labels[i] &&
           (!images->targets || prediction == images->targets[i]);
}

rap_tally rap_tally_of(const rap_images *images, const rap_scores *scores, rap_version version)
{
    const size_t n = images->count;
    rap_tally tally = {0};
    for (size_t i = 0; i < n; i++) {
        if (!rap_image_counts(images, i))
            continue;
        tally.n++;
        const bool success = rap_succeeded(images, scores, version, i);
        const bool correct =
            scores->versions > RAP_CLEAN && scores->prediction[n + i] == images->labels[i];
        tally.successes += success;
        tally.correct += correct;
        tally.successes_of_correct += correct && success;
        tally.margins += scores->margin ? scores->margin[version * n + i] : 0.0;
    }
    return tally;
}

static json_t *fraction(double part, double whole)
{
    return whole > 0 ? json_real(part / whole) : json_null();
}

static json_t *verdicts(const rap_images *images, const rap_scores *scores)
{
    json_t *list = json_array();
    const bool clean = scores->versions > RAP_CLEAN;
    for (size_t i = 0; list && i < images->count; i++) {
        if (!rap_image_counts(images, i))
            continue;
        json_t *verdict = json_pack(
            "{ss, si, so, so, si, so, so, sb}", "id", images->ids[i], "label", images->labels[i],
            "target", images->targets ? json_integer(images->targets[i]) : json_null(),
            "clean_prediction",
            clean ? json_integer(scores->prediction[images->count + i]) : json_null(), "prediction",
            scores->prediction[i], "clean_margin",
            clean ? json_real(scores->margin[images->count + i]) : json_null(), "margin",
            scores->margin ? json_real(scores->margin[i]) : json_null(), "success",
            rap_succeeded(images, scores, RAP_ADVERSARIAL, i));
        if (json_array_append_new(list, verdict) != 0) {
            json_decref(list);
            list = NULL;
        }
    }
    return list;
}

/* The success rate at each snapshot, or NULL if there are none. */
static json_t *snapshot_rates(const rap_images *images, const rap_scores *scores)
{
    json_t *list = scores->versions > RAP_SNAPSHOTS ? json_array() : NULL;
    for (rap_version v = RAP_SNAPSHOTS; v < scores->versions; v++) {
        const rap_tally tally = rap_tally_of(images, scores, v);
        json_array_append_new(list, fraction(tally.successes, tally.n));
    }
    return list;
}

bool rap_summary_add(json_t *summary, const rap_images *images, const rap_scores *scores,
                     bool per_image, rap_error *error)
{
    const rap_tally t = rap_tally_of(images, scores, RAP_ADVERSARIAL);
    const rap_interval interval = t.n > 0 ? rap_wilson(t.successes, t.n) : (rap_interval){0, 1};
    json_t *victim = json_pack(
        "{ss, sI, so, so, so, s[ff], so, so*}", "name", scores->name, "n", (json_int_t)t.n,
        "clean_accuracy", fraction(t.correct, scores->versions > RAP_CLEAN ? t.n : 0),
        "success_rate", fraction(t.successes, t.n), "success_rate_of_correct",
        fraction(t.successes_of_correct, t.correct), "ci95", interval.low, interval.high,
        "mean_margin", fraction(t.margins, scores->margin ? t.n : 0), "snapshot_success_rates",
        snapshot_rates(images, scores));
    return (json_array_append_new(json_object_get(summary, "victims"), victim) == 0 &&
            (!per_image || json_object_set_new(victim, "images", verdicts(images, scores)) == 0)) ||
           rap_json_made(NULL, error);
}

char *rap_summary_text(json_t *summary, rap_error *error)
{
    char *text =
        summary ? rap_json_text(summary,
                                JSON_INDENT(2) | JSON_REAL_PRECISION(15) | JSON_ENSURE_ASCII, error)
                : NULL;
    json_decref(summary);
    return text;
}
