/* System calls made directly. They are signal-safe, leave errno alone, are no cancellation points,
 * and pass by whatever the host or a sanitizer has put in front of libc. They return -errno. */
#pragma once

#include "src/arch/arch.h"
#include "src/base/which_libc.h"

#include <assert.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/types.h>
#include <time.h>

#define SYS(name, ...) SYS_(SYS_##name, __VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define SYS_(number, a, b, c, d, e, f, ...)                                                        \
    arch_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

/* With 32 bits, the system calls that we make take the old timespec of two longs. */
static_assert(sizeof(struct timespec) == 2 * sizeof(long), "build the library without _TIME_BITS");

static inline pid_t sys_getpid(void)
{
    return (pid_t)SYS(getpid, 0);
}

static inline pid_t sys_gettid(void)
{
    return (pid_t)SYS(gettid, 0);
}

/* Renumbers a new descriptor if it has taken the place of a standard one that the host has closed,
 * and so would get the host's output. Passes -errno through. */
static inline long sys_move_above_stdio(long fd)
{
    if (fd < 0 || fd > 2)
        return fd;
    const long moved = SYS(fcntl, fd, F_DUPFD_CLOEXEC, 3);
    SYS(close, fd);
    return moved;
}

/* Whether mmap has returned -errno. An address may look negative too. */
static inline bool is_map_failure(long result)
{
    return result < 0 && result > -(long)MIN_PAGE_BYTES;
}

/* Zeroed memory, or NULL. */
static inline void *sys_map(size_t bytes)
{
    const long address =
        SYS(mmap, 0, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return is_map_failure(address) ? NULL : (void *)address;
}

static inline void sys_unmap(void *memory, size_t bytes)
{
#ifdef __SANITIZE_THREAD__
    munmap(memory, bytes); /* or it sees a race with the next owner of these addresses */
#else
    SYS(munmap, memory, bytes);
#endif
}

static inline struct timespec timespec_of(uint64_t ns)
{
    const struct timespec time = {(time_t)(ns / NS_PER_S), (long)(ns % NS_PER_S)};
    return time;
}

static inline uint64_t ns_of(struct timespec time)
{
    return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

/* The CPU clock of a thread of this process, as pthread_getcpuclockid() would encode it. */
static inline clockid_t thread_cpu_clock(pid_t tid)
{
    const unsigned per_thread = 4, scheduler_clock = 2;
    return (clockid_t)(~(unsigned)tid << 3 | per_thread | scheduler_clock);
}

/* Its other clock, which most kernels keep by charging each tick to whatever it finds running. */
static inline clockid_t thread_tick_clock(pid_t tid)
{
    const unsigned per_thread = 4;
    return (clockid_t)(~(unsigned)tid << 3 | per_thread);
}

static inline clockid_t process_tick_clock(void)
{
    return (clockid_t)(~0U << 3);
}

static inline uint64_t ns_of_timeval(struct timeval time)
{
    return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_usec * NS_PER_US;
}

/* 0 if the clock cannot be read, as when its thread has ended. */
static inline uint64_t sys_clock_ns(clockid_t clock)
{
    struct timespec time = {0, 0};

    SYS(clock_gettime, clock, &time);
    return ns_of(time);
}

/* The monotonic clock. It asks the kernel, since the host may have replaced clock_gettime(). */
static inline uint64_t sys_now_ns(void)
{
    return sys_clock_ns(CLOCK_MONOTONIC);
}

static inline void sys_sleep_ns(uint64_t ns)
{
    const struct timespec time = timespec_of(ns);
    SYS(clock_nanosleep, CLOCK_MONOTONIC, 0, &time);
}

/* Sleeps while *word == value, for at most `timeout_ns`; may return early. */
static inline void sys_wait(const uint32_t *word, uint32_t value, uint64_t timeout_ns)
{
    const struct timespec timeout = timespec_of(timeout_ns);
    SYS(futex, word, FUTEX_WAIT_PRIVATE, value, &timeout);
}

static inline void sys_wake(const uint32_t *word, int waiters)
{
    SYS(futex, word, FUTEX_WAKE_PRIVATE, waiters);
}

/* The kernel's form of a set of signals, which is also how every sigset_t begins. */
typedef shared_u64 signal_set;

#define ALL_SIGNALS (~(signal_set)0)

/* From a number whose bit 0 is signal 1. The kernel's set is of longs, with the lowest first. */
static inline signal_set signals_of_bits(uint64_t bits)
{
    return IS_BIG_ENDIAN && sizeof(long) == 4 ? bits << 32 | bits >> 32 : bits;
}

/* Signal 0 stands for none. */
static inline signal_set signal_bit(int signo)
{
    return signo > 0 && signo <= 64 ? signals_of_bits(UINT64_C(1) << (signo - 1)) : 0;
}

static inline signal_set signals_in(const sigset_t *set)
{
    signal_set signals;

    __builtin_memcpy(&signals, set, sizeof signals);
    return signals;
}

static inline void set_signals_in(sigset_t *set, signal_set signals)
{
    __builtin_memcpy(set, &signals, sizeof signals);
}

/* Returns the mask as it was. */
static inline signal_set sys_mask(int how, signal_set signals)
{
    signal_set before = 0;

    SYS(rt_sigprocmask, how, &signals, &before, sizeof signals);
    return before;
}
