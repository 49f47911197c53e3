#include "src/analysis/summary.h"

#include "src/base/ascii.h"

#include <string.h>

/* The names of each counter are separated by spaces. */
static const struct {
    const char *name, *key, *above, *below;
    bool is_percentage;
} known[] = {
    {"IPC", "ipc", "instructions", "cycles cpu-cycles unhalted-cycles", false},
    {"cache miss", "cache_miss_rate", "cache-misses", "cache-references", true},
    {"branch miss", "branch_miss_rate", "branch-misses branch-mispredicts",
     "branches branch-instructions", true},
    {"L1d miss", "l1d_miss_rate", "L1-dcache-load-misses dc-misses", "L1-dcache-loads", true},
    {"LLC miss", "llc_miss_rate", "LLC-load-misses", "LLC-loads", true},
    {"dTLB miss", "dtlb_miss_rate", "dTLB-load-misses", "dTLB-loads", true},
    {"miss/insn", "cache_misses_per_instruction", "cache-misses", "instructions", true},
};

_Static_assert(COUNT_OF(known) <= MAX_RATIOS, "a profile may have them all");

static bool is_among(const char *name, size_t length, const char *names)
{
    for (; *names != '\0'; names += strspn(names, " ")) {
        if (strcspn(names, " ") == length && pmcsdk_same_start(names, name, length))
            return true;
        names += strcspn(names, " ");
    }
    return false;
}

/* With `modifiers`, only a counter that has just those, and so counts the same code. */
static uint32_t find_counter(const struct profile *profile, const char *names,
                             const char *modifiers)
{
    for (uint32_t i = 0; i < profile->counter_count; i++) {
        const char *name = profile->counters[i].name;
        const size_t length = strcspn(name, ":");

        if (is_among(name, length, names) &&
            (modifiers == NULL || strcmp(name + length, modifiers) == 0))
            return i;
    }
    return NO_INDEX;
}

size_t pmcsdk_counter_ratios(const struct profile *profile, struct counter_ratio ratios[MAX_RATIOS])
{
    size_t count = 0;

    for (size_t i = 0; i < COUNT_OF(known); i++) {
        const uint32_t above = find_counter(profile, known[i].above, NULL);
        const uint32_t below = above != NO_INDEX
                                   ? find_counter(profile, known[i].below,
                                                  strchrnul(profile->counters[above].name, ':'))
                                   : NO_INDEX;

        if (below != NO_INDEX)
            ratios[count++] = (struct counter_ratio){known[i].name, known[i].key, above, below,
                                                     known[i].is_percentage};
    }
    return count;
}

bool pmcsdk_ratio_value(const struct counter_ratio *ratio, const struct counter_total *counters,
                        double *value)
{
    const uint64_t calls = max_u64(counters[ratio->above].calls, counters[ratio->below].calls);
    uint64_t above, below;

    if (!counter_estimate(&counters[ratio->above], calls, &above) ||
        !counter_estimate(&counters[ratio->below], calls, &below) || below == 0)
        return false;
    *value = (double)above / (double)below;
    return true;
}

uint64_t pmcsdk_counted_calls(const struct profile *profile, const struct profile_scope *scope)
{
    uint64_t calls = 0;

    for (uint32_t i = 0; i < profile->counter_count; i++)
        calls = max_u64(calls, scope->counters[i].calls);
    return calls;
}
