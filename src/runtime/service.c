#include "src/runtime/service.h"

#include "src/base/warnings.h"
#include "src/capture/deferred.h"
#include "src/capture/registry.h"
#include "src/kern_iface/files.h"
#include "src/kern_iface/own_thread.h"
#include "src/kern_iface/sync.h"
#include "src/producers/wall/wall.h"
#include "src/runtime/collector.h"
#include "src/runtime/dump.h"
#include "src/runtime/incidents.h"
#include "src/runtime/interval.h"
#include "src/runtime/listening.h"
#include "src/runtime/orders.h"
#include "src/runtime/pace.h"
#include "src/runtime/sentinel.h"
#include "src/runtime/tree.h"
#include "src/runtime/tuning.h"
#include "src/signals/shield.h"
#include "src/signals/signals.h"
#include "src/sinks/appended_log.h"
#include "src/symbols/symbolize.h"
#include "src/unwind/proof.h"

#include <limits.h>

#define NAP_NS (20 * NS_PER_MS)
#define PATIENCE_NS (5 * NS_PER_S)

enum order { ORDER_RUN, ORDER_PAUSE, ORDER_STOP };
enum last_dump { LAST_DUMP_NOT_ASKED, LAST_DUMP_ASKED, LAST_DUMP_DONE };

static struct {
    struct own_thread thread;
    bool joinable;
    uint32_t serving;
    int order;
    uint32_t last_dump;
    bool wants_outputs;
    bool is_napping;

    struct own_thread writer;
    enum dump_occasion occasion;
    bool writing, written;
} service;

static void say_warnings(void)
{
    for (const char *warning; (warning = pmcsdk_warning_unsaid()) != NULL;)
        pmcsdk_say(warning);
}

static void dump_or_complain(enum dump_occasion occasion)
{
    struct error error;

    if (pmcsdk_dumps_write(NULL, occasion, &error) != 0)
        pmcsdk_say(error.text);
}

static void write_dump(void *unused)
{
    (void)unused;
    if (service.occasion == DUMP_INCIDENTS)
        pmcsdk_incidents_write_due();
    else
        dump_or_complain(service.occasion);
    STORE(service.written, true, RELAXED);
    pmcsdk_doorbell_ring();
}

static void await_writer(void)
{
    if (service.writing)
        pmcsdk_own_thread_join(&service.writer);
    service.writing = false;
}

static bool start_writer(enum dump_occasion occasion)
{
    pmcsdk_threads_read_totals(); /* the writer lacks the counters' descriptors */
    service.occasion = occasion;
    service.writer = (struct own_thread){.name = "pmcsdk-dump",
                                         .body = write_dump,
                                         .private_descriptors = true,
                                         .has_deep_stack = true,
                                         .makes_reports = true};
    service.writing = pmcsdk_own_thread_start(&service.writer) == 0;
    return service.writing;
}

/* A signal that comes during a dump is served after it. */
static void serve_dump_signal(void)
{
    if (EXCHANGE(service.written, false, RELAXED))
        await_writer();
    if (!service.writing && pmcsdk_signals_take_dump_request() && !start_writer(DUMP_SIGNALLED))
        dump_or_complain(DUMP_SIGNALLED);
}

static void serve_incidents(void)
{
    if (!service.writing && pmcsdk_incidents_are_due() && !start_writer(DUMP_INCIDENTS))
        pmcsdk_incidents_write_due();
}

static void tend_shield(void)
{
    static uint64_t next_look_ns;
    const uint64_t now_ns = sys_now_ns();

    pmcsdk_shield_handlers(now_ns >= next_look_ns);
    if (now_ns >= next_look_ns)
        next_look_ns = now_ns + NS_PER_S;
}

static void serve_interval(void)
{
    if (!service.writing && pmcsdk_interval_take_turn())
        start_writer(DUMP_WINDOW);
}

