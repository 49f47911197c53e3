/* A window that begins anew wherever it is rendered. */
#pragma once

#include "src/log/snapshot.h"

/* All zeros begins with the profile. It must not move afterwards. */
struct window {
    struct baseline baselines[2]; /* which cannot move either, and so take turns */
    bool turn;
};

/* Has the snapshot show the window. */
static inline void window_aim(struct window *window, struct snapshot *snapshot)
{
    snapshot->since = &window->baselines[window->turn];
    snapshot->next = &window->baselines[!window->turn];
}

/* After that snapshot: the window begins where that ended, or else goes on. */
static inline void window_settle(struct window *window, bool begins_anew)
{
    window->turn ^= begins_anew;
    pmcsdk_baseline_free(&window->baselines[!window->turn]);
}

static inline void window_free(struct window *window)
{
    pmcsdk_baseline_free(&window->baselines[0]);
    pmcsdk_baseline_free(&window->baselines[1]);
}
