#include "src/kern_iface/source.h"

#ifndef sigev_notify_thread_id /* as in glibc before 2.41 */
#define sigev_notify_thread_id _sigev_un._tid
#endif

static int open_with(struct source *source, pid_t tid, int signo, int cookie)
{
    struct sigevent event = {
        .sigev_value.sival_int = cookie, .sigev_signo = signo, .sigev_notify = SIGEV_THREAD_ID};

    event.sigev_notify_thread_id = tid;
    const long result = SYS(timer_create, thread_cpu_clock(tid), &event, &source->handle);
    source->open = result == 0;
    return (int)result;
}

static int timer_open(struct source *source, pid_t tid, int signo, uint64_t period_ns)
{
    (void)period_ns;
    return open_with(source, tid, signo, CPU_TIMER_COOKIE);
}

int pmcsdk_nudge_timer_open(struct source *source, pid_t tid, int signo)
{
    return open_with(source, tid, signo, NUDGE_COOKIE);
}

static int timer_start(const struct source *source, uint64_t first_ns, uint64_t period_ns)
{
    const struct itimerspec schedule = {timespec_of(period_ns), timespec_of(first_ns)};
    return (int)SYS(timer_settime, source->handle, 0, &schedule);
}

static void timer_close(struct source *source)
{
    if (source->open)
        SYS(timer_delete, source->handle);
    source->open = false;
}

static uint64_t timer_periods_in(const struct source *source, const siginfo_t *info)
{
    (void)source;
    if (info->si_code != SI_TIMER || info->si_value.sival_int != CPU_TIMER_COOKIE)
        return 0;
    return 1 + (uint64_t)(unsigned)info->si_overrun;
}

const struct source_ops pmcsdk_cpu_timer_source = {
    .name = "timer",
    .open = timer_open,
    .start = timer_start,
    .close = timer_close,
    .periods_in = timer_periods_in,
};
