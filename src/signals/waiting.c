#include "src/signals/waiting.h"

#include "src/capture/overflow.h"
#include "src/capture/thread.h"
#include "src/kern_iface/peek.h"
#include "src/signals/actions.h"
#include "src/signals/crashes.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

extern const char __start_pmcsdk_wait_code[] __attribute__((visibility("hidden")));
extern const char __stop_pmcsdk_wait_code[] __attribute__((visibility("hidden")));

/* System calls that a signal of ours, and no other, has ended. */
static THREAD_LOCAL unsigned cut_by_us;

/* It stays set if a handler of the host's jumps out of the wait. The next wait then unblocks. */
static THREAD_LOCAL bool is_blocking;

struct timespec64 {
    int64_t seconds, ns;
};

struct wait_state {
    signal_set blocked; /* by us */
    sigset_t mask;
    union {
        struct timeval coarse;
        struct timespec plain;
        struct timespec64 wide;
    } left;
    uint64_t since_ns;
};

__attribute__((constructor(101))) static void note_code(void)
{
    pmcsdk_waits.code_start = (uintptr_t)__start_pmcsdk_wait_code;
    pmcsdk_waits.code_end = (uintptr_t)__stop_pmcsdk_wait_code;
}

/* ---- Whose signal ended a wait ---- */

/* Such a handler may have ended the wait, and held our signal back until it returned. */
static bool is_masked_by_a_handler(int signo)
{
    const signal_set faults = CRASH_SIGNALS | signal_bit(SIGSYS);
    struct sigaction action;

    for (int other = 1; other < NSIG; other++)
        if ((faults & signal_bit(other)) == 0 && (other < FIRST_LIBC_SIGNAL || other >= SIGRTMIN) &&
            __sigaction(other, NULL, &action) == 0 && is_handler(&action) &&
            action.sa_sigaction != pmcsdk_on_signal &&
            (signals_in(&action.sa_mask) & signal_bit(signo)) != 0)
            return true;
    return false;
}

static uint64_t now_ns(void)
{
    struct timespec now = {0, 0};

    clock_gettime(CLOCK_MONOTONIC, &now); /* libc's needs no system call */
    return ns_of(now);
}

static struct timespec64 time_left(struct timespec64 time, uint64_t passed_ns)
{
    time.ns -= (int64_t)(passed_ns % NS_PER_S);
    time.seconds -= (int64_t)(passed_ns / NS_PER_S) + (time.ns < 0);
    time.ns += time.ns < 0 ? (int64_t)NS_PER_S : 0;
    return time.seconds >= 0 ? time : (struct timespec64){0, 0};
}

/* For TIME_REREAD, which only musl has. */
static THREAD_LOCAL struct {
    struct timespec left;
    uint64_t since_ns;
} reread;

static void count_down_reread(void)
{
    const uint64_t now = now_ns();
    const struct timespec64 left = time_left(
        (struct timespec64){reread.left.tv_sec, reread.left.tv_nsec}, now - reread.since_ns);

    reread.left = (struct timespec){(time_t)left.seconds, (long)left.ns};
    reread.since_ns = now;
}

void pmcsdk_waiting_note_signal(int signo, const ucontext_t *context, signal_set borrowed)
{
    const long result = (long)arch_context_register(context, ARCH_RESULT);
    const signal_set harmless = signals_in(&context->uc_sigmask) | borrowed;
    signal_set pending = 0;

    /* POWER gives the number without its sign. */
    if ((result != -EINTR && result != EINTR) ||
        !arch_came_from_kernel(context, pmcsdk_page_is_readable) || is_masked_by_a_handler(signo))
        return;
    /* A script may send the host's signal right behind ours, and that one must end the wait. */
    sys_sleep_ns(300 * NS_PER_US);
    if (LIBC_IS_MUSL)
        count_down_reread();
    if (SYS(rt_sigpending, &pending, sizeof pending) == 0 && (pending & ~harmless) == 0)
        STORE(cut_by_us, cut_by_us + 1, RELAXED);
}

/* ---- Holding samples back ---- */

WAIT_CODE static void pmcsdk_wait_begin(const struct wrapped_wait *wait, long *arguments,
                                        struct wait_state *state)
{
    const signal_set ours = signal_bit(LOAD(pmcsdk_capture.signo, RELAXED));

