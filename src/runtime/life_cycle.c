#include "src/runtime/life_cycle.h"

#include "src/base/warnings.h"
#include "src/capture/heap/sampler.h"
#include "src/capture/registry.h"
#include "src/kern_iface/chunks.h"
#include "src/kern_iface/clock.h"
#include "src/kern_iface/files.h"
#include "src/kern_iface/libc.h"
#include "src/kern_iface/proc.h"
#include "src/runtime/brief_life.h"
#include "src/runtime/collector.h"
#include "src/runtime/dump.h"
#include "src/runtime/incidents.h"
#include "src/runtime/interval.h"
#include "src/runtime/lineage.h"
#include "src/runtime/listening.h"
#include "src/runtime/parts.h"
#include "src/runtime/planning.h"
#include "src/runtime/sentinel.h"
#include "src/runtime/service.h"
#include "src/runtime/tree.h"
#include "src/runtime/tuning.h"
#include "src/settings/record_protocol.h"
#include "src/settings/settings.h"
#include "src/signals/crashes.h"
#include "src/signals/shield.h"
#include "src/signals/signals.h"
#include "src/sinks/appended_log.h"
#include "src/symbols/symbolize.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

/* It comes before the locks of all the parts. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static THREAD_LOCAL bool holds_lock, locked_for_fork;

static struct {
    bool running;
    bool has_profile;
    bool recorded; /* by `pmcsdk record`; a start after a stop then goes on with the same profile */
    struct recording recording;
    bool has_hooks;
    bool paused_for_fork, spares_child;
    pid_t pid;
    const struct endpoint *calls;
    /* Mapped at the first start: they are large, and a caller's stack may be small. */
    struct settings *settings;
    struct plan *plan;
    struct {
        char directory[PATH_MAX], spool[PATH_MAX];
    } * texts;
} life;

/* Fails in a signal handler or a fork handler that has interrupted the holder. */
static int lock_life(struct error *error)
{
    if (holds_lock)
        return pmcsdk_fail(error, EDEADLK,
                           "pmcsdk was called from a signal handler or a fork "
                           "handler, while it was busy on the same thread");
    holds_lock = true;
    pthread_mutex_lock(&lock);
    return 0;
}

static void unlock_life(void)
{
    pthread_mutex_unlock(&lock);
    holds_lock = false;
}

/* For a thread of our own, which the holder may be waiting for. */
static bool try_lock_life(void)
{
    if (pthread_mutex_trylock(&lock) != 0)
        return false;
    holds_lock = life.running;
    if (!holds_lock)
        pthread_mutex_unlock(&lock);
    return holds_lock;
}

bool pmcsdk_life_is_running(void)
{
    return LOAD(life.running, ACQUIRE) && LOAD(life.pid, RELAXED) == sys_getpid();
}

bool pmcsdk_life_is_forking(void)
{
    return locked_for_fork;
}

static void begin_profile(bool goes_on)
{
    const struct plan *plan = &pmcsdk_capture.plan;

    pmcsdk_collector_start(goes_on);
    pmcsdk_tree_begin();
    life.has_profile = true;
    STORE(life.running, true, RELEASE); /* from here, pthread_create() reserves a state */
    pmcsdk_threads_start();
    if (plan->heap.period != 0)
        pmcsdk_heap_start(plan->heap.period);
    pmcsdk_scope_trees_open(plan_counts_scopes(plan) ? plan->counters_every : 0);
}

static void end_profile(void)
{
    pmcsdk_scope_trees_close();
    STORE(life.running, false, RELEASE);
    pmcsdk_threads_stop();
    pmcsdk_service_stop();
    pmcsdk_tree_stop();
}

static void start_log_or_warn(bool is_root)
{
    struct error error;

    if (pmcsdk_dumps_start_log(false, is_root, &error) != 0)
        pmcsdk_warn(WARN_LOG, "%s", error.text);
}

static bool take_over(bool (*claim)(void))
{
    if (!try_lock_life())
        return false;
    const bool is_root = address_is_set(&life.settings->listen) ? pmcsdk_listening_take_over()
                                                                : claim != NULL && claim();

    if (is_root && !life.recorded && life.settings->outputs.is_for_tree)
        start_log_or_warn(true);
    unlock_life();
    return is_root;
}

static void start_tree(const struct recording *recording)
{
    struct tree_settings tree = {.listens = pmcsdk_listening_is_on(),
                                 .shares_outputs = life.settings->outputs.is_for_tree,
                                 .take_over = take_over};

    if (recording != NULL) {
        tree.mailbox = recording->mailbox;
        tree.key = key_of_spool(recording->spool);
        tree.command = recording->command;
    }
    pmcsdk_tree_start(&tree);
}

