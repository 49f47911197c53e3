/* The modules whose names or lines are missing, as far as that matters to the reader. */
#pragma once

#include "src/analysis/profile.h"
#include "src/base/arena.h"

enum { MAX_LACKS = 3 };

struct lack {
    uint32_t module;
    bool is_of_names; /* otherwise only of lines */
    uint64_t weight;  /* of the first event's samples that end in such code */
    const char *cause, *remedy;
};

/* The heaviest first, of those with over a twentieth of the samples. Returns how many. */
size_t pmcsdk_find_missing_symbols(const struct profile *profile, struct arena *arena,
                                   struct lack lacks[MAX_LACKS]);
