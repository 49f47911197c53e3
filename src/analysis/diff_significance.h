/* Whether a quantity has changed, given how it varies from run to run. Private to the diff.
 *
 * Runs differ by more than their samples do: the whole machine is faster or slower, and each piece
 * of code fares a little differently. All is judged in logarithms. The spread of a side's runs
 * gives the variance, and a modest guess stands in for the runs that are not there. */
#pragma once

#include "src/analysis/diff.h"

/* Standard deviations of a logarithm between equal runs, until the runs say otherwise. */
#define MACHINE_SPREAD 0.12 /* of all times together */
#define OWN_SPREAD 0.08     /* of one function or scope against the others */
#define TAIL_SPREAD 0.19    /* of a p99 */

/* A neighbour on the same core may halve the speed of some code for a whole run, and leave the rest
 * alone. So one run on each side shows no smaller change in a time. More runs lower this. */
#define LEAST_OF_ONE_RUN 0.69 /* the logarithm of 2 */

/* For each run of each side; a value of 0 is missing. */
struct run_values {
    double values[2][MAX_RUNS];
    uint32_t counts[2];
};

struct evidence {
    double growth;            /* the logarithm of new over old */
    double sampling_variance; /* of that */
    double guessed_spread;    /* without the machine's part */
    const struct run_values *runs;

    /* For what follows the machine's speed: a measure of that in each run; else NULL. */
    const struct run_values *speeds;
    bool knows_work; /* otherwise only a change against the others counts */
    bool has_peers;  /* which give: */
    double drift, drift_variance;
};

/* Sets the verdict and the noise. */
void pmcsdk_judge(const struct evidence *evidence, double errors, struct change *change);

/* The variance that a difference of the sides' means has, if a run has that spread. */
double pmcsdk_variance_of_means(const uint32_t counts[2], double spread);

/* The least growth of a time that so many runs can show. */
double pmcsdk_least_growth(const uint32_t counts[2]);

/* One of the things that may have grown together. */
struct peer {
    double before, after;
    double variance; /* of the logarithm of their ratio */
};

/* What the steadiest quarter of the weight has grown by. False if there is none. Reorders them. */
bool pmcsdk_find_drift(struct peer *peers, size_t count, double *drift, double *variance);

/* For diff.c. */
void pmcsdk_match_scopes(struct diff *diff, struct arena *arena);
void pmcsdk_judge_scopes(struct diff *diff, struct arena *arena);
bool pmcsdk_scale_by_calls(struct diff *diff);