/* ---- fork and exit ---- */

/* Most children soon execute something or end, so our threads hold back their work for a moment. */
static void expect_brief_life(void)
{
    pmcsdk_service_begin_with_nap();
    if (life.recorded)
        pmcsdk_brief_life_begin();
}

/* Signal-safe. */
static bool has_reported_brief_life(void)
{
    return LOAD(life.recorded, RELAXED) && pmcsdk_life_is_running() &&
           pmcsdk_service_is_napping() && !pmcsdk_tree_has_root() &&
           pmcsdk_brief_life_report(life.recording.spool);
}

/* fork() is no cancellation point. */
static void call_in_fork(void (*function)(void))
{
    const int host_errno = errno;
    int cancel_state;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    function();
    pthread_setcancelstate(cancel_state, NULL);
    errno = host_errno;
}

/* Before LLVM 18, AddressSanitizer has no fork handlers: a lock of its allocator that another
 * thread holds stays held in the child. So our threads leave, and if the host has others, we start
 * nothing in the child. */
static void make_way_for_address_sanitizer(void)
{
    life.paused_for_fork = pmcsdk_under_address_sanitizer() && pmcsdk_life_is_running();
    if (life.paused_for_fork)
        call_in_fork(pmcsdk_parts_pause);
    life.spares_child = life.paused_for_fork && pmcsdk_proc_thread_count() != 1;
}

static void before_fork(void)
{
    struct error ignored;

    locked_for_fork = lock_life(&ignored) == 0;
    if (!locked_for_fork)
        return;
    make_way_for_address_sanitizer();
    pmcsdk_parts_before_fork();
}

static void after_fork_in_parent(void)
{
    if (!locked_for_fork)
        return;
    locked_for_fork = false;
    pmcsdk_parts_after_fork();
    if (life.paused_for_fork)
        call_in_fork(pmcsdk_parts_resume);
    unlock_life();
}

/* The child gets an empty profile, its own timers and its own service thread. */
static void become_child(bool was_locked)
{
    /* ThreadSanitizer ends a forked child that starts a thread, so there it goes unprofiled. */
    const bool was_running =
        life.running && !pmcsdk_under_thread_sanitizer() && !(was_locked && life.spares_child);
    const signal_set mask = sys_mask(SIG_BLOCK, ALL_SIGNALS);

    life.running = life.has_profile = false;
    pmcsdk_scope_trees_close();
    life.pid = sys_getpid();
    pmcsdk_parts_forget(was_locked);
    sys_mask(SIG_SETMASK, mask);
    if (was_running) {
        pmcsdk_dumps_go_on_in_child();
        begin_profile(false);
        start_log_or_warn(!pmcsdk_tree_has_root());
        expect_brief_life();
        pmcsdk_service_resume();
    } else {
        pmcsdk_heap_stop();
    }
}

static void after_fork_in_child(void)
{
    const int host_errno = errno;

    if (!locked_for_fork)
        return;
    locked_for_fork = false;
    become_child(true);
    unlock_life();
    errno = host_errno;
}

void pmcsdk_life_catch_up(void)
{
    const pid_t pid = LOAD(life.pid, RELAXED);

    if (pid == 0 || pid == sys_getpid() || holds_lock)
        return;
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    become_child(false);
}

static void at_exit(void)
{
    pmcsdk_crashes_await();
    if (!pmcsdk_life_is_running() || has_reported_brief_life())
        return;
    if (pmcsdk_service_tid() != 0)
        pmcsdk_service_last_dump(true);
    else
        pmcsdk_service_last_dump_unaided();
}

void pmcsdk_life_end_abruptly(void)
{
    pmcsdk_crashes_await();
    const bool is_recorded = LOAD(life.recorded, RELAXED);

    if ((is_recorded || pmcsdk_tree_has_root()) && pmcsdk_life_is_running() &&
        !has_reported_brief_life())
        pmcsdk_service_last_dump(is_recorded);
}

/* Our handler, the exit key and open scopes all outlive a stop, so the object that holds this code,
 * which may be a plugin that linked libpmcsdk.a, must never be unloaded. */
static int install_hooks(struct error *error)
{
    Dl_info self;

    if (life.has_hooks)
        return 0;
    if (dladdr(&life, &self) != 0 &&
        dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE) == NULL)
        (void)dlerror(); /* it is the executable */
    if (atexit(at_exit) != 0 ||
        pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child) != 0)
        return pmcsdk_fail(error, ENOMEM, "out of memory for the exit and fork handlers");
    life.has_hooks = true;
    return 0;
}

