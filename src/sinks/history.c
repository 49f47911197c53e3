#include "src/sinks/history.h"

#include "src/model/fold.h"
#include "src/model/timeline.h"
#include "src/sinks/last_seconds.h"

#include <pthread.h>
#include <string.h>

enum { OLDER, NEWER };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
    uint64_t generation;
    struct window total;   /* heads the list of windows, and is never taken */
    struct window workers; /* their total; in the list once there is one */
    size_t merged_bytes;   /* as in the last struct history_room */

    /* Timelines alone. When the newer is full, the older goes. Samples are numbered as they come.
     */
    struct epoch *recent[2];
    struct timeline_position first_recent, end;
    uint64_t recent_unix_ns;

    struct last_seconds last_seconds;
} history;

#define EACH_WINDOW(each)                                                                          \
    struct window *each = &history.total;                                                          \
    each != NULL;                                                                                  \
    each = each->next

void pmcsdk_history_hold(void)
{
    pthread_mutex_lock(&lock);
}

bool pmcsdk_history_try_hold(void)
{
    return pthread_mutex_trylock(&lock) == 0;
}

void pmcsdk_history_let_go(void)
{
    pthread_mutex_unlock(&lock);
}

uint64_t pmcsdk_history_generation(void)
{
    return LOAD(history.generation, RELAXED);
}

static struct epoch *new_epoch_for(const struct window *window)
{
    if (window->pattern != NULL)
        return pmcsdk_epoch_copy(window->pattern);
    struct epoch *epoch = pmcsdk_epoch_new();

    if (epoch != NULL)
        epoch->admission = ADMITS_OWN;
    return epoch;
}

/* ---- The recent epochs ---- */

static void move_past(struct timeline_position *position, const struct epoch *epoch, size_t first)
{
    for (size_t i = first; i < timeline_length(epoch); i++) {
        position->samples++;
        position->marks += timeline_of(epoch)[i].stack == NO_INDEX;
    }
}

static void drop_older(void)
{
    const struct epoch *older = history.recent[OLDER];

    for (size_t i = 0; i < timeline_length(older); i++)
        history.recent_unix_ns = max_u64(history.recent_unix_ns, timeline_of(older)[i].unix_ns + 1);
    move_past(&history.first_recent, older, 0);
    pmcsdk_epoch_free(history.recent[OLDER]);
    history.recent[OLDER] = history.recent[NEWER];
    history.recent[NEWER] = NULL;
}

/* The recent epochs may have events that are no longer sampled. */
static bool copy_timeline(struct epoch *to, const struct epoch *from, size_t first)
{
    struct arena scratch = {0};
    struct copier copier = to == history.recent[NEWER] ? pmcsdk_copier(to, from, &scratch)
                                                       : pmcsdk_narrow_copier(to, from, &scratch);

    pmcsdk_copy_timeline(&copier, first);
    pmcsdk_arena_clear(&scratch);
    return !epoch_recover(to);
}

static void add_recent(const struct epoch *sealed, struct history_room room)
{
    struct epoch **newer = &history.recent[NEWER];

    if (timeline_length(sealed) == 0)
        return;
    if (timeline_length(*newer) >= room.recent_samples ||
        epoch_bytes(*newer) >= room.recent_bytes ||
        (*newer != NULL && (*newer)->event_count + sealed->event_count > MAX_PROFILE_EVENTS))
        drop_older();
    if (*newer == NULL)
        *newer = pmcsdk_epoch_new();
    const size_t known = timeline_length(*newer);

    if (*newer == NULL || !copy_timeline(*newer, sealed, 0))
        history.recent_unix_ns = pmcsdk_epoch_whole(sealed).end_unix_ns;
    move_past(&history.end, *newer, known);
}

static bool add_timeline(struct epoch *epoch, uint64_t first_sample)
{
    uint64_t number = history.first_recent.samples;
    bool is_whole = true;

    for (size_t i = 0; i < COUNT_OF(history.recent); i++) {
        const size_t length = timeline_length(history.recent[i]);

        if (length != 0 && first_sample < number + length)
            is_whole &=
                copy_timeline(epoch, history.recent[i], (size_t)excess(first_sample, number));
        number += length;
    }
    return is_whole;
}

uint64_t pmcsdk_history_recent(struct epoch *recent[2])
{
    memcpy(recent, history.recent, sizeof history.recent);
    return history.recent_unix_ns;
}

/* ---- Staying within the room ---- */

/* Halves it. Returns whether that has helped much. */
static bool fold(struct epoch **epoch)
{
    const size_t bytes = epoch_bytes(*epoch);

    return pmcsdk_epoch_fold_in_place(epoch, bytes / 2, "the memory cap was reached",
                                      "raise PMCSDK_MEMORY") &&
           epoch_bytes(*epoch) <= bytes - bytes / 8;
}

