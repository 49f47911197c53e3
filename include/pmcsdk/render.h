/* The profile as bytes in memory, for a server that has an HTTP stack or a transport of its own.
 *
 * The rules of <pmcsdk/pmcsdk.h> hold here too. A format is an output's extension without its dot
 * ("txt", "html", "json", "folded", "pb.gz", "pmclog", "trace.json"), or "metrics" for Prometheus,
 * and "openmetrics" for that with exemplars.
 * "profile.pb.gz", "heap.pb.gz", "allocs.pb.gz" and "mutex.pb.gz" are what Go serves in
 * /debug/pprof under those names; in a window, those of the heap show how it has changed. "threads"
 * is what each thread is doing now, as text. */
#ifndef PMCSDK_RENDER_H
#define PMCSDK_RENDER_H

#include <pmcsdk/pmcsdk.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Takes the next piece of the output, which lasts only for the call. Returns 0, or a negative errno
 * that ends the rendering and becomes its result. It runs on the caller's thread with no lock held,
 * so it may block and may call pmcsdk, but it must return. */
typedef int pmcsdk_sink(void *argument, const void *data, size_t size);

/* A stretch of time. Any number may overlap. One thread at a time may use each. */
struct pmcsdk_window;

#ifndef PMCSDK_DISABLE

/* Renders everything collected so far. If it fails by itself, it has not called `sink`. */
PMCSDK_API int pmcsdk_render(const char *format, pmcsdk_sink *sink, void *argument);

/* Begins a window now. On failure, *window is NULL. */
PMCSDK_API int pmcsdk_window_open(struct pmcsdk_window **window);

/* Renders what was collected since the window began, in any format but "metrics", and begins it
 * anew at the same instant: successive renderings add up to the whole. If it fails by itself, it
 * has not called `sink` and the window goes on. */
PMCSDK_API int pmcsdk_window_render(struct pmcsdk_window *window, const char *format,
                                    pmcsdk_sink *sink, void *argument);

/* Frees it, also after pmcsdk_stop(). NULL is allowed. */
PMCSDK_API void pmcsdk_window_close(struct pmcsdk_window *window);

#else

PMCSDK_INLINE int pmcsdk_render(const char *format, pmcsdk_sink *sink, void *argument)
{
    (void)format;
    (void)sink;
    (void)argument;
    return 0;
}

PMCSDK_INLINE int pmcsdk_window_open(struct pmcsdk_window **window)
{
    *window = NULL;
    return 0;
}

PMCSDK_INLINE int pmcsdk_window_render(struct pmcsdk_window *window, const char *format,
                                       pmcsdk_sink *sink, void *argument)
{
    (void)window;
    return pmcsdk_render(format, sink, argument);
}

PMCSDK_INLINE void pmcsdk_window_close(struct pmcsdk_window *window)
{
    (void)window;
}

#endif

#ifdef __cplusplus
}
#endif

#endif
