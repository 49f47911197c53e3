#include "src/analysis/diff_significance.h"

#include "src/base/sort.h"

#include <math.h>

/* The guessed spread is averaged with the measured one, and weighs as many degrees of freedom as
 * this. */
#define GUESSED_RUNS 2.0

double pmcsdk_variance_of_means(const uint32_t counts[2], double spread)
{
    return spread * spread * (1.0 / counts[OLD] + 1.0 / counts[NEW]);
}

double pmcsdk_least_growth(const uint32_t counts[2])
{
    return LEAST_OF_ONE_RUN * 2 / (counts[OLD] + counts[NEW]);
}

/* The variance of the growth. `speeds` may be NULL. */
static double variance_of(const struct evidence *evidence, const struct run_values *speeds,
                          double guessed_spread)
{
    const struct run_values *runs = evidence->runs;
    double squares = 0, degrees = 0;

    for (int side = OLD; side <= NEW; side++) {
        double count = 0, sum = 0, sum_of_squares = 0;

        for (uint32_t i = 0; i < runs->counts[side]; i++) {
            const double speed = speeds != NULL ? speeds->values[side][i] : 1;

            if (runs->values[side][i] <= 0 || speed <= 0)
                continue;
            const double value = log(runs->values[side][i] / speed);

            count++;
            sum += value;
            sum_of_squares += value * value;
        }
        squares += count > 1 ? fmax(sum_of_squares - sum * sum / count, 0) : 0;
        degrees += fmax(count - 1, 0);
    }
    const double guess =
        evidence->sampling_variance + pmcsdk_variance_of_means(runs->counts, guessed_spread);
    const double seen = squares * pmcsdk_variance_of_means(runs->counts, 1);

    return fmax((GUESSED_RUNS * guess + seen) / (GUESSED_RUNS + degrees),
                evidence->sampling_variance);
}

/* It has changed if it has moved further than a whole machine would, or as much against its peers
 * as by itself. */
void pmcsdk_judge(const struct evidence *evidence, double errors, struct change *change)
{
    const double size = fabs(evidence->growth), sign = evidence->growth < 0 ? -1 : 1;
    const double whole_spread =
        hypot(evidence->guessed_spread, evidence->speeds != NULL ? MACHINE_SPREAD : 0);
    double least =
        evidence->knows_work ? errors * sqrt(variance_of(evidence, NULL, whole_spread)) : INFINITY;

    if (evidence->has_peers) {
        const double variance = variance_of(evidence, evidence->speeds, evidence->guessed_spread);

        least = fmin(least, errors * sqrt(variance + evidence->drift_variance) +
                                fmax(sign * evidence->drift, 0));
    }
    if (evidence->speeds != NULL)
        least = fmax(least, pmcsdk_least_growth(evidence->runs->counts));
    change->noise = 100 * fabs(expm1(sign * fmin(least, 10)));
    change->verdict = size > least ? (sign > 0 ? GREW : SHRANK)
                      : size > fmax(errors * sqrt(evidence->sampling_variance), OWN_SPREAD)
                          ? UNSURE
                          : WITHIN_NOISE;
}

static double growth_of(const struct peer *peer)
{
    return log(peer->after / peer->before);
}

static double common_weight_of(const struct peer *peer)
{
    return fmin(peer->before, peer->after);
}

static int steadiest_first(const void *a, const void *b)
{
    const double x = fabs(growth_of(a)), y = fabs(growth_of(b));
    return (x > y) - (x < y);
}

/* Some peers are the steadiest only by chance, and alone they would understate the drift. So every
 * peer that agrees with them within its error counts too. */
bool pmcsdk_find_drift(struct peer *peers, size_t count, double *drift, double *variance)
{
    struct peer steady = {0, 0, 0};
    double left = 0;
    size_t anchor = 0;

    pmcsdk_sort(peers, count, sizeof *peers, steadiest_first);
    for (size_t i = 0; i < count; i++)
        left += common_weight_of(&peers[i]) / 4;
    while (anchor + 1 < count && (left -= common_weight_of(&peers[anchor])) > 0)
        anchor++;
    for (const struct peer *peer = peers; peer < peers + count; peer++) {
        if (fabs(growth_of(peer) - growth_of(&peers[anchor])) <=
            2.5 * sqrt(peer->variance + peers[anchor].variance)) {
            steady.before += peer->before;
            steady.after += peer->after;
            steady.variance += peer->before * peer->before * peer->variance;
        }
    }
    *drift = count != 0 ? growth_of(&steady) : 0;
    *variance = count != 0 ? steady.variance / (steady.before * steady.before) : 0;
    return count != 0;
}
