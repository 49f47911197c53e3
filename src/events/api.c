/* The calls of <pmcsdk/counters.h>. */
#include "src/events/call.h"
#include "src/events/counter_set.h"
#include "src/kern_iface/perf_access.h"
#include "src/kern_iface/thread_status.h"

#include <errno.h>
#include <pmcsdk/counters.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#undef pmcsdk_counters_read

_Static_assert((int)PMCSDK_INLINE_COUNTERS == (int)MAX_EVENTS, "the inline must cover a list");

enum { NO_SET_YET = 1, ENCODING_BYTES = 256 };

THREAD_LOCAL uintptr_t pmcsdk_counters_inline_thread = NO_SET_YET;

/* The kernel's counts cannot be written, and its tallies cannot be stopped. */
struct counter {
    uint64_t written;
    struct timed_count origin; /* the reading at which it had that value */
    bool lost;                 /* a tally whose thread had ended when it was wanted */
};

/* The part that a forked child inherits. */
struct body {
    struct event_list list;
    char encodings[MAX_EVENTS][ENCODING_BYTES];
    int whose;
    pid_t tid;
    bool running;
    struct counter_set set;
    struct counter counters[MAX_EVENTS];
};

/* The part that it finds zeroed, which leaves the lock open and the inline path shut. */
struct head {
    struct pmcsdk_counters inlined;
    pthread_mutex_t lock;
    bool is_open_here;
};

/* The body follows, on pages of its own whatever their size. */
enum { HEAD_BYTES = 64 * KIB, SET_BYTES = HEAD_BYTES + sizeof(struct body) };

static struct body *body_of(const struct pmcsdk_counters *set)
{
    return (struct body *)((uintptr_t)set + HEAD_BYTES);
}

static bool is_on_its_thread(const struct head *head)
{
    return head->inlined.thread == pmcsdk_counters_inline_thread;
}

/* ---- Tallies ---- */

/* False if the thread has ended. */
static bool read_tally(const struct head *head, enum tally tally, uint64_t *value)
{
    const struct body *body = body_of(&head->inlined);
    const bool of_process = body->whose == PMCSDK_COUNTERS_PROCESS;
    struct thread_status status;

    if (tally == TALLY_CPU_NS) {
        *value = sys_clock_ns(of_process ? CLOCK_PROCESS_CPUTIME_ID : thread_cpu_clock(body->tid));
        return *value != 0;
    }
    /* getrusage() tells of no other thread than the caller. */
    if (of_process || is_on_its_thread(head))
        status.switches = pmcsdk_switches(of_process);
    else if (!pmcsdk_thread_status(body->tid, &status) || status.pid != sys_getpid())
        return false;
    *value = switches_tally(status.switches, tally);
    return true;
}

/* Adds to `written` what a tally has counted since its origin, and makes now the origin. */
static void settle_tally(const struct head *head, unsigned index)
{
    struct body *body = body_of(&head->inlined);
    struct counter *counter = &body->counters[index];
    uint64_t now = 0;

    counter->lost |= !read_tally(head, body->list.events[index].code.tally, &now);
    if (body->running)
        counter->written += now - counter->origin.value;
    counter->origin.value = now;
}

/* ---- The work, under the lock ---- */

static uintptr_t number_this_thread(void)
{
    static uintptr_t last = NO_SET_YET;

    if (pmcsdk_counters_inline_thread == NO_SET_YET)
        pmcsdk_counters_inline_thread = FETCH_ADD(last, 1, RELAXED) + 1;
    return pmcsdk_counters_inline_thread;
}

/* Only this thread gets past `thread`, so the others need no order. */
static void open_inline_path(struct pmcsdk_counters *inlined, const struct body *body)
{
    for (unsigned i = 0; i < body->list.count; i++) {
        inlined->counters[i].page = (const volatile void *)pmcsdk_set_page(&body->set, i);
        if (inlined->readable == i && inlined->counters[i].page != NULL)
            inlined->readable++;
    }
    STORE(inlined->thread, number_this_thread(), RELAXED);
    STORE(inlined->layout, PMCSDK_INLINE_COUNTERS_LAYOUT, RELAXED);
}

/* For a new set, and again in a forked child. The events are checked again there, since the child
 * may have put a seccomp filter on itself. */
