/* pmcsdk: a sampling profiler that a server links in and leaves on.
 *
 * Every call returns 0 or a negative errno, leaves errno alone, and may be made from any thread,
 * though not from a signal handler. With -DPMCSDK_DISABLE, every call and macro compiles to
 * nothing and there is no library to link. */
#ifndef PMCSDK_PMCSDK_H
#define PMCSDK_PMCSDK_H

#include <pmcsdk/label.h>
#include <pmcsdk/scope.h>
#include <pmcsdk/task.h>
#include <stddef.h>

#define PMCSDK_VERSION "0.1.0"

#ifdef __cplusplus
extern "C" {
#endif

enum {
    PMCSDK_BACKEND_AUTO,  /* CPU timers, and a perf counter for each thread that rarely switches */
    PMCSDK_BACKEND_PERF,  /* a perf counter for every thread; start fails if they are refused */
    PMCSDK_BACKEND_TIMER, /* CPU timers alone */
    PMCSDK_SIGNAL_NONE = -1
};

/* Start from PMCSDK_OPTIONS_INIT. Zero means the default. The environment variable of the same name
 * (PMCSDK_HZ for `hz`) overrides a field. pmcsdk_start() copies the strings. */
struct pmcsdk_options {
    size_t size;                /* lets the struct grow without breaking programs already built */
    const char *events;         /* up to four to sample, in perf's syntax: "cpu" */
    const char *output;         /* comma-separated paths, written by a dump, by stop and at exit */
    const char *scope_counters; /* events to count inside every scope */
    const char *slow;           /* scopes whose slow calls to keep: "request>20ms,query>5ms" */
    const char *interval;       /* write the outputs for each window of this length: "60s" */
    const char *listen;         /* serve HTTP there: "6060" on loopback, or "0.0.0.0:6060" */
    size_t memory;              /* cap on collected data, in bytes: 64 MiB */
    size_t keep;                /* delete the files of all but so many windows, or incidents */
    int hz;                     /* samples per second of each thread's CPU time, 1 to 10000: 99 */
    int dump_signal;            /* SIGUSR2; or PMCSDK_SIGNAL_NONE */
    int sample_signal;          /* the first of SIGURG, SIGPROF and SIGVTALRM that is free */
    int backend;                /* PMCSDK_BACKEND_AUTO */
    int scope_counters_every;   /* read them on one call in so many: 1 */
    int ignore_environment;     /* nonzero: read no PMCSDK_ variable */
    const char *log_limit; /* the size past which a log's older samples lose their times: "1G" */
    const char *triggers;  /* when to write an incident: "request>2s,rss>90%,deadlock,crash" */
    const char *trigger_output; /* where, as `output`: "pmcsdk.%p.incident.%n.html" and ".pmclog" */
    const char *tree; /* "on": one set of outputs, for this process and all that it forks */
};

#define PMCSDK_OPTIONS_INIT                                                                        \
    {                                                                                              \
        sizeof(struct pmcsdk_options), NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 0, 0, 0, 0, 0, 0, \
            NULL, NULL, NULL, NULL                                                                 \
    }

#ifndef PMCSDK_DISABLE

/* Begins a fresh profile of every thread, present and future. NULL means the defaults.
 * -EALREADY if one is running, except under `pmcsdk record`, where it joins that one. */
PMCSDK_API int pmcsdk_start(const struct pmcsdk_options *options);

/* Stops sampling, ends the profiler's thread, and writes the configured outputs, if any. The
 * profile can still be dumped afterwards, also if writing failed. Does nothing if none is
 * running. */
PMCSDK_API int pmcsdk_stop(void);

/* Changes `events`, `hz`, `slow` or `triggers` while the profiler runs, whatever the environment
 * says, and keeps the data. A field that is zero stays as it is, and "" takes all rules away. The
 * processes that were forked from this one follow. If it fails, nothing has changed. */
PMCSDK_API int pmcsdk_configure(const struct pmcsdk_options *options);

/* Writes everything collected so far to `path`, or to several separated by commas. The extension
 * picks the format. NULL means the configured outputs. Other threads run on meanwhile. */
PMCSDK_API int pmcsdk_dump(const char *path);

/* Forgets what was collected. A running profiler keeps running. */
PMCSDK_API int pmcsdk_reset(void);

/* Puts `text` on this thread's timeline and in the log, as "cache warm" or "config reloaded".
 * Copies up to 1023 bytes of it. Does nothing while the profiler is stopped. */
PMCSDK_API int pmcsdk_mark(const char *text);

/* Has an incident written soon, with `reason` in it: what every thread is doing, and the last 30 s.
 * It does not wait. Does nothing within a minute of the last one, or while the profiler is stopped.
 */
PMCSDK_API int pmcsdk_trigger(const char *reason);

/* Samples every write to a variable of 1, 2, 4 or 8 bytes, by any thread, as an event called
 * `name`: the report then says who writes it. The same name again moves the watch, and a null
 * address takes it off. It counts among the four events of a profile, and ends with that. */
PMCSDK_API int pmcsdk_watch(const char *name, const volatile void *address, size_t bytes);

/* For the event `heap`, from a pool or from an allocator that pmcsdk-heap cannot wrap: call the
 * first once a block is allocated, and the second before it is freed. Each takes a few nanoseconds,
 * and ignores NULL. A block takes the place of any other at its address. */
PMCSDK_API void pmcsdk_heap_allocated(void *block, size_t size);
PMCSDK_API void pmcsdk_heap_freed(void *block);

/* The cause of this thread's last failure, and the remedy; "" if there was none. The text lasts
 * until the thread's next failure. */
PMCSDK_API const char *pmcsdk_last_error(void);

#else

PMCSDK_INLINE int pmcsdk_start(const struct pmcsdk_options *options)
{
    (void)options;
    return 0;
}

PMCSDK_INLINE int pmcsdk_stop(void)
{
    return 0;
}

PMCSDK_INLINE int pmcsdk_configure(const struct pmcsdk_options *options)
{
    (void)options;
    return 0;
}

PMCSDK_INLINE int pmcsdk_dump(const char *path)
{
    (void)path;
    return 0;
}

PMCSDK_INLINE int pmcsdk_reset(void)
{
    return 0;
}

PMCSDK_INLINE int pmcsdk_mark(const char *text)
{
    (void)text;
    return 0;
}

PMCSDK_INLINE int pmcsdk_trigger(const char *reason)
{
    (void)reason;
    return 0;
}

PMCSDK_INLINE int pmcsdk_watch(const char *name, const volatile void *address, size_t bytes)
{
    (void)name;
    (void)address;
    (void)bytes;
    return 0;
}

PMCSDK_INLINE void pmcsdk_heap_allocated(void *block, size_t size)
{
    (void)block;
    (void)size;
}

PMCSDK_INLINE void pmcsdk_heap_freed(void *block)
{
    (void)block;
}

PMCSDK_INLINE const char *pmcsdk_last_error(void)
{
    return "";
}

#endif

#ifdef __cplusplus
}
#endif

#endif
