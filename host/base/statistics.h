/* Intervals, which are all of 95%, and two-sided tests. */
#pragma once

typedef struct {
    double low, high;
} rap_interval;

/* Wilson's score interval. */
rap_interval rap_wilson(double successes, double trials);

/* The exact p value of these counts for a fair coin. On discordant pairs it is McNemar's test. */
double rap_sign_test(double heads, double tails);

/* A running mean and sum of squared deviations. Empty when zeroed. */
typedef struct {
    double count, mean, squares;
} rap_sample;

void rap_sample_add(rap_sample *sample, double value);

/* These are NaN with fewer than two values. The last two are Student's, for the mean and for its
 * being 0. */
double rap_sample_deviation(const rap_sample *sample);
rap_interval rap_sample_interval(const rap_sample *sample);
double rap_sample_test(const rap_sample *sample);
