/* What changed between two sets of runs, and whether chance could explain it. */
#pragma once

#include "src/analysis/profile.h"
#include "src/base/arena.h"

enum { OLD, NEW };
enum { MAX_RUNS = 64 }; /* on one side */

enum verdict {
    WITHIN_NOISE,
    GREW,
    SHRANK,
    TOO_FEW, /* calls to judge by */
    UNSURE,  /* more than the samples' error, but equal runs may differ so much */
    MOVED,   /* the weight was there before, under another name */
};

struct change {
    uint64_t values[2]; /* OLD and NEW */
    double percent;     /* of the old value; if there was none, of the whole old profile */
    double noise;       /* how far chance may move `percent` */
    bool is_unbounded;  /* the tick may have moved it further, by any amount */
    enum verdict verdict;
};

static inline bool has_changed(const struct change *change)
{
    return change->verdict == GREW || change->verdict == SHRANK;
}

/* Values are weights in one run, and the old ones are scaled. */
struct function_change {
    const char *name;
    struct change self, total;
};

/* Values are nanoseconds of a call. */
struct scope_difference {
    const char *path;   /* as people read it */
    uint32_t scopes[2]; /* in each profile, or NO_INDEX */
    struct change mean, cpu, p99;
};

/* Where the scale comes from. */
enum scale_basis { SCALE_SAME_WORK, SCALE_BY_CALLS, SCALE_BY_FUNCTIONS };

struct diff_side {
    const struct profile *profile; /* of all its runs together */
    const struct profile *runs[MAX_RUNS];
    uint32_t run_count; /* at least one */
};

/* Of one event, and of the scopes. Fill in the first part, and leave zeros in the rest. */
struct diff {
    const struct diff_side *sides; /* OLD and NEW */
    const char *event;             /* NULL if only scopes are compared */
    bool same_work;                /* so nothing is scaled */
    /* A filter by label leaves no count of calls, and little else to go by. This is then the same
     * diff without that filter; otherwise NULL. */
    const struct diff *unfiltered;

    const struct profile *profiles[2];
    uint32_t events[2]; /* in each profile; or NO_INDEX */
    double scale;       /* the work of the new runs over that of the old */
    enum scale_basis basis;
    const char *scale_scope;   /* whose calls gave it, for SCALE_BY_CALLS */
    double works[2][MAX_RUNS]; /* of each run, in some unit */
    double drift; /* the logarithm of what even the steadiest functions have grown by */
    double drift_variance;
    struct change whole; /* all the samples */

    /* The page judges its frames with these. */
    double quanta[2];    /* what a sample adds to the variance of a weight, for each unit of that */
    double errors;       /* so many standard errors are beyond chance */
    double run_variance; /* of a weight's logarithm between two such sets of equal runs */
    double machine_variance; /* the same, which the machine's speed adds to all weights alike */
    double least_growth;     /* of that logarithm, for it to count */

    struct function_change *functions;
    uint32_t *rows[2]; /* for each function of each profile, its index in `functions` */
    struct scope_difference *scopes;
    uint32_t function_count, scope_count;
};

/* NO_INDEX if the profile has no such event, or `name` is NULL. */
uint32_t pmcsdk_event_named(const struct profile *profile, const char *name);

/* False if `arena` ran out. */
bool pmcsdk_diff(struct diff *diff, struct arena *arena);

/* ---- Regressions, for --fail-above ---- */

struct regression {
    const char *kind; /* "function", "scope" or "whole" */
    const char *name;
    const char *measure; /* "self" or "total" of an event; "mean", "cpu" or "p99" of a call */
    const char *event;   /* NULL for a scope */
    enum value_unit unit;
    const struct change *change;
};

/* The diffs of two sets of runs, one for each event. Only the first has the scopes. */
struct comparison {
    struct diff *diffs;
    uint32_t diff_count;
    double limit_percent;           /* negative for none */
    struct regression *regressions; /* causes first, and then the largest */
    uint32_t regression_count;
};

/* Finds what grew beyond chance and by more than the limit. A function counts only if it added a
 * hundredth to the whole, or more if the runs are few. */
void pmcsdk_find_regressions(struct comparison *comparison, struct arena *arena);