/* ---- The calls ---- */

static bool is_descendant(const struct recording *recording)
{
    return recording != NULL && recording->command != sys_getpid();
}

static int read_settings(const struct pmcsdk_options *options, const struct recording *recording,
                         struct error *error)
{
    struct outputs *outputs = &life.settings->outputs;

    pmcsdk_outputs_start_here(outputs);
    if (recording != NULL)
        (void)snprintf(outputs->directory, sizeof outputs->directory, "%s", recording->directory);
    outputs->add_pid = false;
    life.settings->was_checked = is_descendant(recording);
    const int result = pmcsdk_settings_read(options, life.settings, error);
    if (result == 0 && recording != NULL)
        outputs->add_pid = is_descendant(recording);
    else if (result == 0 && pmcsdk_outputs_can_clash(outputs))
        outputs->add_pid = pmcsdk_lineage_claim(outputs);
    life.settings->trigger_outputs.add_pid = outputs->add_pid;
    return result;
}

/* Everything that can fail. Until the signals are borrowed, the last profile is untouched. */
static int prepare(const struct pmcsdk_options *options, const struct recording *recording,
                   struct error *error)
{
    const struct settings *settings = life.settings;
    int result = read_settings(options, recording, error);

    if (result == 0)
        result = pmcsdk_settings_check_events(life.settings, error);
    if (result == 0)
        result = pmcsdk_plan_prepare_heap(life.settings, error);
    if (result == 0)
        result =
            pmcsdk_threads_prepare(settings->backend, pmcsdk_settings_use_perf(settings), error);
    if (result == 0)
        result = pmcsdk_symbols_start(error);
    /* After libunwind was loaded, which has made the host's allocator register its fork handlers:
     * in a child they must run before ours. */
    if (result == 0)
        result = install_hooks(error);
    if (result == 0)
        result = pmcsdk_listening_open(&settings->listen, life.calls, error);
    if (result == 0)
        result = pmcsdk_signals_borrow(settings->sample_signal, settings->dump_signal, error);
    if (result == 0)
        pmcsdk_shield_handlers(true);
    return result;
}

/* The host may change its environment, where the texts are. */
static void remember_recording(const struct recording *recording)
{
    life.recording = *recording;
    life.recording.directory = life.texts->directory;
    life.recording.spool = life.texts->spool;
    life.recording.mailbox = NULL; /* which is needed only once */
    (void)snprintf(life.texts->directory, PATH_MAX, "%s", recording->directory);
    (void)snprintf(life.texts->spool, PATH_MAX, "%s", recording->spool);
    STORE(life.recorded, true, RELAXED);
}

static int start(const struct pmcsdk_options *options, const struct recording *recording,
                 struct error *error)
{
    if (life.settings == NULL)
        life.settings = sys_map(sizeof *life.settings);
    if (life.plan == NULL)
        life.plan = sys_map(sizeof *life.plan);
    if (life.texts == NULL && recording != NULL)
        life.texts = sys_map(sizeof *life.texts);
    if (life.settings == NULL || life.plan == NULL || (life.texts == NULL && recording != NULL))
        return pmcsdk_fail(error, ENOMEM, "out of memory for the settings");
    const struct settings *settings = life.settings;
    const bool goes_on = life.recorded && life.has_profile;

    pmcsdk_clock_begin();
    pmcsdk_libc_resolve();
    pmcsdk_libc_check_wrapping();
    pmcsdk_warnings_clear();
    int result = prepare(options, recording, error);
    if (result != 0)
        return result;

    STORE(life.pid, sys_getpid(), RELAXED);
    if (recording != NULL && !life.recorded)
        remember_recording(recording);
    pmcsdk_stderr_remember();
    pmcsdk_dumps_configure(settings, recording != NULL ? recording->spool : NULL);
    if (!goes_on)
        pmcsdk_interval_configure(settings->interval_ns, settings->keep);
    pmcsdk_incidents_configure(settings);
    pmcsdk_sentinel_configure(&settings->triggers);
    pmcsdk_plan_from(settings, life.plan);
    pmcsdk_plan_note(settings);
    pmcsdk_tuning_start(life.settings, try_lock_life, unlock_life);
    pmcsdk_slow_configure(&settings->slow);
    pmcsdk_threads_configure(life.plan, settings->memory_bytes);
    start_tree(recording);
    begin_profile(goes_on);
    result = pmcsdk_dumps_start_log(goes_on, !pmcsdk_tree_has_root(), error);
    if (is_descendant(recording) && !goes_on)
        expect_brief_life();
    if (result == 0)
        result = pmcsdk_service_start(error);
    if (result != 0) {
        end_profile();
        pmcsdk_logging_stop();
    } else if (recording != NULL) {
        pmcsdk_signals_catch_endings(pmcsdk_life_end_abruptly);
    }
    return result;
}