static int open_here(struct head *head, struct error *error)
{
    struct body *body = body_of(&head->inlined);
    const bool of_process = body->whose == PMCSDK_COUNTERS_PROCESS;

    pmcsdk_set_close(&body->set);
    memset(body->counters, 0, sizeof body->counters);
    body->tid = sys_gettid();
    int result = pmcsdk_events_check_counting(&body->list, error);
    if (result == 0)
        result = of_process
                     ? pmcsdk_set_open_process(&body->set, &body->list, error)
                     : pmcsdk_set_open(&body->set, &body->list, body->tid, REACH_THREAD, error);
    if (result != 0)
        return result;

    for (unsigned i = 0; i < body->list.count; i++) {
        struct event *event = &body->list.events[i];

        pmcsdk_event_encoding(event, body->encodings[i], ENCODING_BYTES);
        if (body->set.may_miss_threads && event->kind == EVENT_PERF && event->note[0] == '\0')
            stpcpy(event->note, "threads kept starting while it was opened, and may be missed");
    }
    if (!of_process)
        open_inline_path(&head->inlined, body);
    body->running = false;
    head->is_open_here = true;
    return 0;
}

static int explain_loss(int result, struct error *error)
{
    if (result == -EBADF)
        return pmcsdk_fail(error, EBADF,
                           "the program has closed a counter's descriptor; open the set again");
    if (result == -EBUSY)
        return pmcsdk_fail(error, EBUSY, "a pinned event has lost its counter; leave out ':D'");
    return result == 0 ? 0
                       : pmcsdk_fail(error, -result, "the kernel refuses the counters: %s",
                                     pmcsdk_errno_text(-result));
}

static int run(struct head *head, bool running, struct error *error)
{
    struct body *body = body_of(&head->inlined);

    if (!head->is_open_here && !running)
        return 0;
    int result = head->is_open_here ? 0 : open_here(head, error);
    if (result != 0)
        return result;
    /* Perf's events start last and stop first, so that they count little of this. */
    if (!running)
        result = pmcsdk_set_run(&body->set, false);
    for (unsigned i = 0; body->running != running && i < body->list.count; i++)
        if (body->list.events[i].kind != EVENT_PERF)
            settle_tally(head, i);
    body->running = running;
    return explain_loss(running ? pmcsdk_set_run(&body->set, true) : result, error);
}

static struct pmcsdk_count count_of(const struct counter *counter, struct timed_count now)
{
    const struct timed_count since = {now.value - counter->origin.value,
                                      excess(now.enabled_ns, counter->origin.enabled_ns),
                                      excess(now.running_ns, counter->origin.running_ns)};
    const double share = counter->lost ? 0 : pmcsdk_share_of(since);

    return (struct pmcsdk_count){
        share > 0 ? counter->written + pmcsdk_scaled(since) : PMCSDK_NOT_COUNTED, share};
}

static int check_index(const struct body *body, size_t index, struct error *error)
{
    if (index < body->list.count)
        return 0;
    return pmcsdk_fail(error, EINVAL, "the set has %u event%s, so there is none at index %zu",
                       body->list.count, body->list.count == 1 ? "" : "s", index);
}

static int read_counts(struct head *head, struct pmcsdk_count *counts, size_t count,
                       struct error *error)
{
    const struct body *body = body_of(&head->inlined);
    struct timed_count now[MAX_EVENTS];
    int result = count != 0 ? check_index(body, count - 1, error) : 0;

    if (result != 0 || !head->is_open_here)
        return result;
    result = explain_loss(pmcsdk_set_read(&body->set, is_on_its_thread(head), now), error);
    for (unsigned i = 0; result == 0 && i < count; i++) {
        const struct event *event = &body->list.events[i];

        if (event->kind != EVENT_PERF && body->running)
            settle_tally(head, i);
        if (event->refusal == 0)
            counts[i] = count_of(&body->counters[i],
                                 event->kind == EVENT_PERF ? now[i] : body->counters[i].origin);
    }
    return result;
}

static int write_count(struct head *head, size_t index, uint64_t value, struct error *error)
{
    struct body *body = body_of(&head->inlined);
    struct timed_count now[MAX_EVENTS];
    int result = check_index(body, index, error);

    if (result == 0 && !head->is_open_here)
        result = open_here(head, error);
    if (result == 0)
        result = explain_loss(pmcsdk_set_read(&body->set, false, now), error);
    if (result != 0)
        return result;
    struct counter *counter = &body->counters[index];
    if (body->list.events[index].kind == EVENT_PERF)
        counter->origin = now[index];
    else if (body->running)
        settle_tally(head, (unsigned)index);
    counter->written = value;
    STORE(head->inlined.counters[index].bias, value - counter->origin.value, RELAXED);
    return 0;
}

/* A page may allow reads and yet name no counter, as on arm64 until they are permitted. */
static bool reads_in_user_mode(const struct pmcsdk_inline_counter *counter)
{
    return counter->page != NULL && pmcsdk_perf_allows_user_reads();
}

static int describe(const struct head *head, size_t index, struct pmcsdk_counter_info *info,
                    struct error *error)
{
    const struct body *body = body_of(&head->inlined);
    const int result = check_index(body, index, error);

