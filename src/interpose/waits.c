/* Wrappers of the functions in which a thread waits; waiting.h says what they do.
 *
 * They are weak, so that a host which wraps them too, as libraries of coroutines do, still links.
 */
#include "src/capture/overflow.h"
#include "src/model/values.h"
#include "src/runtime/loading.h"
#include "src/signals/signals.h"
#include "src/signals/waiting.h"

#include <errno.h>
#include <limits.h>
#include <pmcsdk/pmcsdk.h>
#include <sys/socket.h>

/* ---- The table ---- */

/* A pipe takes so much at once or not at all, and a socket as good as always. */
#define IF_LARGE(bytes) ((size_t)(bytes) > PIPE_BUF ? ENDS_PART_WAY : ENDS_ON_TIMED_SOCKETS)
#define IF_WAITALL(flags) (((flags)&MSG_WAITALL) != 0 ? ENDS_PART_WAY : ENDS_ON_TIMED_SOCKETS)

/* glibc lets the kernel count the time down, and musl does not. */
#define TIME_OF_SELECT (LIBC_IS_MUSL ? TIME_TIMEVAL : TIME_FIXED)

/* clang-format off */
/*    name                      its arguments  when a signal ends it  its time, and where  its mask */
#define WAITS(X)                                                                                   \
    X(sleep,                      1, ENDS_ALWAYS,           TIME_SECONDS,         1, 0)            \
    X(usleep,                     1, ENDS_ALWAYS,           TIME_MICROSECONDS,    1, 0)            \
    X(nanosleep,                  2, ENDS_ALWAYS,           TIME_WITH_REST,       1, 0)            \
    X(thrd_sleep,                 2, ENDS_ALWAYS,           TIME_WITH_REST,       1, 0)            \
    X(clock_nanosleep,            4, ENDS_ALWAYS,           TIME_WITH_REST_CLOCK, 3, 0)            \
    X(pause,                      1, ENDS_ALWAYS,           TIME_FIXED,           0, 0)            \
    X(sigsuspend,                 1, ENDS_ALWAYS,           TIME_FIXED,           0, 1)            \
    X(poll,                       3, ENDS_ALWAYS,           TIME_MILLISECONDS,    3, 0)            \
    X(ppoll,                      4, ENDS_ALWAYS,           TIME_TIMESPEC,        3, 4)            \
    X(select,                     5, ENDS_ALWAYS,           TIME_OF_SELECT,       5, 0)            \
    X(pselect,                    6, ENDS_ALWAYS,           TIME_TIMESPEC,        5, 6)            \
    X(epoll_wait,                 4, ENDS_ALWAYS,           TIME_MILLISECONDS,    4, 0)            \
    X(epoll_pwait,                5, ENDS_ALWAYS,           TIME_MILLISECONDS,    4, 5)            \
    X(sem_timedwait,              2, ENDS_ALWAYS,           TIME_FIXED,           0, 0)            \
    X(semop,                      3, ENDS_ALWAYS,           TIME_FIXED,           0, 0)            \
    X(semtimedop,                 4, ENDS_ALWAYS,           TIME_TIMESPEC,        4, 0)            \
    X(msgrcv,                     5, ENDS_ALWAYS,           TIME_FIXED,           0, 0)            \
    X(msgsnd,                     4, ENDS_ALWAYS,           TIME_FIXED,           0, 0)            \
    X(aio_suspend,                3, ENDS_ALWAYS,           TIME_TIMESPEC,        3, 0)            \
    X(accept,                     3, ENDS_ON_TIMED_SOCKETS, TIME_TO_RECEIVE,      1, 0)            \
    X(accept4,                    4, ENDS_ON_TIMED_SOCKETS, TIME_TO_RECEIVE,      1, 0)            \
    X(connect,                    3, ENDS_ON_TIMED_SOCKETS, TIME_TO_CONNECT,      1, 0)            \
    X(read,                       3, ENDS_ON_TIMED_SOCKETS, TIME_TO_RECEIVE,      1, 0)            \
    X(readv,                      3, ENDS_ON_TIMED_SOCKETS, TIME_TO_RECEIVE,      1, 0)            \
    X(recv,                       4, IF_WAITALL(d),         TIME_TO_RECEIVE,      1, 0)            \
    X(recvfrom,                   6, IF_WAITALL(d),         TIME_TO_RECEIVE,      1, 0)            \
    X(recvmsg,                    3, IF_WAITALL(c),         TIME_TO_RECEIVE,      1, 0)            \
    X(recvmmsg,                   5, ENDS_ON_TIMED_SOCKETS, TIME_TO_RECEIVE,      1, 0)            \
    X(write,                      3, IF_LARGE(c),           TIME_TO_SEND,         1, 0)            \
    X(send,                       4, IF_LARGE(c),           TIME_TO_SEND,         1, 0)            \
    X(sendto,                     6, IF_LARGE(c),           TIME_TO_SEND,         1, 0)            \
    X(writev,                     3, ENDS_PART_WAY,         TIME_TO_SEND,         1, 0)            \
    X(sendmsg,                    3, ENDS_PART_WAY,         TIME_TO_SEND,         1, 0)            \
    X(sendmmsg,                   4, ENDS_PART_WAY,         TIME_TO_SEND,         1, 0)            \
    X(sendfile,                   4, ENDS_PART_WAY,         TIME_TO_SEND,         1, 0)            \
    X(sem_wait,                   1, ENDS_NEVER,            TIME_FIXED,           0, 0)            \
    X(waitpid,                    3, ENDS_NEVER,            TIME_FIXED,           0, 0)            \
    X(fsync,                      1, ENDS_NEVER,            TIME_FIXED,           0, 0)            \
    X(fdatasync,                  1, ENDS_NEVER,            TIME_FIXED,           0, 0)            \
    X(pthread_join,               2, ENDS_NEVER,            TIME_FIXED,           0, 0)            \
    X(pthread_barrier_wait,       1, ENDS_NEVER,            TIME_FIXED,           0, 0)            \
    X(pthread_mutex_lock,         1, ENDS_NEVER,            TIME_FIXED,           0, 0)            \
    X(pthread_rwlock_rdlock,      1, ENDS_NEVER,            TIME_FIXED,           0, 0)            \
    X(pthread_rwlock_wrlock,      1, ENDS_NEVER,            TIME_FIXED,           0, 0)            \
    X(pthread_cond_wait,          2, ENDS_NEVER,            TIME_FIXED,           0, 0)            \
    X(pthread_cond_timedwait,     3, ENDS_NEVER,            TIME_FIXED,           0, 0)            \
    ONLY_GLIBC(WAITS_OF_GLIBC(X)) WAITS_OF_WIDE_TIME(X)

