#include "src/producers/producers.h"

#include "src/base/warnings.h"
#include "src/capture/registry.h"
#include "src/capture/tick_rate.h"
#include "src/kern_iface/clock.h"
#include "src/modules/address_map.h"

#include <string.h>
#include <sys/auxv.h>

extern const struct producer pmcsdk_sample_producer, pmcsdk_wall_producer, pmcsdk_mark_producer,
    pmcsdk_thread_producer, pmcsdk_scope_producer, pmcsdk_slow_call_producer, pmcsdk_heap_producer,
    pmcsdk_cost_producer;

/* Each may rest on what those before it have added. */
static const struct producer *const producers[] = {
    &pmcsdk_sample_producer,    /* CPU time and perf's events, from the threads' rings */
    &pmcsdk_wall_producer,      /* the time off the CPU, and the waits for locks */
    &pmcsdk_mark_producer,      /* pmcsdk_mark() */
    &pmcsdk_thread_producer,    /* each thread's name and totals */
    &pmcsdk_scope_producer,     /* the calls of scopes, by those names */
    &pmcsdk_slow_call_producer, /* slow calls, with their samples */
    &pmcsdk_heap_producer,      /* allocations, the live heap and the resident size */
    &pmcsdk_cost_producer,      /* the process's CPU time, and ours */
};

#define CALL_EACH(call, ...)                                                                       \
    for (size_t i = 0; i < COUNT_OF(producers); i++)                                               \
        if (producers[i]->call != NULL)                                                            \
    producers[i]->call(__VA_ARGS__)

static struct {
    /* The names are copies, because the plan changes under another lock. */
    struct event_type events[MAX_SAMPLED_EVENTS];
    char event_names[MAX_SAMPLED_EVENTS][EVENT_NAME_BYTES];
    unsigned event_count;

    uint64_t identity;                     /* of this process; 0 until its first start */
    uint64_t start_unix_ns, start_boot_ns; /* of the profile */
} producing;

/* ---- What is measured ---- */

static enum value_unit unit_of(const struct event *event)
{
    return strcmp(event->unit, "ns") == 0  ? UNIT_NS
           : strcmp(event->unit, "B") == 0 ? UNIT_BYTES
                                           : UNIT_COUNT;
}

struct event_type pmcsdk_type_of_event(const struct event *event, uint64_t period_ns)
{
    return (struct event_type){
        .name = event->name,
        .unit = unit_of(event),
        .measure = event->kind == EVENT_CPU        ? MEASURES_CPU_TIME
                   : event->kind == EVENT_WALL     ? MEASURES_ELAPSED_TIME
                   : event->kind == EVENT_MUTEX    ? MEASURES_LOCK_WAITS
                   : event->kind == EVENT_BRANCHES ? MEASURES_BRANCHES
                                                   : MEASURES_OCCURRENCES,
        .period = event->kind == EVENT_CPU || is_observed(event) ? period_ns : event->period,
        .is_borrowed = event->is_borrowed};
}

void pmcsdk_producers_add_event(unsigned index, const struct event *event)
{
    producing.events[index] = pmcsdk_type_of_event(event, pmcsdk_capture.plan.own_period_ns);
    producing.events[index].name =
        memcpy(producing.event_names[index], event->name, EVENT_NAME_BYTES);
    producing.event_count = (unsigned)max_u64(producing.event_count, index + 1);
}

void pmcsdk_producers_adopt_plan(void)
{
    producing.event_count = 0;
    for (unsigned i = 0; i < pmcsdk_capture.plan.event_count; i++)
        pmcsdk_producers_add_event(i, &pmcsdk_capture.plan.events[i]);
}

void pmcsdk_producers_leave_plan(void)
{
    CALL_EACH(leave_plan, );
}

void pmcsdk_producers_follow_plan(void)
{
    pmcsdk_producers_adopt_plan();
    CALL_EACH(follow_plan, );
}

/* ---- The open epoch ---- */

/* One file may be several programs, by the names of its links. */
static const char *name_at_start(const char *path)
{
    const char *started = (const char *)getauxval(AT_EXECFN);

    return started == NULL || strncmp(started, "/proc/", 6) == 0 ||
                   strncmp(started, "/dev/", 5) == 0 ||
                   strcmp(basename(started), basename(path)) == 0
               ? path
               : started;
}

static void add_process(struct intake *intake)
{
    const uint32_t executable = pmcsdk_intake_module(intake, pmcsdk_executable_id());
    const struct process process = {
        .identity = producing.identity,
        .program =
            executable != NO_INDEX
                ? name_at_start(ROW_AT(intake->open->modules, struct module_info, executable)->path)
                : "[unknown]",
        .pid = (uint32_t)sys_getpid(),
        .count = 1,
        .executable = executable,
        .start_unix_ns = intake->now_unix_ns,
        .end_unix_ns = intake->now_unix_ns,
        .samples_cpu_time = pmcsdk_capture.plan.cpu_event >= 0};

    intake->process = pmcsdk_epoch_process(intake->open, &process);
}