int pmcsdk_life_start(const struct pmcsdk_options *options, const struct recording *recording,
                      const struct endpoint *calls, struct error *error)
{
    int result = lock_life(error);

    if (result != 0)
        return result;
    if (!life.running) {
        life.calls = calls;
        pmcsdk_dumps_hold();
        result =
            life.recorded ? start(NULL, &life.recording, error) : start(options, recording, error);
        pmcsdk_dumps_release();
        if (result == 0)
            pmcsdk_listening_serve();
        else
            pmcsdk_listening_stop();
    } else if (!life.recorded) {
        result = pmcsdk_fail(error, EALREADY,
                             "the profiler is already running; call pmcsdk_stop() first");
    }
    if (result == 0)
        pmcsdk_settings_note_given(options, life.settings);
    unlock_life();
    return result;
}

int pmcsdk_life_stop(struct error *error)
{
    int result = lock_life(error);

    if (result != 0)
        return result;
    /* The lock is kept while writing, or another thread's start could discard the profile first. */
    if (life.running) {
        pmcsdk_listening_stop();
        end_profile();
        result = pmcsdk_dumps_write(NULL, DUMP_FINAL, error);
        pmcsdk_logging_stop();
        pmcsdk_symbols_stop();
    }
    unlock_life();
    return result;
}

int pmcsdk_life_reset(struct error *error)
{
    const int result = lock_life(error);

    if (result != 0)
        return result;
    pmcsdk_threads_read_totals();
    if (life.pid != 0)
        pmcsdk_collector_reset();
    unlock_life();
    return 0;
}

static bool has_stopped(void)
{
    return !pmcsdk_life_is_running();
}

static int read_changes(const struct pmcsdk_options *options, struct changes *changes,
                        struct error *error)
{
    int result = lock_life(error);

    if (result != 0)
        return result;
    result = life.running ? pmcsdk_changes_read(options, life.settings, changes, error)
                          : pmcsdk_fail(error, ENODATA,
                                        "there is no running profile to configure; call "
                                        "pmcsdk_start() first");
    unlock_life();
    return result;
}

int pmcsdk_life_configure(const struct pmcsdk_options *options, struct error *error)
{
    struct {
        struct changes changes;
        struct event_list events;
    } *scratch = sys_map(sizeof *scratch);
    struct error ignored;

    if (scratch == NULL)
        return pmcsdk_fail(error, ENOMEM, "out of memory for the settings");
    int result = read_changes(options, &scratch->changes, error);

    /* That may load libpfm4, which our own threads must not. */
    if (result == 0 && has_change(&scratch->changes, CHANGES_EVENTS))
        pmcsdk_events_parse(scratch->changes.texts[CHANGES_EVENTS], &scratch->events, &ignored);
    if (result == 0 && scratch->changes.given != 0)
        result = pmcsdk_tuning_change(&scratch->changes, has_stopped, error);
    sys_unmap(scratch, sizeof *scratch);
    return result;
}

int pmcsdk_life_watch(const char *name, const volatile void *address, size_t bytes,
                      struct error *error)
{
    int result = lock_life(error);

    if (result != 0)
        return result;
    if (life.running)
        result = pmcsdk_plan_watch(name, address, bytes, (unsigned)life.settings->hz, error);
    else if (address != NULL)
        result = pmcsdk_fail(error, ENODATA,
                             "there is no profile to add a watch to; call pmcsdk_start() first");
    unlock_life();
    return result;
}

bool pmcsdk_life_pause(void)
{
    struct error ignored;

    if (!pmcsdk_life_is_running() || lock_life(&ignored) != 0)
        return false;
    if (!life.running) {
        unlock_life();
        return false;
    }
    pmcsdk_parts_pause();
    return true;
}

void pmcsdk_life_resume(void)
{
    pmcsdk_parts_resume();
    unlock_life();
}

void pmcsdk_life_resume_in_child(bool catch_up)
{
    unlock_life();
    if (catch_up)
        pmcsdk_life_catch_up();
}