    if (wait->mask_argument != 0 && arguments[wait->mask_argument - 1] != 0) {
        long *mask = &arguments[wait->mask_argument - 1];

        state->mask = *(const sigset_t *)*mask;
        set_signals_in(&state->mask, signals_in(&state->mask) | ours);
        *mask = (long)&state->mask;
    }
    /* Even a wait that takes a mask needs this: under gVisor, a signal can end it before that mask
     * has taken effect. */
    if ((sys_mask(SIG_BLOCK, ours) & ours) == 0 || is_blocking) {
        state->blocked = ours;
        is_blocking = true;
    }
}

WAIT_CODE static void pmcsdk_wait_end(const struct wait_state *state)
{
    is_blocking = false;
    sys_mask(SIG_UNBLOCK, state->blocked);
}

/* ---- Going on with the time that is left ---- */

static bool has_socket_time(const struct wrapped_wait *wait)
{
    return wait->time >= TIME_TO_RECEIVE;
}

static void note_time(const struct wrapped_wait *wait, long *time, struct wait_state *state)
{
    if (LIBC_IS_MUSL && wait->time == TIME_REREAD && *time != 0) {
        reread.left = *(const struct timespec *)*time;
        reread.since_ns = now_ns();
        *time = (long)&reread.left;
        return;
    }
    if (wait->time == TIME_WITH_REST || wait->time == TIME_WITH_REST_CLOCK)
        time[1] = time[1] != 0 ? time[1] : (long)&state->left;
    else if (has_socket_time(wait)             ? (LOAD(pmcsdk_waits.needs, RELAXED) & NEED_SOCKETS)
             : wait->time == TIME_MILLISECONDS ? (int)*time > 0
                                               : *time != 0)
        state->since_ns = now_ns();
}

/* sleep() cannot be told a part of a second, so that is slept here. False if a signal ends it. */
static bool sleep_to_whole_seconds(long *seconds, uint64_t passed_ns)
{
    const struct timespec64 left = time_left((struct timespec64){(unsigned)*seconds, 0}, passed_ns);

    *seconds = (long)left.seconds;
    return nanosleep(&(struct timespec){0, (long)left.ns}, NULL) == 0;
}

/* A socket's time would begin anew with each call, so the rest of it is waited out here. Returns
 * false, and sets errno, if that or a signal ends the wait. */
static bool await_socket(const struct wrapped_wait *wait, int fd, uint64_t passed_ns)
{
    const bool receives = wait->time == TIME_TO_RECEIVE;
    struct pollfd ready = {fd, receives ? POLLIN : POLLOUT, 0};
    struct timeval whole = {0, 0};

    if (getsockopt(fd, SOL_SOCKET, receives ? SO_RCVTIMEO : SO_SNDTIMEO, &whole,
                   &(socklen_t){sizeof whole}) != 0 ||
        (whole.tv_sec == 0 && whole.tv_usec == 0))
        return true;
    const struct timespec64 left =
        time_left((struct timespec64){whole.tv_sec, whole.tv_usec * (int64_t)NS_PER_US}, passed_ns);
    const int count =
        ppoll(&ready, 1, &(struct timespec){(time_t)left.seconds, (long)left.ns}, NULL);

    if (count == 0)
        errno = wait->time == TIME_TO_CONNECT ? EINPROGRESS : EAGAIN;
    return count > 0;
}