#define WAITS_OF_GLIBC(X)                                                                          \
    X(__poll_chk,                 4, ENDS_ALWAYS,           TIME_MILLISECONDS,    3, 0)            \
    X(__ppoll_chk,                5, ENDS_ALWAYS,           TIME_TIMESPEC,        3, 4)            \
    X(epoll_pwait2,               5, ENDS_ALWAYS,           TIME_TIMESPEC,        4, 5)            \
    X(sem_clockwait,              3, ENDS_ALWAYS,           TIME_FIXED,           0, 0)            \
    X(aio_suspend64,              3, ENDS_ALWAYS,           TIME_TIMESPEC,        3, 0)            \
    X(__read_chk,                 4, ENDS_ON_TIMED_SOCKETS, TIME_TO_RECEIVE,      1, 0)            \
    X(__recv_chk,                 5, IF_WAITALL(e),         TIME_TO_RECEIVE,      1, 0)            \
    X(sendfile64,                 4, ENDS_PART_WAY,         TIME_TO_SEND,         1, 0)            \
    X(pthread_cond_clockwait,     4, ENDS_NEVER,            TIME_FIXED,           0, 0)

/* What a 32-bit program calls if it is built with _TIME_BITS=64. */
#if __TIMESIZE == 32
#define WAITS_OF_WIDE_TIME(X)                                                                      \
    X(__nanosleep64,              2, ENDS_ALWAYS,           TIME_WITH_REST,       1, 0)            \
    X(__thrd_sleep64,             2, ENDS_ALWAYS,           TIME_WITH_REST,       1, 0)            \
    X(__clock_nanosleep_time64,   4, ENDS_ALWAYS,           TIME_WITH_REST_CLOCK, 3, 0)            \
    X(__ppoll64,                  4, ENDS_ALWAYS,           TIME_TIMESPEC64,      3, 4)            \
    X(__select64,                 5, ENDS_ALWAYS,           TIME_FIXED,           0, 0)            \
    X(__pselect64,                6, ENDS_ALWAYS,           TIME_TIMESPEC64,      5, 6)            \
    X(__epoll_pwait2_time64,      5, ENDS_ALWAYS,           TIME_TIMESPEC64,      4, 5)            \
    X(__sem_timedwait64,          2, ENDS_ALWAYS,           TIME_FIXED,           0, 0)            \
    X(__sem_clockwait64,          3, ENDS_ALWAYS,           TIME_FIXED,           0, 0)            \
    X(__semtimedop64,             4, ENDS_ALWAYS,           TIME_TIMESPEC64,      4, 0)            \
    X(__recvmsg64,                3, IF_WAITALL(c),         TIME_TO_RECEIVE,      1, 0)            \
    X(__sendmsg64,                3, ENDS_PART_WAY,         TIME_TO_SEND,         1, 0)            \
    X(__pthread_cond_timedwait64, 3, ENDS_NEVER,            TIME_FIXED,           0, 0)            \
    X(__pthread_cond_clockwait64, 4, ENDS_NEVER,            TIME_FIXED,           0, 0)
