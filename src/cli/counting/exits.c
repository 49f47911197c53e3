#include "src/cli/counting/exits.h"

#include "src/cli/tool.h"

#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>

struct thread {
    bool is_alive, is_counted;
    uint64_t stops;
    struct counter_set set;
};

/* NULL for want of memory. */
static struct thread *thread_of(struct exit_watch *watch, pid_t tid)
{
    struct table_entry *entry = pmcsdk_table_intern(&watch->threads, &tid, sizeof tid);
    return entry != NULL ? entry_value(entry) : NULL;
}

bool exits_attach(struct exit_watch *watch, struct run *run, pid_t pid)
{
    const long options =
        PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC;

    watch->run = run;
    watch->threads = table_in(&watch->arena, sizeof(struct thread));
    if (ptrace(PTRACE_SEIZE, pid, NULL, options) == 0)
        return true;
    complain("--exits cannot trace the command: %s; leave the debugger, run 'sysctl "
             "kernel.yama.ptrace_scope=1', or grant CAP_SYS_PTRACE",
             strerror(errno));
    return false;
}

/* ---- A thread's life ---- */

static void begin_thread(struct exit_watch *watch, struct thread *thread, pid_t tid)
{
    struct error error = {"its counters cannot be started"};

    *thread = (struct thread){.is_alive = true};
    thread->is_counted =
        pmcsdk_set_open(&thread->set, watch->run->list, tid, REACH_THREAD_AFAR, &error) == 0 &&
        pmcsdk_set_run(&thread->set, true) == 0;
    if (!thread->is_counted && watch->uncounted++ == 0)
        watch->why_uncounted = error;
}

/* Moves its counts of perf's events to the totals, and to `counts`. */
static void end_thread(struct exit_watch *watch, struct thread *thread, struct counts *counts)
{
    const struct event_list *list = watch->run->list;
    struct timed_count last[MAX_EVENTS];
    const bool has_counts = thread->is_counted && pmcsdk_set_read(&thread->set, false, last) == 0;

    for (unsigned i = 0; has_counts && i < list->count; i++) {
        if (list->events[i].kind == EVENT_PERF && list->events[i].refusal == 0) {
            add_timed(&watch->totals[i], last[i]);
            set_count(counts, i, last[i]);
        }
    }
    if (thread->is_counted && !has_counts && watch->uncounted++ == 0)
        pmcsdk_fail(&watch->why_uncounted, 0, "a pinned event has lost its counter");
    pmcsdk_set_close(&thread->set);
    thread->is_alive = thread->is_counted = false;
}

/* `is_listed` says that /proc still has the thread under its number. */
static void report_exit(struct exit_watch *watch, struct thread *thread, pid_t tid, bool is_listed)
{
    struct run *run = watch->run;
    struct thread_status status = {.pid = tid};
    struct counts counts = {0};

    end_thread(watch, thread, &counts);
    if (is_listed && pmcsdk_thread_status(tid, &status)) {
        status.switches.waits = excess(status.switches.waits, thread->stops);
        set_switch_counts(&counts, run->list, status.switches);
    }
    struct reading reading = {.occasion = LOG_EXIT,
                              .time_ns = sys_now_ns() - run->start_ns,
                              .pid = status.pid,
                              .tid = tid,
                              .thread = status.name,
                              .life = &counts};
    run->report(run, &reading);
}

/* An exec by any other thread ends the first without a word, and takes over its number. */
static void follow_exec(struct exit_watch *watch, struct thread *first, pid_t pid)
{
    unsigned long former_tid = 0;

    if (ptrace(PTRACE_GETEVENTMSG, pid, NULL, &former_tid) != 0 || (pid_t)former_tid == pid)
        return;
    struct thread *other = thread_of(watch, (pid_t)former_tid);
    if (other == NULL)
        return;
    report_exit(watch, first, pid, false);
    *first = *other;
    *other = (struct thread){0};
}

/* Leaves a signal, and a stop for job control, as they would have been without us. */
static void resume(pid_t tid, int event, int signo)
{
    const bool stops_job =
        signo == SIGSTOP || signo == SIGTSTP || signo == SIGTTIN || signo == SIGTTOU;

    if (event == PTRACE_EVENT_STOP && stops_job)
        ptrace(PTRACE_LISTEN, tid, NULL, NULL);
    else
        ptrace(PTRACE_CONT, tid, NULL, (long)(event == 0 ? signo : 0));
}

void exits_notice(struct exit_watch *watch, const siginfo_t *info)
{
    const pid_t tid = info->si_pid;
    const int event = info->si_status >> 8;
    struct thread *thread = thread_of(watch, tid);

    if (info->si_code != CLD_TRAPPED) {
        if (thread != NULL && thread->is_alive)
            report_exit(watch, thread, tid, true);
        return;
    }
    if (thread != NULL && event == PTRACE_EVENT_EXEC)
        follow_exec(watch, thread, tid);
    /* A new thread begins with a stop, and the command with its exec. */
    if (thread != NULL && !thread->is_alive && event != 0)
        begin_thread(watch, thread, tid);
    if (thread != NULL)
        thread->stops++;
    watch->stops++;
    resume(tid, event, info->si_status & 0xff);
}

void exits_finish(struct exit_watch *watch)
{
    unsigned living = 0;

    for (uint32_t i = 0; i < watch->threads.count; i++) {
        struct thread *thread = entry_value(watch->threads.entries[i]);
        struct counts ignored = {0};

        living += thread->is_alive;
        end_thread(watch, thread, &ignored);
    }
    if (living != 0)
        pmcsdk_fail(next_note(watch->run), 0,
                    "%u thread%s outlived the command; the totals have the counts so far", living,
                    living == 1 ? "" : "s");
    if (watch->uncounted != 0)
        pmcsdk_fail(next_note(watch->run), 0, "the totals leave out %u thread%s: %s",
                    watch->uncounted, watch->uncounted == 1 ? "" : "s", watch->why_uncounted.text);
    if (watch->arena.failed)
        pmcsdk_fail(next_note(watch->run), 0, "memory ran out, so the totals leave out threads");
    pmcsdk_arena_clear(&watch->arena);
}