/* Returns false if the wait has ended after all. */
static bool shorten(const struct wrapped_wait *wait, long *time, struct wait_state *state)
{
    const uint64_t passed_ns = state->since_ns != 0 ? now_ns() - state->since_ns : 0;
    const struct timespec *plain = (const struct timespec *)*time;
    const struct timespec64 *wide = (const struct timespec64 *)*time;

    if (wait->time == TIME_WITH_REST ||
        (wait->time == TIME_WITH_REST_CLOCK && (time[-1] & TIMER_ABSTIME) == 0)) {
        *time = time[1];
    } else if (state->since_ns == 0) {
        return true;
    } else if (has_socket_time(wait)) {
        return await_socket(wait, (int)*time, passed_ns);
    } else if (wait->time == TIME_SECONDS) {
        return sleep_to_whole_seconds(time, passed_ns);
    } else if (wait->time == TIME_MICROSECONDS) {
        *time = (long)excess((unsigned)*time, passed_ns / NS_PER_US);
    } else if (wait->time == TIME_MILLISECONDS) {
        *time = (long)excess((unsigned)*time, passed_ns / NS_PER_MS);
    } else if (wait->time == TIME_TIMEVAL) {
        const struct timeval *coarse = (const struct timeval *)*time;
        const struct timespec64 left = time_left(
            (struct timespec64){coarse->tv_sec, coarse->tv_usec * (int64_t)NS_PER_US}, passed_ns);

        state->left.coarse =
            (struct timeval){(time_t)left.seconds, (long)left.ns / (long)NS_PER_US};
        *time = (long)&state->left;
    } else if (wait->time == TIME_TIMESPEC64) { /* whose nanoseconds are a long, and padding */
        state->left.wide = time_left((struct timespec64){wide->seconds, (long)wide->ns}, passed_ns);
        *time = (long)&state->left;
    } else {
        const struct timespec64 left =
            time_left((struct timespec64){plain->tv_sec, plain->tv_nsec}, passed_ns);

        state->left.plain = (struct timespec){(time_t)left.seconds, (long)left.ns};
        *time = (long)&state->left;
    }
    return true;
}

/* ---- The wait ---- */

/* sleep() returns the whole seconds that are left, which may be none. */
static bool was_interrupted(const struct wrapped_wait *wait, int result)
{
    return wait->time == TIME_SECONDS ||
           result == (wait->time == TIME_WITH_REST_CLOCK ? EINTR : -1);
}

static void note_place(struct thread_state *self, struct wait_place place)
{
    if (self == NULL)
        return;
    STORE(self->wait.pc, place.pc, RELAXED);
    STORE(self->wait.sp, place.sp, RELAXED);
    STORE(self->wait.object, place.object, RELAXED);
    STORE(self->wait.awaited, place.awaited, RELAXED);
    STORE(self->wait.function, place.function, RELEASE); /* pairs with an inspector */
}

WAIT_CODE long pmcsdk_wait(struct wrapped_wait *wait, enum wait_kind kind,
                           long arguments[WAIT_ARGUMENTS], uintptr_t pc, uintptr_t sp)
{
    const unsigned needs = LOAD(pmcsdk_waits.needs, RELAXED);
    const bool can_end = kind == ENDS_ALWAYS || kind == ENDS_PART_WAY ||
                         (kind == ENDS_ON_TIMED_SOCKETS && (needs & NEED_SOCKETS) != 0);
    struct thread_state *self = (needs & NEED_PLACES) != 0 ? this_thread() : NULL;
    const bool has_time = wait->time != TIME_FIXED;
    long *time = &arguments[has_time ? wait->time_argument - 1 : 0];
    const int host_errno = errno;
    struct wait_state state;
    long result;

    if (UNLIKELY(LOAD(wait->next, RELAXED) == NULL)) /* we have not been initialized yet */
        STORE(wait->next, (wait_function *)pmcsdk_libc_find_next(wait->name), RELAXED);
    state.blocked = 0;
    if (can_end && (needs & NEED_BLOCKING) != 0)
        pmcsdk_wait_begin(wait, arguments, &state);
    for (;;) {
        const unsigned cuts = LOAD(cut_by_us, RELAXED);

        state.since_ns = 0;
        if (has_time)
            note_time(wait, time, &state);
        errno = host_errno;
        note_place(self, (struct wait_place){(uintptr_t)wait->next, pc, sp, (uintptr_t)arguments[0],
                                             wait->awaited});
        result = wait->next(arguments[0], arguments[1], arguments[2], arguments[3], arguments[4],
                            arguments[5]);
        note_place(self, (struct wait_place){0});
        if (LOAD(cut_by_us, RELAXED) == cuts || !can_end || !was_interrupted(wait, (int)result))
            break;
        if (has_time && !shorten(wait, time, &state)) {
            result = wait->time == TIME_SECONDS ? *time : result;
            break;
        }
    }
    if (state.blocked != 0)
        pmcsdk_wait_end(&state);
    return result;
}
