/* Leaves, tail calls, frames that are large, grow or are realigned, variable arguments, saved
 * floating-point registers, a switch, PLT stubs, a callback from libc, the vDSO, system calls, and
 * both kinds of signal frame. */
#include "tests/hosts/assembly.h"
#include "tests/programs/interrupted.h"

#include <alloca.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

volatile struct known_call known_calls[16];
volatile unsigned known_call_count;

static volatile long sink;

#ifdef __clang__
#define APART __attribute__((noinline)) static
#else
#define APART __attribute__((noipa, optimize("no-reorder-blocks-and-partition"))) static
#endif

#define ENTER(self)                                                                                \
    const unsigned at = known_call_count;                                                          \
    known_calls[at].function = (uintptr_t)(self);                                                  \
    known_calls[at].return_address = (uintptr_t)__builtin_return_address(0);                       \
    known_call_count = at + 1
#define LEAVE() (known_call_count = at)

APART long leaf(long value)
{
    return value * 3 + 1;
}

APART long leaf_with_a_frame(long value)
{
    volatile long room[40];

    room[value % 40] = value;
    return room[value % 40];
}

APART int by_value(const void *a, const void *b)
{
    ENTER(by_value);
    const long difference = leaf(*(const int *)a) - leaf(*(const int *)b);
    LEAVE();
    return (int)difference;
}

APART long sum_of(int count, ...)
{
    ENTER(sum_of);
    va_list rest;
    long sum = 0;

    va_start(rest, count);
    for (int i = 0; i < count; i++)
        sum += leaf_with_a_frame(va_arg(rest, long));
    va_end(rest);
    LEAVE();
    return sum;
}

APART long ends_in_a_call(long value)
{
    if (value % 3 == 0)
        return 0; /* before any prologue */
    ENTER(ends_in_a_call);
    value += sum_of(5, value, 1L, 2L, 3L, 4L);
    LEAVE();
    return leaf(value);
}

APART double chooses(long value, double a, double b)
{
    ENTER(chooses);
    for (long i = value; i < value + 8; i++) {
        switch (i % 7) {
        case 0:
            a += (double)ends_in_a_call(i);
            break;
        case 1:
            b *= (double)leaf(i);
            break;
        case 2:
            a -= b * (double)leaf_with_a_frame(i);
            break;
        case 3:
            b += (double)ends_in_a_call(i + 1);
            break;
        case 5:
            sink = (long)((uint64_t)value * UINT32_MAX / (uint64_t)(i + 1));
            break;
        default:
            b = a / 2;
        }
    }
    LEAVE();
    return a + b;
}

APART void uses_libc(long count)
{
    ENTER(uses_libc);
    int *numbers = alloca((size_t)count * sizeof *numbers);
    struct timespec now;
    char text[64];

    for (long i = 0; i < count; i++)
        numbers[i] = (int)(i * 7 % 11);
    qsort(numbers, (size_t)count, sizeof *numbers, by_value);
    sink = snprintf(text, sizeof text, "%d %s %g", numbers[1], "and", (double)count / 3) +
           strtol(text, NULL, 10);
    char *volatile copy = strdup(text);
    free(copy);
    for (int i = 0; i < 8; i++)
        clock_gettime(CLOCK_MONOTONIC, &now);
    LEAVE();
}

APART void has_a_large_frame(long value)
{
    ENTER(has_a_large_frame);
    volatile char room[20000];

    room[value % 20000] = 1;
    for (long i = 0; i < 8; i++)
        sink = (long)chooses(value + i + room[value % 20000], 1.5, 2.5);
    LEAVE();
}

APART void realigned_and_growing(long count)
{
    ENTER(realigned_and_growing);
    _Alignas(64) volatile char aligned[64];
    volatile char *extra = alloca((size_t)count);

    aligned[0] = extra[0] = 1;
    uses_libc(count + aligned[0]);
    LEAVE();
}

APART void between_odd_frames(long count)
{
    ENTER(between_odd_frames);
    saves_its_stack_pointer(count, has_a_large_frame);
    LEAVE();
}

APART void on_plain_signal(int signo)
{
    ENTER(on_plain_signal);
    has_a_large_frame(signo);
    LEAVE();
}

APART void on_detailed_signal(int signo, siginfo_t *info, void *context)
{
    ENTER(on_detailed_signal);
    (void)info, (void)context;
    has_a_large_frame(signo);
    LEAVE();
}

void set_up_workload(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_plain_signal}, NULL);
    sigaction(SIGUSR2,
              &(struct sigaction){.sa_sigaction = on_detailed_signal, .sa_flags = SA_SIGINFO},
              NULL);
}

void run_workload(long round)
{
    ENTER(run_workload);
    has_a_large_frame(round);
    realigned_and_growing(4 + round % 8);
#ifndef WITHOUT_TABLES /* only they say where a callee has saved that register */
    if (round % 4 == 0)
        keeps_its_frame_in_a_register(round, between_odd_frames);
#endif
    if (round % 16 == 0)
        kill(getpid(), round % 32 == 0 ? SIGUSR1 : SIGUSR2);
    LEAVE();
}

#define ANY(function) (void (*)(void))(function)

void (*const workload_functions[])(void) = {ANY(leaf),
                                            ANY(leaf_with_a_frame),
                                            ANY(by_value),
                                            ANY(sum_of),
                                            ANY(ends_in_a_call),
                                            ANY(chooses),
                                            ANY(uses_libc),
                                            ANY(has_a_large_frame),
                                            ANY(realigned_and_growing),
                                            ANY(between_odd_frames),
                                            ANY(on_plain_signal),
                                            ANY(on_detailed_signal),
                                            ANY(set_up_workload),
                                            ANY(run_workload),
                                            NULL};
