#include "host/sweep/summary.h"

#include <math.h>

#include "host/sweep/record.h"

json_t *rap_summary_new(const rap_images *images, json_t *record, rap_error *error)
{
    json_t *summary =
        json_pack("{sO?, sb, sI, sO?, sO?, sO?, sO?, s[]}", "method",
                  json_object_get(json_object_get(record, "settings"), "method"), "targeted",
                  images->targets != NULL, "n", (json_int_t)images->count, "labels",
                  json_object_get(json_object_get(record, "data"), "labels"), "gradients_per_image",
                  json_object_get(record, "gradients_per_image"), "precision",
                  json_object_get(record, "precision"), "device", json_object_get(record, "device"),
                  "victims");
    return rap_json_made(summary, error) ? summary : NULL;
}

static bool succeeded(const rap_images *images, const rap_scores *scores, size_t i)
{
    return images->targets ? scores->prediction[i] == images->targets[i]
                           : scores->prediction[i] != images->labels[i];
}

static json_t *fraction(size_t part, size_t whole)
{
    return whole ? json_real((double)part / (double)whole) : json_null();
}

/* Wilson's 95% score interval. */
static json_t *interval(size_t successes, size_t trials)
{
    const double z = 1.959963984540054, k = (double)successes, n = (double)trials;
    const double centre = (k + z * z / 2) / (n + z * z);
    const double radius = z * sqrt(k * (n - k) / n + z * z / 4) / (n + z * z);
    return json_pack("[ff]", successes ? centre - radius : 0.0,
                     successes < trials ? centre + radius : 1.0);
}

static json_t *verdicts(const rap_images *images, const rap_scores *scores)
{
    json_t *list = json_array();
    const bool clean = scores->clean_prediction != NULL;
    for (size_t i = 0; list && i < images->count; i++) {
        json_t *verdict = json_pack(
            "{ss, si, so, so, si, so, so, sb}", "id", images->ids[i], "label", images->labels[i],
            "target", images->targets ? json_integer(images->targets[i]) : json_null(),
            "clean_prediction", clean ? json_integer(scores->clean_prediction[i]) : json_null(),
            "prediction", scores->prediction[i], "clean_margin",
            clean ? json_real(scores->clean_margin[i]) : json_null(), "margin",
            scores->margin ? json_real(scores->margin[i]) : json_null(), "success",
            succeeded(images, scores, i));
        if (json_array_append_new(list, verdict) != 0) {
            json_decref(list);
            list = NULL;
        }
    }
    return list;
}

bool rap_summary_add(json_t *summary, const rap_images *images, const rap_scores *scores,
                     bool per_image, rap_error *error)
{
    const size_t n = images->count;
    size_t successes = 0, correct = 0, successes_of_correct = 0;
    double margins = 0.0;
    for (size_t i = 0; i < n; i++) {
        const bool was_correct =
            scores->clean_prediction && scores->clean_prediction[i] == images->labels[i];
        successes += succeeded(images, scores, i);
        correct += was_correct;
        successes_of_correct += was_correct && succeeded(images, scores, i);
        margins += scores->margin ? scores->margin[i] : 0.0;
    }
    json_t *victim =
        json_pack("{ss, sI, so, so, so, so, so}", "name", scores->name, "n", (json_int_t)n,
                  "clean_accuracy", fraction(correct, scores->clean_prediction ? n : 0),
                  "success_rate", fraction(successes, n), "success_rate_of_correct",
                  fraction(successes_of_correct, correct), "ci95", interval(successes, n),
                  "mean_margin", scores->margin ? json_real(margins / (double)n) : json_null());
    return (json_array_append_new(json_object_get(summary, "victims"), victim) == 0 &&
            (!per_image || json_object_set_new(victim, "images", verdicts(images, scores)) == 0)) ||
           rap_json_made(NULL, error);
}
