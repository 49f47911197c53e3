#include "src/capture/event_arming.h"

#include "src/base/warnings.h"
#include "src/capture/event_samples.h"
#include "src/capture/headroom.h"
#include "src/kern_iface/peek.h"
#include "src/kern_iface/proc.h"

#include <errno.h>
#include <stdio.h>

/* So long enabled without running: it will never get a counter. */
#define STARVED_NS (100 * NS_PER_MS)

/* The latest of each; the events of scopes share the last. */
enum { OF_SCOPES = MAX_SAMPLED_EVENTS };
static int failures[OF_SCOPES + 1];

static void note_failure(unsigned what, int result)
{
    if (result != 0 && result != -ESRCH) /* the thread has ended */
        STORE(failures[what], result, RELAXED);
}

/* ---- Samplers ---- */

static int open_sampler(struct thread_state *thread, struct sampler *sampler,
                        const struct event_code *code)
{
    int result = pmcsdk_descriptors_take(code->pmus, thread->signo);

    if (result != 0)
        return result;
    result = pmcsdk_sampler_open(sampler, code, thread->tid, thread->signo);
    if (result == 0)
        result = pmcsdk_descriptor_is_low(sampler->handles[0].fd) ? pmcsdk_sampler_start(sampler)
                                                                  : -EMFILE;
    if (result != 0) {
        pmcsdk_sampler_close(sampler);
        pmcsdk_descriptors_return(code->pmus);
    }
    return result;
}

void pmcsdk_open_samplers(struct thread_state *thread)
{
    const struct plan *plan = &pmcsdk_capture.plan;

    for (unsigned i = 0; i < plan->event_count; i++) {
        struct thread_event *event = &thread->events[i];

        if (plan->events[i].kind != EVENT_PERF || plan->events[i].refusal != 0 ||
            event->descriptors != 0)
            continue;
        event->former_fd = event->sampler.handles[0].fd;
        const int result = open_sampler(thread, &event->sampler, &plan->events[i].code);
        event->descriptors = result == 0 ? plan->events[i].code.pmus : 0;
        event->closed_total = LOAD(event->total, RELAXED);
        note_failure(i, result);
    }
}

static void read_sampler(struct thread_state *thread, unsigned index)
{
    struct thread_event *event = &thread->events[index];
    struct timed_count count;

    if (event->descriptors == 0)
        return;
    const int result = pmcsdk_sampler_total(&event->sampler, &count);
    if (result != 0 || count.running_ns == 0) {
        note_failure(index, result != 0 || count.enabled_ns < STARVED_NS ? result : -EBUSY);
        return;
    }
    const double scale =
        (double)max_u64(count.enabled_ns, count.running_ns) / (double)count.running_ns;
    STORE(event->total,
          event->closed_total +
              (scale == 1 ? count.value : (uint64_t)((double)count.value * scale)),
          RELAXED);
}

void pmcsdk_close_sampler(struct thread_state *thread, unsigned event)
{
    read_sampler(thread, event);
    pmcsdk_sampler_close(&thread->events[event].sampler);
    pmcsdk_descriptors_return(thread->events[event].descriptors);
    thread->events[event].descriptors = 0;
}

/* ---- The counters of scopes ---- */

static uint64_t number_after(const char *text, const char *label)
{
    const char *at = __builtin_strstr(text, label);
    uint64_t number = 0;

    for (at = at != NULL ? at + __builtin_strlen(label) : ""; *at >= '0' && *at <= '9'; at++)
        number = number * 10 + (uint64_t)(*at - '0');
    return number;
}

static bool read_switches(pid_t tid, struct switches *switches)
{
    static char text[4096]; /* under the registry's lock, and off a small stack */

    if (tid == sys_gettid()) {
        *switches = pmcsdk_switches(false);
        return true;
    }
    pmcsdk_proc_thread_path(tid, "status", text);
    if (!pmcsdk_read_file(text, text, sizeof text))
        return false;
    *switches = (struct switches){number_after(text, "\nvoluntary_ctxt_switches:\t"),
                                  number_after(text, "\nnonvoluntary_ctxt_switches:\t")};
    return true;
}

