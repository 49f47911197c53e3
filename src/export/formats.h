/* The output formats. Each is a function of a profile, and appends to `out`. It has failed if
 * either `scratch` or `out` has. */
#pragma once

#include "src/analysis/profile.h"
#include "src/base/error.h"

typedef void renderer(const struct profile *profile, struct arena *scratch, struct buffer *out);

renderer pmcsdk_render_text, pmcsdk_render_json, pmcsdk_render_folded, pmcsdk_render_pprof,
    pmcsdk_render_trace, pmcsdk_render_log;

/* What Go serves under these names in /debug/pprof. The first leaves out the heap, unless the
 * profile has nothing else. */
renderer pmcsdk_render_pprof_profile, pmcsdk_render_pprof_heap, pmcsdk_render_pprof_allocs,
    pmcsdk_render_pprof_mutex;

/* Only what the threads were doing, as text. */
renderer pmcsdk_render_threads;

/* Folded stacks have room for one event only; pmcsdk_render_folded() takes the first. */
void pmcsdk_render_folded_event(const struct profile *profile, uint32_t event,
                                struct arena *scratch, struct buffer *out);

struct format {
    const char *extension;
    renderer *render;
    bool shows_now, shows_times;
};

/* By the extension, in any letter case; "-" is text. NULL if there is none. */
const struct format *pmcsdk_format_at_end(const char *path, size_t length);

/* The same for a path that someone has typed, with `error` set if it is NULL. */
const struct format *pmcsdk_format_of(const char *path, struct error *error);

/* By the extension alone, with or without its dot. NULL if there is none. */
const struct format *pmcsdk_format_named(const char *name);