static void fit(void)
{
    for (;;) {
        struct window *largest = NULL;
        size_t bytes = 0;

        for (EACH_WINDOW(window)) {
            const size_t own = epoch_bytes(window->epoch);

            bytes += own;
            if (own > window->least_fold_bytes &&
                (largest == NULL || own > epoch_bytes(largest->epoch)))
                largest = window;
        }
        if (bytes <= history.merged_bytes || largest == NULL)
            return;
        largest->least_fold_bytes = fold(&largest->epoch) ? 0 : epoch_bytes(largest->epoch) / 2 * 3;
    }
}

void pmcsdk_history_fit(struct history_room room)
{
    history.merged_bytes = room.merged_bytes;
    fit();
}

size_t pmcsdk_history_bytes(void)
{
    size_t bytes = epoch_bytes(history.recent[OLDER]) + epoch_bytes(history.recent[NEWER]) +
                   pmcsdk_last_seconds_bytes(&history.last_seconds);

    for (EACH_WINDOW(window))
        bytes += epoch_bytes(window->epoch);
    return bytes;
}

/* ---- Adding ---- */

/* All windows get an epoch or none does, so that they always add up to the total. */
static bool add_to_windows(const struct epoch *sealed, enum whose not_for)
{
    struct arena scratch = {0};
    bool has_room = true;

    for (EACH_WINDOW(window)) {
        if (window->whose == not_for)
            continue;
        if (window->epoch == NULL && (window->epoch = new_epoch_for(window)) == NULL) {
            has_room = false;
            break;
        }
        window->copier = pmcsdk_copier(window->epoch, sealed, &scratch);
        pmcsdk_merge_prepare(&window->copier);
        has_room &= !epoch_recover(window->epoch);
    }
    for (EACH_WINDOW(window)) {
        if (has_room && window->whose != not_for && !pmcsdk_merge_add(&window->copier))
            window->epoch->lacks_data = epoch_recover(window->epoch);
    }
    pmcsdk_arena_clear(&scratch);
    return has_room;
}

bool pmcsdk_history_add(const struct epoch *sealed, struct history_room room)
{
    const bool has_room = add_to_windows(sealed, OF_WORKERS);

    if (has_room) {
        pmcsdk_last_seconds_add(&history.last_seconds, sealed, history.end.samples,
                                room.last_seconds_bytes);
        add_recent(sealed, room);
        pmcsdk_history_fit(room);
    }
    return has_room;
}

bool pmcsdk_history_add_worker(const struct epoch *sums)
{
    pthread_mutex_lock(&lock);
    if (history.workers.whose != OF_WORKERS) {
        history.workers = (struct window){.whose = OF_WORKERS, .next = history.total.next};
        history.total.next = &history.workers;
    }
    const bool has_room = add_to_windows(sums, OF_PROCESS);

    fit();
    pthread_mutex_unlock(&lock);
    return has_room;
}

/* Frees nothing. */
static void clear_all_but_generation(void)
{
    memset(&history.total, 0, sizeof history - offsetof(__typeof__(history), total));
}

void pmcsdk_history_reset(void)
{
    const uint64_t generation = history.generation + 1;

    for (EACH_WINDOW(window))
        pmcsdk_epoch_free(window->epoch);
    pmcsdk_epoch_free(history.recent[OLDER]);
    pmcsdk_epoch_free(history.recent[NEWER]);
    pmcsdk_last_seconds_free(&history.last_seconds);
    clear_all_but_generation();
    STORE(history.generation, generation, RELAXED);
}

