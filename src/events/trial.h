/* Whether one event can work here, found out by trying it. */
#pragma once

#include "src/base/utf8.h"
#include "src/events/event.h"
#include "src/kern_iface/perf_sampler.h"

/* What an event holds while the later ones are tried, so that too many breakpoints are noticed. */
struct trial {
    struct sampler sampler;
    struct group group;
    const struct event_code *leader; /* without which it would not open; or NULL */
};

struct checking {
    bool sampling, in_scopes;
    unsigned default_hz;
    bool asked_access;
    int access; /* whether perf may be used at all */
    struct error no_access;
    struct trial trials[MAX_EVENTS];
};

static inline void set_note(struct event *event, const char *note)
{
    pmcsdk_utf8_escape(event->note, sizeof event->note, note, ESCAPE_CONTROLS);
}

static inline void end_trial(struct trial *trial)
{
    pmcsdk_sampler_close(&trial->sampler);
    pmcsdk_group_close(&trial->group);
}

/* Changes the event to the form that works. Returns 0, or -errno and the reason. */
int pmcsdk_event_try(struct checking *checking, struct event *event, struct trial *trial,
                     struct error *why);
