#include "src/kern_iface/source.h"

#include <fcntl.h>
#include <linux/perf_event.h>

/* Enables the signal. The owner is set first, so that it can never go to another thread. */
static long direct_signal(long fd, pid_t tid, int signo)
{
    const struct f_owner_ex owner = {F_OWNER_TID, tid};
    long result = SYS(fcntl, fd, F_SETOWN_EX, &owner);

    if (result >= 0)
        result = SYS(fcntl, fd, F_SETSIG, signo);
    return result >= 0 ? SYS(fcntl, fd, F_SETFL, O_ASYNC) : result;
}

/* A daemon that has closed its standard descriptors expects to get those numbers back. */
static long move_above_stdio(long fd)
{
    if (fd < 0 || fd > 2)
        return fd;
    const long moved = SYS(fcntl, fd, F_DUPFD_CLOEXEC, 3);
    SYS(close, fd);
    return moved;
}

static int clock_open(struct source *source, pid_t tid, int signo, uint64_t period_ns)
{
    const struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attributes,
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = period_ns,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .remove_on_exec = 1,
    };
    const long fd =
        move_above_stdio(SYS(perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC));

    if (fd < 0)
        return (int)fd;
    long result = SYS(ioctl, fd, PERF_EVENT_IOC_ID, &source->id);
    if (result >= 0)
        result = direct_signal(fd, tid, signo);
    if (result < 0) {
        SYS(close, fd);
        return (int)result;
    }
    source->former_handle = source->handle != 0 ? source->handle : (int)fd;
    source->handle = (int)fd;
    source->open = true;
    return 0;
}

/* Not PERF_EVENT_IOC_REFRESH: every overflow signals without it, and with clock events it freezes
 * Linux 6.16 and 6.17. */
static int clock_start(const struct source *source, uint64_t first_ns, uint64_t period_ns)
{
    (void)period_ns;
    pmcsdk_perf_clock_set_period(source, first_ns);
    return (int)SYS(ioctl, source->handle, PERF_EVENT_IOC_ENABLE, 0);
}

/* The host may have closed our descriptor and reused its number. F_GETSIG disturbs no file, and
 * rules out nearly every other one before a driver is asked anything. */
static bool is_still_ours(const struct source *source)
{
    uint64_t id = 0;

    return source->open && SYS(fcntl, source->handle, F_GETSIG) > 0 &&
           SYS(ioctl, source->handle, PERF_EVENT_IOC_ID, &id) == 0 && id == source->id;
}

static void clock_close(struct source *source)
{
    if (is_still_ours(source)) {
        /* A child that skipped the fork handlers may hold a copy, which would keep it running. */
        SYS(ioctl, source->handle, PERF_EVENT_IOC_DISABLE, 0);
        SYS(close, source->handle);
    }
    source->open = false;
}

static uint64_t clock_periods_in(const struct source *source, const siginfo_t *info)
{
    return info->si_code == POLL_IN && source->id != 0 &&
           (info->si_fd == source->handle || info->si_fd == source->former_handle);
}

const struct source_ops pmcsdk_perf_clock_source = {
    .name = "perf",
    .capabilities = CAP_USER,
    .open = clock_open,
    .start = clock_start,
    .close = clock_close,
    .periods_in = clock_periods_in,
};

void pmcsdk_perf_clock_set_period(const struct source *source, uint64_t period_ns)
{
    SYS(ioctl, source->handle, PERF_EVENT_IOC_PERIOD, &period_ns);
}

void pmcsdk_perf_clock_abandon(struct source *source)
{
    if (is_still_ours(source))
        SYS(close, source->handle);
    source->open = false;
}