    if (result != 0)
        return result;
    if (info == NULL || info->size < sizeof *info)
        return pmcsdk_fail(error, EINVAL, "start the description from PMCSDK_COUNTER_INFO_INIT");
    const struct event *event = &body->list.events[index];
    *info = (struct pmcsdk_counter_info){
        .size = info->size,
        .name = event->name,
        .unit = event->unit,
        .encoding = body->encodings[index],
        .note = event->note,
        .available = event->refusal == 0,
        .user_read = reads_in_user_mode(&head->inlined.counters[index]),
    };
    return 0;
}

/* ---- The calls ---- */

/* NULL, with the failure described, if there is no set. */
static struct head *enter(struct call *call, struct pmcsdk_counters *set)
{
    struct head *head = (struct head *)set;

    pmcsdk_call_begin(call);
    if (head != NULL)
        pthread_mutex_lock(&head->lock);
    else
        pmcsdk_fail(&call->error, EINVAL, "the set is NULL; see whether opening it failed");
    return head;
}

static int leave(const struct call *call, struct head *head, int result)
{
    if (head != NULL)
        pthread_mutex_unlock(&head->lock);
    return pmcsdk_call_end(call, result);
}

static struct head *map_set(void)
{
    void *memory =
        mmap(NULL, SET_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED)
        return NULL;
    if (madvise(memory, HEAD_BYTES, MADV_WIPEONFORK) == 0)
        return memory;
    munmap(memory, SET_BYTES);
    return NULL;
}

static int open_set(struct pmcsdk_counters **set, const char *events, int whose,
                    struct error *error)
{
    if (set != NULL)
        *set = NULL;
    if (set == NULL || events == NULL)
        return pmcsdk_fail(error, EINVAL, "pmcsdk_counters_open() was given NULL");
    if (whose != PMCSDK_COUNTERS_THREAD && whose != PMCSDK_COUNTERS_PROCESS)
        return pmcsdk_fail(error, EINVAL,
                           "%d is neither PMCSDK_COUNTERS_THREAD nor PMCSDK_COUNTERS_PROCESS",
                           whose);
    struct head *head = map_set();
    if (head == NULL)
        return pmcsdk_fail(error, ENOMEM, "out of memory for the counters");

    struct body *body = body_of(&head->inlined);
    body->whose = whose;
    int result = pmcsdk_events_parse(events, &body->list, error);
    if (result == 0)
        result = open_here(head, error);
    if (result == 0)
        *set = &head->inlined;
    else
        munmap(head, SET_BYTES);
    return result;
}

int pmcsdk_counters_open(struct pmcsdk_counters **set, const char *events, int whose)
{
    struct call call;

    pmcsdk_call_begin(&call);
    return pmcsdk_call_end(&call, open_set(set, events, whose, &call.error));
}

int pmcsdk_counters_start(struct pmcsdk_counters *set)
{
    struct call call;
    struct head *head = enter(&call, set);

    return leave(&call, head, head != NULL ? run(head, true, &call.error) : -EINVAL);
}

int pmcsdk_counters_stop(struct pmcsdk_counters *set)
{
    struct call call;
    struct head *head = enter(&call, set);

    return leave(&call, head, head != NULL ? run(head, false, &call.error) : -EINVAL);
}

int pmcsdk_counters_read(struct pmcsdk_counters *set, struct pmcsdk_count *counts, size_t count)
{
    struct call call;
    struct head *head = enter(&call, set);

    if (counts == NULL && count != 0)
        return leave(&call, head, pmcsdk_fail(&call.error, EINVAL, "the counts are NULL"));
    for (size_t i = 0; i < count; i++)
        counts[i] = (struct pmcsdk_count){PMCSDK_NOT_COUNTED, 0};
    return leave(&call, head,
                 head != NULL ? read_counts(head, counts, count, &call.error) : -EINVAL);
}

int pmcsdk_counters_write(struct pmcsdk_counters *set, size_t index, uint64_t value)
{
    struct call call;
    struct head *head = enter(&call, set);

    return leave(&call, head,
                 head != NULL ? write_count(head, index, value, &call.error) : -EINVAL);
}

size_t pmcsdk_counters_size(const struct pmcsdk_counters *set)
{
    return set != NULL ? body_of(set)->list.count : 0;
}

int pmcsdk_counters_describe(struct pmcsdk_counters *set, size_t index,
                             struct pmcsdk_counter_info *info)
{
    struct call call;
    struct head *head = enter(&call, set);

    return leave(&call, head, head != NULL ? describe(head, index, info, &call.error) : -EINVAL);
}

int pmcsdk_counters_close(struct pmcsdk_counters *set)
{
    struct call call;

    pmcsdk_call_begin(&call);
    if (set != NULL) {
        pmcsdk_set_close(&body_of(set)->set);
        munmap(set, SET_BYTES);
    }
    return pmcsdk_call_end(&call, 0);
}