/* A thread that does not report its end may have taken its counts with it. */
static uint64_t read_allocations(const struct thread_state *thread, enum tally tally)
{
    const struct allocation_counts *own = LOAD(thread->allocations, ACQUIRE);
    struct allocation_counts copy;

    if (own != NULL && !thread->reports_exit)
        own = pmcsdk_peek(&copy, (uintptr_t)own, sizeof copy) == sizeof copy &&
                      SYS(tgkill, sys_getpid(), thread->tid, 0) == 0
                  ? &copy
                  : NULL;
    return own != NULL ? allocations_tally(own, tally) -
                             allocations_tally(&thread->earlier_allocations, tally)
                       : 0;
}

/* As the thread itself would read them, from any thread. */
static int read_counters(const struct thread_state *thread, struct group_reading *reading)
{
    const struct group *group = &thread->counters.group;
    const int result = pmcsdk_group_read_afar(group, reading);
    struct switches switches;

    for (unsigned i = 0; i < group->count && result == 0; i++) {
        const enum tally tally = (enum tally)group->tallies[i];

        if (tally == TALLY_PERF)
            continue;
        if (tally == TALLY_CPU_NS)
            reading->values[i] = sys_clock_ns(thread_cpu_clock(thread->tid));
        else if (counts_allocations(tally))
            reading->values[i] = read_allocations(thread, tally);
        else if (read_switches(thread->tid, &switches))
            reading->values[i] = switches_tally(switches, tally);
        reading->values[i] = max_u64(reading->values[i], thread->last_reading.values[i]);
    }
    return result;
}

static unsigned descriptors_for(const struct plan *plan)
{
    unsigned count = 0;

    for (unsigned i = 0; i < plan->counter_count; i++)
        if (plan->counters[i].refusal == 0 && plan->counters[i].kind == EVENT_PERF)
            count += plan->counters[i].code.pmus;
    return count;
}

void pmcsdk_open_scope_counters(struct thread_state *thread)
{
    const struct plan *plan = &pmcsdk_capture.plan;
    struct thread_counters *counters = &thread->counters;
    const unsigned descriptors = descriptors_for(plan);

    if (LOAD(counters->is_open, RELAXED))
        return;
    if (counters->group.count != 0 && LOAD(counters->readers, SEQ_CST) == 0)
        pmcsdk_close_scope_counters(thread); /* which a stalled reader has kept */
    if (!LOAD(pmcsdk_capture.running, RELAXED) || !plan_counts_scopes(plan))
        return;
    if (counters->group.count != 0) {
        note_failure(OF_SCOPES, -EINPROGRESS);
        return;
    }
    int result = descriptors != 0 ? pmcsdk_descriptors_take(descriptors, SIGURG) : 0;
    if (result != 0) {
        note_failure(OF_SCOPES, result);
        return;
    }
    result = events_open_group(&counters->group, plan->counters, plan->counter_count, thread->tid,
                               REACH_THREAD);
    if (result == 0)
        result = pmcsdk_descriptor_is_low(counters->group.chains[0].handles[0].fd)
                     ? pmcsdk_group_run(&counters->group, true)
                     : -EMFILE;
    thread->last_reading = (struct group_reading){0};
    if (result == 0)
        result = read_counters(thread, &thread->last_reading);
    thread->counter_descriptors = descriptors;
    STORE(thread->was_counted, result == 0, RELAXED);
    STORE(counters->is_open, result == 0, SEQ_CST);
    if (result != 0)
        pmcsdk_close_scope_counters(thread);
    note_failure(OF_SCOPES, result);
}

static void add_counted(struct thread_state *thread)
{
    struct group_reading reading;

    if (!LOAD(thread->counters.is_open, RELAXED))
        return;
    const int result = read_counters(thread, &reading);
    if (result == 0) {
        pmcsdk_readings_add(&thread->counted, &reading, &thread->last_reading);
        thread->last_reading = reading;
    }
    note_failure(OF_SCOPES, result);
}

/* A read takes a microsecond, unless a debugger or a handler of the host's holds the thread. */
static bool await_readers(const struct thread_state *thread)
{
    for (int i = 0; i < 10000; i++) {
        if (LOAD(thread->counters.readers, SEQ_CST) == 0 || thread->tid == sys_gettid() ||
            SYS(tgkill, sys_getpid(), thread->tid, 0) == -ESRCH)
            return true;
        sys_sleep_ns(20 * NS_PER_US);
    }
    return false;
}

