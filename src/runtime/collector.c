#include "src/runtime/collector.h"

#include "src/capture/registry.h"
#include "src/capture/scope_histograms.h"
#include "src/model/timeline.h"
#include "src/sinks/history.h"
#include "src/sinks/last_seconds.h"

#include <pthread.h>

/* The history's lock comes before this one. Merges and folds need only that, so a fork, which needs
 * only this, never waits for them. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
    bool is_running;
    bool has_worked; /* the host, since the last seal of a round */
    struct intake intake;
    bool holds_history_for_fork;
} collector;

/* ---- The memory cap ---- */

/* Scope trees must count exactly and cannot shrink, and the producers bound their own tables. */
static size_t bytes_before_epochs(void)
{
    return LOAD(pmcsdk_capture.memory.used_bytes, RELAXED) + pmcsdk_producers_bytes();
}

/* Epochs get the rest:
 *
 *     7/16  the total and the windows       1/8   the two recent epochs
 *     7/32  a fold of one of those          1/16  the last seconds
 *                                           1/32  the open epoch
 *
 * What is left, with what a fold is not using, is for the appended log. */
static struct history_room room_now(void)
{
    const size_t cap = LOAD(pmcsdk_capture.memory.limit_bytes, RELAXED);
    const size_t bytes = max_u64(excess(cap, bytes_before_epochs()), cap / 8);

    return (struct history_room){.merged_bytes = max_u64(bytes / 16 * 7, 64 * KIB),
                                 .recent_bytes = max_u64(bytes / 16, 64 * KIB),
                                 .recent_samples = max_u64(cap / (2 * KIB), 256),
                                 .last_seconds_bytes = bytes / 16};
}

/* A seal visits every thread, so the slices of the last seconds are longer where there are many. */
static uint64_t longest_epoch_ns(void)
{
    return min_u64(max_u64(SLICE_NS, slot_count() * 10 * NS_PER_MS), LAST_SECONDS_NS / 3);
}

static bool is_due(const struct intake *intake, struct history_room room)
{
    const struct epoch *open = intake->open;

    return intake->now_unix_ns - intake_process(intake)->start_unix_ns >= longest_epoch_ns() ||
           epoch_bytes(open) > max_u64(room.recent_bytes / 2, 48 * KIB) ||
           timeline_length(open) > room.recent_samples / 4;
}

size_t pmcsdk_collector_bytes(void)
{
    pmcsdk_history_hold();
    const size_t bytes =
        bytes_before_epochs() + epoch_bytes(collector.intake.open) + pmcsdk_history_bytes();

    pmcsdk_history_let_go();
    return bytes;
}

/* ---- Collecting; the history's lock is held, and so nobody else changes the open epoch ---- */

/* Without memory for an epoch, the data wait where the threads have put them. */
static bool collect(enum collection depth)
{
    struct intake *intake = &collector.intake;

    pthread_mutex_lock(&lock);
    const bool is_open = pmcsdk_producers_open(intake);

    if (is_open) {
        intake->recent_unix_ns = pmcsdk_history_recent(intake->recent);
        pmcsdk_producers_collect(intake, depth);
    }
    pthread_mutex_unlock(&lock);
    return is_open;
}

/* One that the history has no memory for stays open. */
static bool hand_over(void)
{
    struct epoch **open = &collector.intake.open;

    if (*open != NULL && !pmcsdk_history_add(*open, room_now()))
        return false;
    pmcsdk_epoch_free(*open);
    *open = NULL;
    return true;
}

static bool seal(enum collection depth)
{
    return (!collector.is_running || collect(depth)) && hand_over();
}

/* The total gets an empty epoch at once, so that any profile says what it is of. */
static void restart(bool goes_on)
{
    if (goes_on)
        hand_over();
    else
        pmcsdk_history_reset();
    pthread_mutex_lock(&lock);
    pmcsdk_producers_restart(&collector.intake, goes_on);
    pthread_mutex_unlock(&lock);
    if (!goes_on)
        hand_over();
}

/* ---- The calls ---- */

void pmcsdk_collector_start(bool goes_on)
{
    pmcsdk_history_hold();
    pmcsdk_producers_adopt_plan();
    collector.is_running = true;
    restart(goes_on);
    pmcsdk_history_let_go();
}

void pmcsdk_collector_reset(void)
{
    pmcsdk_history_hold();
    restart(false);
    pmcsdk_history_let_go();
}

void pmcsdk_collector_add_event(unsigned index, const struct event *event)
{
    pthread_mutex_lock(&lock);
    pmcsdk_producers_add_event(index, event);
    pthread_mutex_unlock(&lock);
}

struct round_news pmcsdk_collector_drain(bool is_idle)
{
    pmcsdk_history_hold();
    collector.has_worked |= !is_idle;
    const struct history_room room = room_now();
    const bool has_collected = collector.is_running && collect(COLLECT_ROUND);
    const bool is_urgent = has_collected && collector.intake.is_urgent;
    const bool is_pressed = has_collected && collector.intake.is_pressed;
    const bool is_sealed = has_collected && is_due(&collector.intake, room) &&
                           seal(collector.has_worked ? COLLECT_SEAL : COLLECT_IDLE);

    collector.has_worked &= !is_sealed;
    pmcsdk_history_fit(room);
    pmcsdk_history_let_go();
    return (struct round_news){is_sealed || is_urgent, is_pressed};
}

bool pmcsdk_collector_seal(enum collection depth)
{
    pmcsdk_history_hold();
    const bool is_sealed = seal(depth);

    pmcsdk_history_let_go();
    return is_sealed;
}

bool pmcsdk_collector_change(const char *(*change)(void *argument), void *argument)
{
    pmcsdk_history_hold();
    const bool is_sealed = seal(COLLECT_THOROUGH);

    if (is_sealed) {
        pthread_mutex_lock(&lock);
        pmcsdk_producers_leave_plan();
        const char *warning = change(argument);

        pmcsdk_producers_follow_plan();
        if (pmcsdk_producers_open(&collector.intake) && warning != NULL)
            pmcsdk_epoch_warn(collector.intake.open, "%s", warning);
        pthread_mutex_unlock(&lock);
    }
    pmcsdk_history_let_go();
    return is_sealed;
}

void pmcsdk_collector_stop(void)
{
    pmcsdk_history_hold();
    if (collector.is_running) {
        seal(COLLECT_THOROUGH);
        pmcsdk_producers_stop();
        collector.is_running = false;
    }
    pmcsdk_history_let_go();
}

/* If the history is busy, the child does without giving back its copy of the memory. */
void pmcsdk_collector_before_fork(void)
{
    pthread_mutex_lock(&lock);
    collector.holds_history_for_fork = pmcsdk_history_try_hold();
}

void pmcsdk_collector_after_fork(void)
{
    if (collector.holds_history_for_fork)
        pmcsdk_history_let_go();
    pthread_mutex_unlock(&lock);
}

void pmcsdk_collector_forget(bool was_locked)
{
    const bool epochs_are_whole = was_locked && collector.holds_history_for_fork;

    pmcsdk_producers_forget_in_child(was_locked);
    pmcsdk_history_forget(epochs_are_whole);
    if (epochs_are_whole)
        pmcsdk_epoch_free(collector.intake.open);
    if (!was_locked)
        pmcsdk_capture.memory.used_bytes =
            pmcsdk_histograms_bytes() +
            (this_thread() != NULL ? this_thread()->scopes.arena.mapped_bytes : 0);
    collector.intake.open = NULL;
    collector.is_running = false;
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}
