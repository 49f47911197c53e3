/* The arithmetic of sampling by bytes. Each byte is picked with the same small chance, one in
 * `period`, and an allocation is sampled if any of its bytes is.
 *
 * The two series stand in for log() and expm1(): libm would be most of what we map in a host. */
#pragma once

#include "src/model/values.h"

/* Above 0, and at most 1. */
static inline double random_share(uint64_t *state)
{
    return (double)((mix_bits(*state += UINT64_C(0x9e3779b97f4a7c15)) >> 11) + 1) * 0x1p-53;
}

/* -ln(share), to nine digits. */
static inline double minus_log(double share)
{
    double halvings = 0, sum = 0;

    while (share < 0.7) {
        share *= 2;
        halvings++;
    }
    const double z = (1 - share) / (1 + share);

    for (int power = 11; power > 0; power -= 2)
        sum = sum * z * z + 1.0 / power;
    return halvings * 0.6931471805599453 + 2 * z * sum;
}

/* How many bytes it takes to reach the next that is picked. */
static inline uint64_t random_gap(uint64_t *state, uint64_t period)
{
    return (uint64_t)(minus_log(random_share(state)) * (double)period) + 1;
}

/* That an allocation of so many bytes is sampled: 1 - e^(-bytes / period). */
static inline double sampling_chance(uint64_t bytes, uint64_t period)
{
    double x = (double)bytes / (double)period;
    unsigned halvings = 0;

    if (x > 40)
        return 1;
    while (x > 1.0 / 64) {
        x /= 2;
        halvings++;
    }
    double chance = x * (1 - x / 2 * (1 - x / 3 * (1 - x / 4 * (1 - x / 5))));

    for (; halvings > 0; halvings--)
        chance *= 2 - chance;
    return chance;
}

/* Up or down by chance, so that the mean is `value`. */
static inline uint64_t round_by_chance(double value, uint64_t *state)
{
    return (uint64_t)(value + 1 - random_share(state));
}
