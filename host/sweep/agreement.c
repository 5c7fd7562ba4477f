#include "host/sweep/agreement.h"

#include <math.h>

/* A model with a wrong normalisation is still right a little more often than chance. */
#define ABOVE_CHANCE 0.05

void rap_agreement_add(rap_agreement *a, const rap_entry *entry, bool by_class, int32_t prediction)
{
    a->labels[a->count] = entry->label;
    a->predictions[a->count++] = prediction;
    if (prediction < 0)
        return;
    a->right[RAP_AS_GIVEN] += prediction == entry->label;
    a->right[RAP_LESS_ONE] += prediction + 1 == entry->label;
    a->right[RAP_PLUS_ONE] += prediction - 1 == entry->label;
    a->right[RAP_TEXT_ORDER] += by_class && prediction == entry->text_label;
}

/* The binomial probability of at least `right` of `count`. */
static double upper_tail(size_t right, size_t count, double rate)
{
    double term = pow(1 - rate, (double)count), below = 0.0;
    for (size_t k = 0; k < right; k++) {
        below += term;
        term *= (double)(count - k) / (double)(k + 1) * rate / (1 - rate);
    }
    return 1 - below;
}

static size_t occurrences(const int32_t *values, size_t count, int32_t value)
{
    size_t found = 0;
    for (size_t i = 0; i < count; i++)
        found += values[i] == value;
    return found;
}

static int32_t most_frequent(const int32_t *values, size_t count, size_t *times)
{
    int32_t best = 0;
    *times = 0;
    for (size_t i = 0; i < count; i++) {
        const size_t found = occurrences(values, count, values[i]);
        best = found > *times ? values[i] : best;
        *times = rap_max(found, *times);
    }
    return best;
}

/* The accuracy of predictions that ignore the image, as in Cohen's kappa: a model that always says
 * "cat" is right on every cat. Where nearly all images are of one class, a perfect model would be
 * no better than that, so a uniform guess serves. */
static double chance_of(const rap_agreement *a)
{
    const double uniform = 1.0 / a->classes, n = (double)a->count;
    size_t largest_class = 0, pairs = 0;
    most_frequent(a->labels, a->count, &largest_class);
    if (!a->count || (double)largest_class > 0.75 * n)
        return uniform;
    for (size_t i = 0; i < a->count; i++)
        pairs += occurrences(a->labels, a->count, a->predictions[i]);
    return fmax(uniform, (double)pairs / (n * n));
}

static bool is_far_above_chance(const rap_agreement *a, rap_label_reading reading, double p)
{
    return upper_tail(a->right[reading], a->count, chance_of(a) + ABOVE_CHANCE) < p;
}

rap_label_reading rap_better_reading(const rap_agreement *a)
{
    rap_label_reading best = RAP_AS_GIVEN;
    for (rap_label_reading r = RAP_LESS_ONE; r < RAP_READINGS; r++)
        if (a->right[r] > a->right[best] && a->right[r] > 2 * a->right[RAP_AS_GIVEN] &&
            is_far_above_chance(a, r, 1e-4))
            best = r;
    return best;
}

static bool is_constant(const rap_agreement *a)
{
    return occurrences(a->predictions, a->count, a->predictions[0]) == a->count;
}

bool rap_agreement_is_clear(const rap_agreement *a)
{
    if (is_constant(a)) /* which can look good where one class prevails */
        return false;
    for (rap_label_reading r = RAP_LESS_ONE; r < RAP_READINGS; r++)
        if (a->right[r] > a->right[RAP_AS_GIVEN])
            return false;
    return is_far_above_chance(a, RAP_AS_GIVEN, 1e-3);
}

static bool is_near_chance(const rap_agreement *a)
{
    const size_t right = a->right[RAP_AS_GIVEN];
    const double chance = chance_of(a), accuracy = (double)right / (double)a->count;
    if (accuracy <= chance + ABOVE_CHANCE)
        return true;
    return accuracy < chance + (1 - chance) / 3 && upper_tail(right, a->count, chance) > 0.02;
}

bool rap_agreement_is_suspect(const rap_agreement *a)
{
    /* Even a weak model, which is right on three images in five, would hardly miss so many. */
    return 1 - upper_tail(a->right[RAP_AS_GIVEN] + 1, a->count, 0.6) < 0.03 && is_near_chance(a);
}

bool rap_agreement_fails(const rap_agreement *a, bool confirmed)
{
    enum { FEWEST_MISSES = 3 };
    if (rap_better_reading(a) != RAP_AS_GIVEN)
        return true;
    if (a->count < RAP_FEWEST_TO_JUDGE)
        return confirmed && rap_agreement_is_suspect(a);
    return is_near_chance(a) ||
           (is_constant(a) && a->right[RAP_AS_GIVEN] + FEWEST_MISSES <= a->count);
}

bool rap_constant_prediction(const rap_agreement *a, int32_t *class)
{
    size_t times = 0;
    *class = most_frequent(a->predictions, a->count, &times);
    return 10 * times >= 9 * a->count;
}
