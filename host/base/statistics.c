#include "host/base/statistics.h"

#include <math.h>

rap_interval rap_wilson(double successes, double trials)
{
    const double z = 1.959963984540054, k = successes, n = trials;
    const double centre = (k + z * z / 2) / (n + z * z);
    const double radius = z * sqrt(k * (n - k) / n + z * z / 4) / (n + z * z);
    return (rap_interval){k > 0 ? centre - radius : 0.0, k < n ? centre + radius : 1.0};
}

/* The regularised incomplete beta function, by the continued fraction 8.17.22 of NIST's DLMF. */
static double incomplete_beta(double x, double a, double b)
{
    if (x <= 0.0)
        return 0.0;
    if (x > (a + 1) / (a + b + 2))
        return 1.0 - incomplete_beta(1.0 - x, b, a);
    /* It converges within a small multiple of this depth, so it is summed from the bottom up. */
    double tail = 0.0;
    for (int depth = 130 + 4 * (int)sqrt(fmin(a, b)); depth >= 0; depth--) {
        const double m = depth, top = a + 2 * m;
        tail = -(a + m) * (a + b + m) * x / (top * (top + 1)) / (1 + tail);
        tail = depth ? m * (b - m) * x / ((top - 1) * top) / (1 + tail) : tail;
    }
    return exp(a * log(x) + b * log1p(-x) + lgamma(a + b) - lgamma(a) - lgamma(b)) / a / (1 + tail);
}

double rap_sign_test(double heads, double tails)
{
    return heads == tails
               ? 1.0
               : fmin(2 * incomplete_beta(0.5, fmax(heads, tails), fmin(heads, tails) + 1), 1.0);
}

void rap_sample_add(rap_sample *sample, double value)
{
    const double step = value - sample->mean;
    sample->mean += step / ++sample->count;
    sample->squares += step * (value - sample->mean);
}

double rap_sample_deviation(const rap_sample *sample)
{
    return sample->count > 1 ? sqrt(sample->squares / (sample->count - 1)) : NAN;
}

/* The chance of a |t| as large. */
static double student_tails(double t, double freedom)
{
    return incomplete_beta(freedom / (freedom + t * t), freedom / 2, 0.5);
}

rap_interval rap_sample_interval(const rap_sample *sample)
{
    double low = 1.9, high = 13.0; /* the quantile, for any freedom */
    while (sample->count > 1 && high - low > 1e-7)
        *(student_tails((low + high) / 2, sample->count - 1) > 0.05 ? &low : &high) =
            (low + high) / 2;
    const double radius = low * rap_sample_deviation(sample) / sqrt(sample->count);
    return (rap_interval){sample->mean - radius, sample->mean + radius};
}

double rap_sample_test(const rap_sample *sample)
{
    const double t = sample->mean / rap_sample_deviation(sample) * sqrt(sample->count);
    return isnan(t) ? NAN : student_tails(t, sample->count - 1);
}