static void serve_log(bool is_behind)
{
    if (pmcsdk_logging_tend(is_behind, !service.writing))
        start_writer(DUMP_NAMES);
}

/* The thread that calls exit() must be this one, which has the host's descriptors. */
static void outlive_log(void)
{
    pmcsdk_tree_pause();
    pmcsdk_tree_say_goodbye();
    pmcsdk_listening_stop();
    pmcsdk_sentinel_pause();
    pmcsdk_producers_pause();
    dump_or_complain(DUMP_END_OF_LOG);
    pmcsdk_logging_stop();
}

static void finish_due_dumps(void)
{
    await_writer();
    serve_dump_signal();
    await_writer();
    serve_incidents();
    await_writer();
    STORE(service.written, false, RELAXED);
}

static void serve_last_dump(void)
{
    if (LOAD(service.last_dump, ACQUIRE) != LAST_DUMP_ASKED)
        return;
    if (LOAD(service.wants_outputs, RELAXED)) {
        finish_due_dumps();
        dump_or_complain(DUMP_FINAL);
    }
    pmcsdk_tree_say_goodbye(); /* last, so that its letter has the dump's cost */
    STORE(service.last_dump, LAST_DUMP_DONE, RELEASE);
    sys_wake(&service.last_dump, INT_MAX);
}

static void close_profile(void *unused)
{
    (void)unused;
    pmcsdk_threads_poll();
    pmcsdk_collector_stop();
    say_warnings();
}

/* The chore between rounds. It serves the other processes of a tree, which cannot ring our
 * doorbell. */
static uint64_t keep_in_touch(void)
{
    static bool has_asked; /* a round may be unable to follow the orders yet */

    has_asked = !has_asked && pmcsdk_orders_have_come();
    pmcsdk_orders_renew_loans();
    return has_asked ? 0
                     : min_u64(pmcsdk_tree_beat(),
                               pmcsdk_orders_need_polling() ? BRISK_PAUSE_NS : IDLE_PAUSE_NS);
}

/* Returns the pause that may follow. */
static uint64_t make_round(bool is_idle)
{
    const bool has_observer = plan_needs_observer(&pmcsdk_capture.plan);
    const struct round_news news = pmcsdk_collector_drain(is_idle && !has_observer);
    uint64_t pause_ns = pmcsdk_tuning_tend();

    if (!is_idle) {
        pmcsdk_signals_tend();
        tend_shield();
    }
    pause_ns = min_u64(pause_ns, pmcsdk_threads_tend(is_idle));
    say_warnings();
    serve_dump_signal();
    serve_incidents();
    serve_last_dump();
    serve_interval();
    pause_ns = min_u64(pause_ns, pmcsdk_tree_tend());
    serve_log(news.is_log_due);
    if (news.is_pressed || (has_observer && !pmcsdk_wall_is_dozing()))
        pause_ns = min_u64(pause_ns, BRISK_PAUSE_NS);
    if (has_observer || pmcsdk_logging_is_on())
        pause_ns = min_u64(pause_ns, CALM_PAUSE_NS);
    return min_u64(pause_ns, pmcsdk_interval_pause_ns(service.writing));
}

static void serve(void *unused)
{
    STORE(service.serving, (uint32_t)sys_gettid(), RELAXED);
    if (LOAD(service.is_napping, RELAXED))
        pmcsdk_doorbell_wait(NAP_NS);
    else
        pmcsdk_prove_unwinder(pmcsdk_rules);
    STORE(service.is_napping, false, SEQ_CST);
    /* When the host's last thread has ended, so must we; glibc then calls exit() on this thread. */
    for (bool is_idle = false;
         LOAD(service.order, ACQUIRE) == ORDER_RUN && !pmcsdk_threads_all_ended();)
        is_idle = pmcsdk_pace_rest(make_round(is_idle), keep_in_touch);
    finish_due_dumps();
    serve_last_dump();
    if (LOAD(service.order, ACQUIRE) == ORDER_STOP)
        close_profile(unused);
    else if (LOAD(service.order, ACQUIRE) == ORDER_RUN)
        outlive_log();
    STORE(service.serving, 0, RELAXED);
    sys_wake(&service.last_dump, INT_MAX);
}

