// What is made of a run's samples. Each gives NaN for too few of them.
#ifndef CLIENT_UTIL_STATISTICS_H
#define CLIENT_UTIL_STATISTICS_H

#include <optfleet/runtime.h>

typedef struct {
    double middle;
    double low;
    double high;
} interval_t;

double statistics_mean(const double *values, size_t count);

// Interpolates between ranks.
double statistics_quantile(const double *values, size_t count, double share);

double statistics_estimate(optfleet_estimator_t estimator, const double *values, size_t count);
double statistics_deviation(const double *values, size_t count);

// The 97.5% quantile of Student's t.
double statistics_student(size_t freedom);

// The geometric mean of before[i] / after[i], and Student's 95% interval for it. Pairing cancels
// whatever slowed both runs of a round.
interval_t statistics_speedup(const double *before, const double *after, size_t count);

#endif