void pmcsdk_history_forget(bool was_held)
{
    if (!was_held)
        clear_all_but_generation();
    pmcsdk_history_reset();
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

/* ---- Reading ---- */

static struct epoch *copy_of(const struct epoch *total, enum detail detail)
{
    if (total == NULL)
        return new_epoch_for(&history.total);
    return detail == WITHOUT_STACKS ? pmcsdk_epoch_without_stacks(total) : pmcsdk_epoch_copy(total);
}

static struct epoch *copy_of_total(enum whose whose, enum detail detail)
{
    const struct epoch *workers = whose == OF_TREE ? history.workers.epoch : NULL;
    struct epoch *total = copy_of(history.total.epoch, detail);
    struct epoch *bare =
        workers != NULL && detail == WITHOUT_STACKS ? copy_of(workers, detail) : NULL;
    const struct epoch *more = detail == WITHOUT_STACKS ? bare : workers;

    if (total != NULL && workers != NULL && (more == NULL || !pmcsdk_epoch_merge(total, more))) {
        pmcsdk_epoch_free(total);
        total = NULL;
    }
    pmcsdk_epoch_free(bare);
    return total;
}

static struct epoch *sorted_if_whole(struct epoch *epoch, bool is_whole)
{
    if (!is_whole) {
        pmcsdk_epoch_free(epoch);
        return NULL;
    }
    pmcsdk_timeline_sort(epoch);
    return epoch;
}

struct epoch *pmcsdk_history_total(enum whose whose, enum detail detail)
{
    pthread_mutex_lock(&lock);
    struct epoch *total = copy_of_total(whose, detail);
    const bool is_whole = total != NULL && (detail != WITH_TIMELINE || add_timeline(total, 0));

    pthread_mutex_unlock(&lock);
    return sorted_if_whole(total, is_whole);
}

static bool add_levels(struct epoch *epoch)
{
    struct arena scratch = {0};

    if (history.total.epoch != NULL) {
        struct copier copier = pmcsdk_copier(epoch, history.total.epoch, &scratch);

        pmcsdk_merge_levels(&copier, pmcsdk_copy_stack);
    }
    pmcsdk_arena_clear(&scratch);
    return !epoch_recover(epoch);
}

struct epoch *pmcsdk_history_last_seconds(void)
{
    pthread_mutex_lock(&lock);
    struct epoch *last = pmcsdk_last_seconds_merge(&history.last_seconds);

    if (last != NULL)
        last->admission = ADMITS_OWN;
    const bool is_whole = last != NULL && add_levels(last) &&
                          add_timeline(last, history.last_seconds.slices[0].first_sample);

    pthread_mutex_unlock(&lock);
    return sorted_if_whole(last, is_whole);
}

/* ---- Windows ---- */

static bool is_listed(const struct window *window)
{
    return window->generation == history.generation && history.generation != 0;
}

static void enlist(struct window *window, struct timeline_position first)
{
    window->generation = history.generation;
    window->first = first;
    window->epoch = NULL;
    window->least_fold_bytes = 0;
    window->next = history.total.next;
    history.total.next = window;
}

void pmcsdk_window_begin(struct window *window)
{
    pthread_mutex_lock(&lock);
    enlist(window, history.end);
    pthread_mutex_unlock(&lock);
}

static bool take_total(struct window *window)
{
    struct epoch *total = copy_of_total(window->whose, WITH_STACKS);

    if (total != NULL && window->pattern != NULL) {
        struct epoch *whole = total;

        total = new_epoch_for(window);
        if (total != NULL)
            total->lacks_data |= !pmcsdk_epoch_merge(total, whole);
        pmcsdk_epoch_free(whole);
    }
    if (total == NULL)
        return false;
    pmcsdk_epoch_free(window->taken);
    window->taken = total;
    window->is_from_start = true;
    window->was_cut = window->generation != 0;
    enlist(window, history.first_recent);
    return true;
}

/* A window that no epoch has reached, as after a stop, still says what was measured. */
static struct epoch *empty_epoch(const struct window *window)
{
    const struct epoch *total = history.total.epoch;
    struct epoch *empty = new_epoch_for(window);

    if (empty == NULL || total == NULL)
        return empty;
    struct copier copier = pmcsdk_copier(empty, total, NULL);
    struct process process = pmcsdk_epoch_whole(total);

    process.executable = pmcsdk_copy_module(&copier, process.executable);
    process.start_unix_ns = process.end_unix_ns;
    memset(&process.sums, 0, sizeof process.sums);
    memset(&process.resident, 0, sizeof process.resident);
    pmcsdk_epoch_process(empty, &process);
    empty->lacks_data = epoch_recover(empty);
    return empty;
}

static bool take_new_epochs(struct window *window)
{
    if (window->taken == NULL) {
        window->taken = window->epoch != NULL ? window->epoch : empty_epoch(window);
    } else if (window->epoch != NULL) {
        if (!pmcsdk_epoch_merge(window->taken, window->epoch))
            return false;
        pmcsdk_epoch_free(window->epoch);
        if (epoch_bytes(window->taken) > history.merged_bytes)
            fold(&window->taken);
    }
    window->epoch = NULL;
    window->least_fold_bytes = 0;
    return window->taken != NULL;
}

bool pmcsdk_window_take(struct window *window, enum detail detail)
{
    if (window->taken != NULL) {
        epoch_recover(window->taken);
        pmcsdk_timeline_clear(window->taken);
    }
    pthread_mutex_lock(&lock);
    const bool is_taken =
        (is_listed(window) ? take_new_epochs(window) : take_total(window)) &&
        (detail != WITH_TIMELINE || add_timeline(window->taken, window->first.samples));

    window->end = history.end;
    window->missed_marks = excess(history.first_recent.marks, window->first.marks);
    pthread_mutex_unlock(&lock);
    if (is_taken)
        pmcsdk_timeline_sort(window->taken);
    return is_taken;
}

void pmcsdk_window_release(struct window *window)
{
    pmcsdk_epoch_free(window->taken);
    window->taken = NULL;
    window->is_from_start = window->was_cut = false;
    window->first = window->end;
}

void pmcsdk_window_end(struct window *window)
{
    pthread_mutex_lock(&lock);
    for (EACH_WINDOW(before)) {
        if (before->next == window) {
            before->next = window->next;
            pmcsdk_epoch_free(window->epoch);
        }
    }
    pthread_mutex_unlock(&lock);
    pmcsdk_epoch_free(window->taken);
    memset(window, 0, sizeof *window);
}