void pmcsdk_service_begin_with_nap(void)
{
    STORE(service.is_napping, true, RELAXED);
}

bool pmcsdk_service_is_napping(void)
{
    return LOAD(service.is_napping, SEQ_CST);
}

int pmcsdk_service_start(struct error *error)
{
    service.thread = (struct own_thread){.name = "pmcsdk", .body = serve};
    STORE(service.order, ORDER_RUN, RELAXED);
    STORE(service.last_dump, LAST_DUMP_NOT_ASKED, RELAXED);
    STORE(service.wants_outputs, false, RELAXED);
    STORE(service.serving, INT_MAX, RELAXED); /* until it knows its id */

    const int result = pmcsdk_own_thread_start(&service.thread);
    service.joinable = result == 0;
    if (result == 0) {
        pmcsdk_producers_resume();
        pmcsdk_sentinel_resume();
        return 0;
    }
    STORE(service.serving, 0, RELAXED);
    return pmcsdk_fail(error, -result,
                       "cannot start the profiler's thread: %s; raise the limit on "
                       "threads (ulimit -u) or on memory",
                       pmcsdk_errno_text(-result));
}

void pmcsdk_service_resume(void)
{
    struct error error;

    if (pmcsdk_service_start(&error) != 0)
        pmcsdk_warn(WARN_NO_SERVICE, "%s", error.text);
}

static void end_thread(enum order order)
{
    pmcsdk_sentinel_pause();
    pmcsdk_producers_pause();
    STORE(service.order, order, RELEASE);
    pmcsdk_doorbell_ring();
    if (service.joinable && !pthread_equal(service.thread.handle, pthread_self()))
        pmcsdk_own_thread_join(&service.thread);
    service.joinable = false;
}

void pmcsdk_service_pause(void)
{
    end_thread(ORDER_PAUSE);
}

void pmcsdk_service_stop(void)
{
    const bool was_serving = pmcsdk_service_tid() != 0;

    end_thread(ORDER_STOP);
    if (!was_serving && pmcsdk_own_thread_run("pmcsdk", close_profile, NULL) != 0)
        pmcsdk_collector_stop();
    pmcsdk_deferred_trim();
}

pid_t pmcsdk_service_tid(void)
{
    return (pid_t)LOAD(service.serving, RELAXED);
}

static uint64_t work_done_ns(void)
{
    return pmcsdk_own_threads_cpu_ns(false) + pmcsdk_symbols_helper_cpu_ns();
}

void pmcsdk_service_last_dump(bool with_outputs)
{
    uint32_t not_asked = LAST_DUMP_NOT_ASKED;
    uint64_t progress_ns = work_done_ns(), since_ns = sys_now_ns();

    if (with_outputs)
        STORE(service.wants_outputs, true, RELAXED);
    COMPARE_AND_SWAP(service.last_dump, &not_asked, LAST_DUMP_ASKED);
    pmcsdk_doorbell_ring();
    while (LOAD(service.last_dump, ACQUIRE) == LAST_DUMP_ASKED && pmcsdk_service_tid() != 0 &&
           sys_now_ns() - since_ns < PATIENCE_NS) {
        sys_wait(&service.last_dump, LAST_DUMP_ASKED, BRISK_PAUSE_NS);
        if (work_done_ns() > progress_ns + NS_PER_MS) {
            progress_ns = work_done_ns();
            since_ns = sys_now_ns();
        }
    }
}

void pmcsdk_service_last_dump_unaided(void)
{
    say_warnings();
    dump_or_complain(DUMP_FINAL);
}

void pmcsdk_service_forget(void)
{
    service.joinable = service.writing = service.written = service.is_napping = false;
    service.serving = 0;
}
