/* Counters: exact totals of events, for this thread or the whole process.
 *
 *     struct pmcsdk_counters *set;
 *     struct pmcsdk_count counts[2];
 *
 *     if (pmcsdk_counters_open(&set, "instructions?,page-faults", PMCSDK_COUNTERS_THREAD) != 0)
 *         fprintf(stderr, "%s\n", pmcsdk_last_error());
 *     pmcsdk_counters_start(set);
 *     work();
 *     pmcsdk_counters_read(set, counts, 2);
 *     pmcsdk_counters_close(set);
 *
 * They need no pmcsdk_start(). Calls return 0 or a negative errno, leave errno alone, and may be
 * made from any thread, though not from a signal handler. */
#ifndef PMCSDK_COUNTERS_H
#define PMCSDK_COUNTERS_H

#include <pmcsdk/pmcsdk.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    PMCSDK_COUNTERS_THREAD, /* the thread that opens the set */
    PMCSDK_COUNTERS_PROCESS /* every thread, present and future, but no child process */
};

/* The value of an event that is not available, or has not had a counter yet. */
#define PMCSDK_NOT_COUNTED UINT64_MAX

struct pmcsdk_counters;

struct pmcsdk_count {
    uint64_t value;
    /* The part of the time that the event had a counter. At 1, `value` is exact. Below that, it is
     * an estimate, scaled up to the whole time. At 0, it is PMCSDK_NOT_COUNTED. */
    double share;
};

/* Start from PMCSDK_COUNTER_INFO_INIT. The strings last until the set is closed. */
struct pmcsdk_counter_info {
    size_t size;          /* lets the struct grow without breaking programs already built */
    const char *name;     /* as it was asked for, or as /name=X/ gave it */
    const char *unit;     /* "ns", or "" for a number of events */
    const char *encoding; /* for people: what the kernel was asked for */
    const char *note;     /* why it is not available, or how it differs from what was asked; "" */
    int available;        /* 0 for an optional event that cannot work here */
    int user_read;        /* nonzero if the counted thread can read it without a system call */
};

#define PMCSDK_COUNTER_INFO_INIT                                                                   \
    {                                                                                              \
        sizeof(struct pmcsdk_counter_info), NULL, NULL, NULL, NULL, 0, 0                           \
    }

#ifndef PMCSDK_DISABLE

/* Opens up to 32 events, named in perf's syntax, stopped and at zero. An event that cannot work
 * fails the call and leaves NULL in `*set`, unless its name ends in '?'. */
PMCSDK_API int pmcsdk_counters_open(struct pmcsdk_counters **set, const char *events, int whose);

/* Counts keep their values while they are stopped. In a forked child a set is stopped, and starting
 * it counts the child from zero. */
PMCSDK_API int pmcsdk_counters_start(struct pmcsdk_counters *set);
PMCSDK_API int pmcsdk_counters_stop(struct pmcsdk_counters *set);

/* Reads the first `count` events, in the order of their names. A macro of the same name does that
 * inline, with no system call where the kernel allows. After a failure, none is counted. */
PMCSDK_API int pmcsdk_counters_read(struct pmcsdk_counters *set, struct pmcsdk_count *counts,
                                    size_t count);

/* Sets one event's count, which goes on from there. */
PMCSDK_API int pmcsdk_counters_write(struct pmcsdk_counters *set, size_t index, uint64_t value);

/* How many events the set has, available or not; 0 for NULL. */
PMCSDK_API size_t pmcsdk_counters_size(const struct pmcsdk_counters *set);

PMCSDK_API int pmcsdk_counters_describe(struct pmcsdk_counters *set, size_t index,
                                        struct pmcsdk_counter_info *info);

/* No other thread may be using the set. Does nothing for NULL. */
PMCSDK_API int pmcsdk_counters_close(struct pmcsdk_counters *set);

#else

PMCSDK_INLINE int pmcsdk_counters_open(struct pmcsdk_counters **set, const char *events, int whose)
{
    (void)events, (void)whose;
    *set = NULL;
    return 0;
}

PMCSDK_INLINE int pmcsdk_counters_start(struct pmcsdk_counters *set)
{
    (void)set;
    return 0;
}

PMCSDK_INLINE int pmcsdk_counters_stop(struct pmcsdk_counters *set)
{
    (void)set;
    return 0;
}

PMCSDK_INLINE int pmcsdk_counters_read(struct pmcsdk_counters *set, struct pmcsdk_count *counts,
                                       size_t count)
{
    (void)set;
    for (size_t i = 0; i < count; i++) {
        counts[i].value = PMCSDK_NOT_COUNTED;
        counts[i].share = 0;
    }
    return 0;
}

PMCSDK_INLINE int pmcsdk_counters_write(struct pmcsdk_counters *set, size_t index, uint64_t value)
{
    (void)set, (void)index, (void)value;
    return 0;
}

PMCSDK_INLINE size_t pmcsdk_counters_size(const struct pmcsdk_counters *set)
{
    (void)set;
    return 0;
}

PMCSDK_INLINE int pmcsdk_counters_describe(struct pmcsdk_counters *set, size_t index,
                                           struct pmcsdk_counter_info *info)
{
    (void)set, (void)index;
    info->name = info->unit = info->encoding = "";
    info->note = "built with PMCSDK_DISABLE";
    info->available = info->user_read = 0;
    return 0;
}

PMCSDK_INLINE int pmcsdk_counters_close(struct pmcsdk_counters *set)
{
    (void)set;
    return 0;
}

#endif

#ifdef __cplusplus
}
#endif

#ifndef PMCSDK_DISABLE
#include <pmcsdk/counters_inline.h>
#endif

#endif