#else
#define WAITS_OF_WIDE_TIME(X)
#endif
/* clang-format on */

/* ---- Its wrappers ---- */

#define PARAMETERS_1 long a
#define PARAMETERS_2 PARAMETERS_1, long b
#define PARAMETERS_3 PARAMETERS_2, long c
#define PARAMETERS_4 PARAMETERS_3, long d
#define PARAMETERS_5 PARAMETERS_4, long e
#define PARAMETERS_6 PARAMETERS_5, long f
#define ARGUMENTS_1 a
#define ARGUMENTS_2 a, b
#define ARGUMENTS_3 a, b, c
#define ARGUMENTS_4 a, b, c, d
#define ARGUMENTS_5 a, b, c, d, e
#define ARGUMENTS_6 a, b, c, d, e, f

#define WRAPPER(symbol) PMCSDK_API WAIT_CODE __attribute__((weak)) long pmcsdk_wrap_##symbol

/* Most calls need nothing of ours, and cost two loads and a jump. */
static inline __attribute__((always_inline)) bool is_plain(const struct wrapped_wait *wait,
                                                           enum wait_kind kind)
{
    const unsigned reasons = NEED_PLACES | (kind != ENDS_NEVER ? NEED_SOCKETS : 0U) |
                             (kind == ENDS_PART_WAY ? NEED_BLOCKING : 0U);

    return kind != ENDS_ALWAYS && LOAD(wait->next, RELAXED) != NULL &&
           (LOAD(pmcsdk_waits.needs, RELAXED) & reasons) == 0;
}

/* Locks are taken far too often to note each. One that is free now will hardly be waited for. */
READS_HOST_MEMORY static inline bool is_free_mutex(const struct wrapped_wait *wait, long mutex)
{
    return wait->awaited == AWAITS_MUTEX && LOAD(wait->next, RELAXED) != NULL &&
           LOAD(*mutex_word((const pthread_mutex_t *)mutex), RELAXED) == 0;
}

#define WAIT_HERE(wait, kind, ...)                                                                 \
    pmcsdk_wait(wait, kind, (long[WAIT_ARGUMENTS]){__VA_ARGS__},                                   \
                arch_call_address((uintptr_t)__builtin_return_address(0)),                         \
                (uintptr_t)__builtin_dwarf_cfa())