static void add_types(struct intake *intake)
{
    const struct plan *plan = &pmcsdk_capture.plan;

    intake->event_count = producing.event_count;
    for (unsigned place = 0; place <= producing.event_count; place++) {
        CALL_EACH(add_events, intake, place);
        if (place < producing.event_count)
            intake->events[place] = pmcsdk_epoch_event(intake->open, producing.events[place]);
    }
    intake->counter_count = plan->counter_count;
    for (unsigned i = 0; i < plan->counter_count; i++)
        intake->counters[i] =
            pmcsdk_epoch_counter(intake->open, plan->counters[i].name, unit_of(&plan->counters[i]));
}

/* What the profiler could not do as asked is in every report, and so in every epoch. */
static void add_warnings(struct epoch *open)
{
    for (unsigned kind = 0; kind < WARN_KINDS; kind++)
        if (pmcsdk_warning((enum warning)kind) != NULL)
            pmcsdk_epoch_warn(open, "%s%s",
                              pmcsdk_warning_is_lent((enum warning)kind) ? BORROWED_WARNING : "",
                              pmcsdk_warning((enum warning)kind));
}

bool pmcsdk_producers_open(struct intake *intake)
{
    const bool is_new = intake->open == NULL;

    if (is_new && (intake->open = pmcsdk_epoch_new()) == NULL)
        return false;
    if (is_new) {
        intake->modules = intake->scopes = table_in(&intake->open->arena, sizeof(uint32_t));
        add_process(intake);
        add_warnings(intake->open);
    }
    add_types(intake);
    if (!epoch_recover(intake->open))
        return true;
    if (is_new) {
        pmcsdk_epoch_free(intake->open);
        intake->open = NULL;
    }
    return false;
}

/* ---- Collecting ---- */

/* The clock counts a suspend, so that it gives the time of day. A pair of readings that the
 * scheduler has parted is taken again. */
static void read_time(struct intake *intake)
{
    pmcsdk_clock_check();
    intake->ns_per_tick = pmcsdk_ns_per_tick();
    calibrate_ticks(intake->ns_per_tick);
    for (int tries = 0; tries < 3; tries++) {
        const uint64_t before = pmcsdk_steady_ticks(), boot_ns = sys_clock_ns(CLOCK_BOOTTIME);

        intake->now_raw_ticks = pmcsdk_inline_ticks();
        intake->now_ticks = steady_ticks_at(intake->now_raw_ticks);
        intake->now_unix_ns = producing.start_unix_ns + (boot_ns - producing.start_boot_ns);
        if (intake_ns_in(intake, intake->now_ticks - before) < 50 * NS_PER_US)
            break;
    }
}

static void begin_collection(struct intake *intake, enum collection depth)
{
    intake->depth = depth;
    intake->threads_cpu_ns = 0;
    intake->is_urgent = intake->is_pressed = false;
    intake->ended = pmcsdk_threads_take_ended();
    intake->slow_calls = pmcsdk_slow_queue_take();
    read_time(intake);
}

void pmcsdk_producers_restart(struct intake *intake, bool goes_on)
{
    pmcsdk_epoch_free(intake->open);
    intake->open = NULL;
    producing.start_unix_ns = sys_clock_ns(CLOCK_REALTIME);
    producing.start_boot_ns = sys_clock_ns(CLOCK_BOOTTIME);
    if (producing.identity == 0)
        producing.identity =
            (mix_bits(producing.start_unix_ns ^ mix_bits((uint64_t)sys_getpid())) >> 1) | 1;
    begin_collection(intake, COLLECT_ROUND);
    CALL_EACH(restart, intake);
    /* The threads that have ended meanwhile would otherwise seem to live for ever. */
    if (pmcsdk_producers_open(intake) && goes_on)
        pmcsdk_thread_producer.collect(intake);
    pmcsdk_threads_free(intake->ended);
}

void pmcsdk_producers_collect(struct intake *intake, enum collection depth)
{
    begin_collection(intake, depth);
    CALL_EACH(collect, intake);
    pmcsdk_threads_free(intake->ended);
    intake_process(intake)->end_unix_ns = intake->now_unix_ns;
    if (depth != COLLECT_ROUND)
        add_warnings(intake->open);
    intake->open->lacks_data |= epoch_recover(intake->open);
}

void pmcsdk_producers_stop(void)
{
    CALL_EACH(stop, );
}

void pmcsdk_producers_resume(void)
{
    CALL_EACH(resume, );
}

void pmcsdk_producers_pause(void)
{
    CALL_EACH(pause, );
}

void pmcsdk_producers_forget_in_child(bool was_locked)
{
    producing.identity = 0;
    CALL_EACH(forget_in_child, );
    if (!was_locked)
        CALL_EACH(abandon_in_child, );
}

size_t pmcsdk_producers_bytes(void)
{
    size_t bytes = 0;

    for (size_t i = 0; i < COUNT_OF(producers); i++)
        bytes += producers[i]->kept_bytes != NULL ? producers[i]->kept_bytes() : 0;
    return bytes;
}