void pmcsdk_close_scope_counters(struct thread_state *thread)
{
    struct thread_counters *counters = &thread->counters;

    if (counters->group.count == 0 && thread->counter_descriptors == 0)
        return;
    add_counted(thread);
    STORE(counters->is_open, false, SEQ_CST); /* pairs with the thread's count of readers */
    if (!await_readers(thread)) {
        /* If the host got the number of a descriptor, the read would take the host's data. */
        pmcsdk_group_run(&counters->group, false);
        return;
    }
    /* The caller may be a handler that has interrupted its own thread's read. */
    for (unsigned i = 0; i < MAX_GROUP_EVENTS && LOAD(counters->readers, SEQ_CST) != 0; i++)
        counters->group.pages[i] = NULL;
    pmcsdk_group_close(&counters->group);
    counters->group.count = 0;
    pmcsdk_descriptors_return(thread->counter_descriptors);
    thread->counter_descriptors = 0;
}

/* ---- Both ---- */

void pmcsdk_read_event_totals(struct thread_state *thread)
{
    for (unsigned i = 0; i < MAX_SAMPLED_EVENTS; i++)
        read_sampler(thread, i);
    add_counted(thread);
}

void pmcsdk_disown_events(struct thread_state *thread)
{
    for (unsigned i = 0; i < MAX_SAMPLED_EVENTS; i++) {
        pmcsdk_sampler_close(&thread->events[i].sampler);
        thread->events[i].descriptors = 0;
    }
    thread->counters.is_open = false;
    thread->counters.readers = thread->counters.open_calls = thread->counter_descriptors = 0;
    pmcsdk_group_close(&thread->counters.group);
    thread->counters.group.count = 0;
}

static void explain(const struct event *event, int result, struct error *why)
{
    if (result == -EBADF)
        pmcsdk_fail(why, EBADF, "the program has closed its descriptor");
    else if (result == -EBUSY)
        pmcsdk_fail(why, EBUSY, "it gets no counter; ask for fewer events, or run 'pmcsdk doctor'");
    else if (result == -EINPROGRESS)
        pmcsdk_fail(why, EINPROGRESS, "they have not finished a read from before the last stop");
    else if (result == -ERANGE)
        pmcsdk_fail(why, ERANGE, "it cannot safely use a real-time signal");
    else
        pmcsdk_event_explain(event, result, why);
}

/* The kernel stops a throttled event until the next tick, so its total falls short too. */
static void warn_of_throttling(const struct plan *plan)
{
    const uint32_t throttled = pmcsdk_event_samples_take_throttled();
    char names[MAX_SAMPLED_EVENTS * (EVENT_NAME_BYTES + 4)];
    int length = 0;

    for (unsigned i = 0; i < MAX_SAMPLED_EVENTS; i++)
        if ((throttled >> i & 1) != 0)
            length += snprintf(names + length, sizeof names - (size_t)length, "%s'%s'",
                               length != 0 ? ", " : "", plan->events[i].name);
    if (length != 0)
        pmcsdk_warn(WARN_THROTTLED,
                    "the kernel paused %s for overflowing too often, so samples and totals are too "
                    "low where the event is densest; give a longer period, or raise "
                    "kernel.perf_event_max_sample_rate",
                    names);
}

void pmcsdk_event_arming_report(void)
{
    const struct plan *plan = &pmcsdk_capture.plan;
    struct error why, warning;

    warn_of_throttling(plan);
    for (unsigned i = 0; i <= OF_SCOPES; i++) {
        const int result = EXCHANGE(failures[i], 0, RELAXED);

        if (result == 0)
            continue;
        explain(i < OF_SCOPES ? &plan->events[i] : &plan->counters[0], result, &why);
        if (i < OF_SCOPES)
            pmcsdk_fail(&warning, 0, "some threads do not sample '%s': %s", plan->events[i].name,
                        why.text);
        else
            pmcsdk_fail(&warning, 0, "some threads have no counters in their scopes: %s", why.text);
        pmcsdk_warn(i < OF_SCOPES ? WARN_NO_SAMPLER : WARN_NO_SCOPE_COUNTERS, "%s", warning.text);
    }
}
