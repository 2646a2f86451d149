#include "client/util/statistics.h"

#include "common/base/memory.h"

#include <math.h>

double statistics_mean(const double *values, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += values[i];
    }
    return count ? sum / (double)count : NAN;
}

static int compare(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double statistics_quantile(const double *values, size_t count, double share) {
    if (count == 0) {
        return (double)NAN;
    }
    double *sorted = memory_new(count, sizeof *sorted);
    memcpy(sorted, values, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare);
    double rank = share * (double)(count - 1);
    size_t below = (size_t)rank;
    size_t above = below + 1 < count ? below + 1 : below;
    double value = sorted[below] + (sorted[above] - sorted[below]) * (rank - (double)below);
    free(sorted);
    return value;
}

double statistics_estimate(optfleet_estimator_t estimator, const double *values, size_t count) {
    return estimator == OPTFLEET_MEAN
               ? statistics_mean(values, count)
               : statistics_quantile(values, count, estimator == OPTFLEET_MINIMUM ? 0 : 0.5);
}

double statistics_deviation(const double *values, size_t count) {
    double mean = statistics_mean(values, count);
    double squares = 0;
    for (size_t i = 0; i < count; i++) {
        squares += (values[i] - mean) * (values[i] - mean);
    }
    return count > 1 ? sqrt(squares / (double)(count - 1)) : NAN;
}

// Past the table, a series in 1 / freedom is right to three decimals.
double statistics_student(size_t freedom) {
    static const double FIRST[] = {NAN, 12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365};
    double x = 1 / (double)(freedom ? freedom : 1);
    return freedom < COUNT_OF(FIRST) ? FIRST[freedom]
                                     : 1.95996 + x * (2.37227 + x * (2.8225 + x * 2.556));
}

interval_t statistics_speedup(const double *before, const double *after, size_t count) {
    double *logs = memory_new(count + 1, sizeof *logs);
    for (size_t i = 0; i < count; i++) {
        logs[i] = log(before[i] / after[i]);
    }
    double mean = statistics_mean(logs, count);
    double margin =
        statistics_student(count - 1) * statistics_deviation(logs, count) / sqrt((double)count);
    free(logs);
    return (interval_t){exp(mean), exp(mean - margin), exp(mean + margin)};
}
