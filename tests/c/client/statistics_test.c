#include "client/util/statistics.h"
#include "common/base/random.h"
#include "tests/c/check.h"

#include <math.h>

static void estimates_are_what_their_names_say(void) {
    const double values[] = {9, 1, 4, 2};
    CHECK(statistics_estimate(OPTFLEET_MEAN, values, 4) == 4);
    CHECK(statistics_estimate(OPTFLEET_MEDIAN, values, 4) == 3);
    CHECK(statistics_estimate(OPTFLEET_MEDIAN, values, 3) == 4);
    CHECK(statistics_estimate(OPTFLEET_MINIMUM, values, 4) == 1);
    CHECK(fabs(statistics_deviation(values, 4) - sqrt(38.0 / 3)) < 1e-12);
    CHECK(isnan(statistics_estimate(OPTFLEET_MEDIAN, values, 0)));
    CHECK(isnan(statistics_speedup(values, values + 1, 1).low));
}

static double noise(random_t *random) {
    double normal = sqrt(-2 * log(1 - random_unit(random))) * cos(2 * M_PI * random_unit(random));
    return exp(0.1 * normal);
}

// Each round has a load of its own, far larger than the noise, which the pairing must cancel.
static void the_interval_holds_the_truth_19_times_in_20(void) {
    enum { TRIALS = 20000, MOST = 20 };
    static const size_t COUNTS[] = {2, 3, 8, 9, MOST};
    random_t random = {1};
    for (size_t k = 0; k < COUNT_OF(COUNTS); k++) {
        size_t held = 0;
        for (size_t trial = 0; trial < TRIALS; trial++) {
            double before[MOST];
            double after[MOST];
            for (size_t i = 0; i < COUNTS[k]; i++) {
                double load = 1 + 9 * random_unit(&random);
                before[i] = 1.25 * load * noise(&random);
                after[i] = load * noise(&random);
            }
            interval_t interval = statistics_speedup(before, after, COUNTS[k]);
            held += interval.low < 1.25 && 1.25 < interval.high;
        }
        CHECK(fabs((double)held / TRIALS - 0.95) < 0.006);
    }
}

TEST_MAIN(TEST(estimates_are_what_their_names_say),
          TEST(the_interval_holds_the_truth_19_times_in_20))