#define DEFINE(symbol, count, kind, time, time_argument, mask_argument)                            \
    static struct wrapped_wait wait_of_##symbol = {#symbol,       NULL,          time,             \
                                                   time_argument, mask_argument, 0};               \
    WRAPPER(symbol)(PARAMETERS_##count) __asm__(#symbol);                                          \
    WRAPPER(symbol)(PARAMETERS_##count)                                                            \
    {                                                                                              \
        if (LIKELY(is_plain(&wait_of_##symbol, kind)) || is_free_mutex(&wait_of_##symbol, a))      \
            return ((long (*)(PARAMETERS_##count))(any_function *)wait_of_##symbol.next)(          \
                ARGUMENTS_##count);                                                                \
        return WAIT_HERE(&wait_of_##symbol, kind, ARGUMENTS_##count);                              \
    }

WAITS(DEFINE)

/* ---- Waits for signals ---- */

/* A wait for every signal could take a sample's, which the host must not see. */
#define DEFINE_SIGNAL_WAIT(symbol, time)                                                           \
    static struct wrapped_wait wait_of_##symbol = {#symbol, NULL, time, 3, 0, 0};                  \
    WRAPPER(symbol)(const sigset_t *set, siginfo_t *info, long timeout) __asm__(#symbol);          \
    WRAPPER(symbol)(const sigset_t *set, siginfo_t *info, long timeout)                            \
    {                                                                                              \
        siginfo_t taken;                                                                           \
        int signo;                                                                                 \
                                                                                                   \
        if (set != NULL && !pmcsdk_wrappers_stand_by())                                            \
            pmcsdk_signals_note_wait(signals_in(set));                                             \
        do                                                                                         \
            signo =                                                                                \
                (int)WAIT_HERE(&wait_of_##symbol, ENDS_ALWAYS, (long)set, (long)&taken, timeout);  \
        while (signo > 0 && pmcsdk_is_overflow(&taken));                                           \
        if (signo > 0 && info != NULL)                                                             \
            *info = taken;                                                                         \
        return signo;                                                                              \
    }

DEFINE_SIGNAL_WAIT(sigtimedwait, LIBC_IS_MUSL ? TIME_REREAD : TIME_TIMESPEC)
#if __TIMESIZE == 32
DEFINE_SIGNAL_WAIT(__sigtimedwait64, TIME_TIMESPEC64)
#endif

PMCSDK_API int sigwaitinfo(const sigset_t *set, siginfo_t *info)
{
    return (int)pmcsdk_wrap_sigtimedwait(set, info, 0);
}

PMCSDK_API int sigwait(const sigset_t *set, int *signo)
{
    const int host_errno = errno;
    int result;

    while ((result = sigwaitinfo(set, NULL)) < 0 && errno == EINTR)
        continue;
    const int code = result < 0 ? errno : 0;
    if (result > 0)
        *signo = result;
    errno = host_errno;
    return code;
}

/* ---- Sockets with timeouts ---- */

static void note_option(int level, int option)
{
    const int wide_receive = 66, wide_send = 67; /* SO_RCVTIMEO_NEW and SO_SNDTIMEO_NEW */

    if (level == SOL_SOCKET && (option == SO_RCVTIMEO || option == SO_SNDTIMEO ||
                                option == wide_receive || option == wide_send))
        FETCH_OR(pmcsdk_waits.needs, NEED_SOCKETS, RELAXED);
}

#define DEFINE_OPTION_SETTER(symbol)                                                               \
    static struct wrapped_wait wait_of_##symbol = {#symbol, NULL, TIME_FIXED, 0, 0, 0};            \
    WRAPPER(symbol)(PARAMETERS_5) __asm__(#symbol);                                                \
    WRAPPER(symbol)(PARAMETERS_5)                                                                  \
    {                                                                                              \
        note_option((int)b, (int)c);                                                               \
        return WAIT_HERE(&wait_of_##symbol, ENDS_NEVER, ARGUMENTS_5);                              \
    }

DEFINE_OPTION_SETTER(setsockopt)
#if __TIMESIZE == 32
DEFINE_OPTION_SETTER(__setsockopt64)
#endif

/* A signal handler or a forked child may make the first call, and must not enter the loader. */
__attribute__((constructor(101))) static void find_libcs(void)
{
#define AS_POINTER(symbol, ...) &wait_of_##symbol,
    static struct wrapped_wait *const all[] = {
        WAITS(AS_POINTER) AS_POINTER(sigtimedwait, 0) AS_POINTER(setsockopt, 0)
#if __TIMESIZE == 32
            AS_POINTER(__sigtimedwait64, 0) AS_POINTER(__setsockopt64, 0)
#endif
    };
    const int host_errno = errno;

    wait_of_pthread_mutex_lock.awaited = AWAITS_MUTEX;
    wait_of_pthread_rwlock_rdlock.awaited = wait_of_pthread_rwlock_wrlock.awaited = AWAITS_RWLOCK;
    wait_of_pthread_join.awaited = AWAITS_JOIN;
    for (size_t i = 0; i < COUNT_OF(all); i++)
        STORE(all[i]->next, (wait_function *)pmcsdk_libc_find_next(all[i]->name), RELAXED);
    errno = host_errno;
}
