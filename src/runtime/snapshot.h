/* Making a profile of the total or of a window, and putting it to use, on a short-lived thread with
 * descriptors of its own. So the caller's stack may be small, the host may close or reuse any
 * descriptor meanwhile, and the service thread goes on draining while names are looked up. The
 * caller holds off other dumps. */
#pragma once

#include "src/analysis/profile.h"
#include "src/base/error.h"
#include "src/producers/now/look.h"
#include "src/settings/outputs.h"
#include "src/sinks/history.h"

/* The first member of a job. Begin with what is above the gap, and zeros. */
struct snapshot {
    struct window *window;               /* NULL for the total; the caller releases it afterwards */
    const struct epoch *earlier_levels;  /* if the window is to show what has changed since those */
    uint64_t ended_before;               /* how many workers had ended when its window began */
    const struct now_request *wants_now; /* or NULL */
    enum detail detail;
    bool is_of_tree;
    bool is_of_last_seconds; /* in place of the total */
    bool skips_lines;
    bool is_on_own_thread; /* the caller is such a thread already */
    /* In place of sealing and then making it; may be NULL. Returns false if there is no profile. */
    bool (*make)(struct snapshot *snapshot);
    void (*use)(struct snapshot *snapshot);
    struct error *error;

    int result;
    unsigned silent_workers;
    uint64_t generation; /* of the history */
    struct epoch *now;   /* NULL unless it was wanted, and the profiler runs */
    struct epoch *total;
    struct arena arena;
    struct profile profile;
};

/* For `wants_now`: NULL unless the format, or one of the outputs, shows it. */
const struct now_request *pmcsdk_now_in(const struct format *format);
const struct now_request *pmcsdk_now_for(const struct outputs *outputs);

/* Frees all that it took. Returns the first failure. */
int pmcsdk_snapshot_run(struct snapshot *snapshot);

/* ---- For `make` and `use` ---- */

/* These fail the snapshot if they return false. The first also looks at the threads. The second
 * makes it of what is sealed, and the third again of the same, as with other names. */
bool pmcsdk_snapshot_seal(struct snapshot *snapshot);
bool pmcsdk_snapshot_make(struct snapshot *snapshot);
bool pmcsdk_snapshot_remake(struct snapshot *snapshot);

/* As pmcsdk_window_take(), with what the workers have now. */
bool pmcsdk_snapshot_take_window(const struct snapshot *snapshot, struct window *window);

/* The first failure is kept, and a `result` of 0 is none. */
void pmcsdk_snapshot_fail(struct snapshot *snapshot, int result, const struct error *error);
void pmcsdk_snapshot_lacks_memory(struct snapshot *snapshot);
