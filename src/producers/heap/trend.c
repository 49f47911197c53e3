#include "src/producers/heap/trend.h"

/* Growth must have lasted a quarter of the profile, within these bounds. */
enum { SHORTEST_SPAN_MS = 1000, LONG_SPAN_MS = 10 * 60 * 1000 };

/* In standard errors: the growth that counts, and that which needs no longer look. */
enum { LEAST_ERRORS = 3, AMPLE_ERRORS = 8 };

/* The Nth is on the level of N's lowest bit, and each level keeps its last two. */
unsigned pmcsdk_checkpoint_add(struct checkpoints *checkpoints, uint64_t now_ms)
{
    const uint64_t number = ++checkpoints->count;
    const unsigned level =
        (unsigned)min_u64((unsigned)__builtin_ctzll(number), CHECKPOINTS / 2 - 1);
    const unsigned place = 2 * level + (unsigned)(number >> (level + 1) & 1);

    checkpoints->first_ms = number == 1 ? now_ms : checkpoints->first_ms;
    checkpoints->times_ms[place] = now_ms;
    return place;
}

struct checkpoint_order pmcsdk_checkpoints_in_order(const struct checkpoints *checkpoints,
                                                    uint64_t now_ms)
{
    const uint64_t quarter_ms = excess(now_ms, checkpoints->first_ms) / 4;
    struct checkpoint_order order = {
        .least_span_ms = (double)min_u64(max_u64(quarter_ms, SHORTEST_SPAN_MS), LONG_SPAN_MS)};

    for (unsigned place = 0; place < CHECKPOINTS; place++) {
        const double age_ms = (double)excess(now_ms, checkpoints->times_ms[place]);

        if (checkpoints->times_ms[place] == 0 || age_ms == 0)
            continue;
        unsigned at = order.count++;

        for (; at > 0 && order.ages_ms[at - 1] > age_ms; at--) {
            order.places[at] = order.places[at - 1];
            order.ages_ms[at] = order.ages_ms[at - 1];
        }
        order.places[at] = (uint8_t)place;
        order.ages_ms[at] = age_ms;
    }
    return order;
}

/* The growth since each checkpoint, the latest first. */
struct past {
    const double *ages_ms;
    double grown[CHECKPOINTS];
    double bytes_per_sample;
};

/* The most that it has fallen between two of the first `count` checkpoints, or since one. */
static double deepest_fall(const struct past *past, unsigned count)
{
    double most_grown = 0, fall = 0;

    for (unsigned i = 0; i < count; i++) {
        most_grown = past->grown[i] > most_grown ? past->grown[i] : most_grown;
        fall = most_grown - past->grown[i] > fall ? most_grown - past->grown[i] : fall;
    }
    return fall;
}

/* Both halves of the span must have grown at half its rate, and so must its end, as far as chance
 * lets one tell. The last eighth may rest, since some leaks come in bursts. */
static bool grew_steadily(const struct past *past, unsigned first, double fall)
{
    const double span_ms = past->ages_ms[first], rate = past->grown[first] / span_ms;
    unsigned middle = 0;

    for (unsigned i = 0; i < first; i++) {
        const double expected = rate * past->ages_ms[i];
        const double lack = expected / 2 - past->grown[i] - fall;

        if (past->ages_ms[i] >= span_ms / 8 && lack > 0 &&
            lack * lack > 4 * past->bytes_per_sample * expected)
            return false;
        middle = past->ages_ms[i] <= 0.6 * span_ms ? i : middle;
    }
    return past->grown[middle] >= rate * past->ages_ms[middle] / 2 && first != 0 &&
           past->grown[first] - past->grown[middle] >= rate * (span_ms - past->ages_ms[middle]) / 2;
}

/* The shortest span that leaves no doubt gives the rate of today. */
struct trend pmcsdk_trend_of(const struct checkpoint_order *order, const float earlier[CHECKPOINTS],
                             double live_bytes, double bytes_per_sample)
{
    struct past past = {.ages_ms = order->ages_ms, .bytes_per_sample = bytes_per_sample};
    double best_squared = LEAST_ERRORS * LEAST_ERRORS;
    struct trend trend = {0, 0};

    for (unsigned i = 0; i < order->count; i++)
        past.grown[i] = live_bytes - (double)earlier[order->places[i]];
    for (unsigned i = 0; i < order->count && best_squared < AMPLE_ERRORS * AMPLE_ERRORS; i++) {
        const double grown = past.grown[i];

        if (order->ages_ms[i] < order->least_span_ms || grown <= 0)
            continue;
        const double errors_squared = grown * grown / (bytes_per_sample * (2 * live_bytes - grown));
        const double fall = deepest_fall(&past, (unsigned)min_u64(i + 3, order->count));

        if (errors_squared >= best_squared && grown >= 3 * fall && grew_steadily(&past, i, fall)) {
            best_squared = errors_squared;
            trend = (struct trend){grown / order->ages_ms[i], order->ages_ms[i]};
        }
    }
    return trend;
}
