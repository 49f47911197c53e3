/* Runs a workload one instruction at a time, and at each holds our stack against libunwind's own.
 * The workload has lazy binding, PLT stubs, the vDSO, signal frames, and frames that grow or are
 * realigned. */
#define UNW_LOCAL_ONLY
#include "src/capture/live_stack.h"
#include "src/unwind/learn.h"
#include "tests/hosts/assembly.h"

#include <alloca.h>
#include <libunwind.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static struct rule_cache rules;
static struct stack_bounds bounds;
static struct live_view live;
static struct registers registers;
static struct stack fast, slow, theirs;
static enum unwind_stop slow_stop;
static long steps, complex_steps, signal_frames;

static void unwind_slowly(void *unused)
{
    (void)unused;
    slow.depth = 0;
    slow_stop = pmcsdk_unwind_slowly(&rules, &live.view, &registers, UINT64_MAX, &slow);
}

/* In our form: a return address is moved into its call, unless no call made it. */
static void ask_libunwind(void *context)
{
    unw_cursor_t cursor;
    unw_word_t pc = 0;

    unw_init_local2(&cursor, context, UNW_INIT_SIGNAL_FRAME);
    theirs.depth = 0;
    for (bool exact = true, more = true; more;) {
        unw_get_reg(&cursor, UNW_REG_IP, &pc);
        more = unw_step(&cursor) > 0;
        const bool was_trampoline = more && unw_is_signal_frame(&cursor) > 0;
        theirs.frames[theirs.depth++] = exact || was_trampoline ? pc : pc - 1;
        exact = was_trampoline;
        signal_frames += was_trampoline;
    }
}

static void require_agreement(const struct stack *ours, enum unwind_stop stop, const char *how)
{
    if (stop == UNWIND_ROOT && ours->depth == theirs.depth &&
        memcmp(ours->frames, theirs.frames, theirs.depth * sizeof *theirs.frames) == 0)
        return;
    printf("step %ld: the %s walk stopped for reason %d\n", steps, how, stop);
    for (uint32_t i = 0; i < max_u64(ours->depth, theirs.depth); i++)
        printf("  %#zx  %#zx\n", i < ours->depth ? ours->frames[i] : 0,
               i < theirs.depth ? theirs.frames[i] : 0);
    exit(1);
}

static void on_step(int signo, siginfo_t *info, void *context)
{
    (void)signo, (void)info;
    registers.known = UINT64_MAX;
    for (int i = 0; i < ARCH_REGISTERS; i++)
        registers.value[i] = arch_context_register(context, i);
    struct unwind_cursor cursor = cursor_from_context(context);

    ask_libunwind(context);
    pmcsdk_live_view_open(&live, &bounds, cursor.sp);
    pmcsdk_address_map_pinned(unwind_slowly, NULL);
    require_agreement(&slow, slow_stop, "slow");

    fast.depth = 0;
    const enum unwind_stop stop = pmcsdk_unwind(&rules, &live.view, &cursor, &fast);
    if (stop == UNWIND_COMPLEX)
        complex_steps++;
    else
        require_agreement(&fast, stop, "fast");
    steps++;
}

/* ---- The workload ---- */

static volatile long sink;

APART static int by_value(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

APART static void sort_and_print(long count)
{
    int *numbers = alloca((size_t)count * sizeof *numbers);
    char text[64];

    for (long i = 0; i < count; i++)
        numbers[i] = (int)(i * 7 % 11);
    qsort(numbers, (size_t)count, sizeof *numbers, by_value);
    sink = snprintf(text, sizeof text, "%d %g", numbers[1], (double)count / 3) +
           strtol(text, NULL, 10);
}

APART static void realigned_and_growing(long count)
{
    _Alignas(64) volatile char aligned[64];
    volatile char *extra = alloca((size_t)count);

    aligned[0] = extra[0] = 1;
    sort_and_print(count + aligned[0]);
}

APART static void through_the_other_odd_frame(long count)
{
    saves_its_stack_pointer(count, realigned_and_growing);
}

static void on_signal(int signo)
{
    struct timespec now;

    step_by_step(1); /* a handler starts with it off */
    clock_gettime(CLOCK_MONOTONIC, &now);
    sink = now.tv_nsec + signo;
}

int main(void)
{
    const struct sigaction action = {.sa_sigaction = on_step, .sa_flags = SA_SIGINFO};
    struct error error;

    bounds = pmcsdk_stack_bounds(true, 0);
    if (pmcsdk_learning_start(&rules, &error) != 0 || sigaction(SIGTRAP, &action, NULL) != 0 ||
        signal(SIGUSR1, on_signal) == SIG_ERR)
        return 2;
    if (!step_by_step(1))
        return 77;
    sort_and_print(30);
    keeps_its_frame_in_a_register(10, through_the_other_odd_frame);
    kill(getpid(), SIGUSR1);
    step_by_step(0);

    printf("%ld steps agree; %ld had a complex frame, %ld a signal frame\n", steps, complex_steps,
           signal_frames);
    return complex_steps == 0 || complex_steps > steps * 3 / 4 || signal_frames == 0;
}
