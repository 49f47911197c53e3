/* The samples of logs of any length, summed over short steps of time for the page's time axis. The
 * steps double as needed, so that the memory is bounded. */
#pragma once

#include "src/analysis/profile.h"
#include "src/base/table.h"

/* Begin with zeros. */
struct time_bins {
    struct arena *arena;
    struct table table;
    uint64_t first_ns, last_ns;
    unsigned shift; /* of a time, to get its step */
    bool has_given_up;
};

void add_to_bins(struct time_bins *bins, const struct moment *moment);

/* Frees them, and takes no more. */
void give_up_bins(struct time_bins *bins);

/* Gives the profile a moment for each bin, in the order of time. They last as long as the bins. */
void moments_from_bins(const struct time_bins *bins, struct profile *profile);
