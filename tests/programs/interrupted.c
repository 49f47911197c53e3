/* interrupted COUNT: interrupts a workload so many times at random, and each time holds our stack
 * against the workload's own record. Unlike single_step.c, it needs neither a CPU that can step nor
 * another unwinder that is right. */
#include "tests/programs/interrupted.h"

#include "src/capture/live_stack.h"
#include "src/unwind/learn.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

/* No function of the workload is longer, in any style. */
enum { LONGEST_FUNCTION_BYTES = 1024 };

static struct rule_cache rules;
static struct stack_bounds bounds;
static struct live_view live;
static struct registers registers;
static struct stack fast, slow;
static enum unwind_stop slow_stop;
static volatile long interruptions;
static long complex_stacks, wrong_in_libc, wrong_in_loader, places;

static void unwind_slowly(void *unused)
{
    (void)unused;
    slow.depth = 0;
    slow_stop = pmcsdk_unwind_slowly(&rules, &live.view, &registers, UINT64_MAX, &slow);
}

/* The workload's function that starts last before `pc`, which may also be code after its end. */
static uintptr_t function_before(uintptr_t pc)
{
    uintptr_t best = 0;

    for (size_t i = 0; workload_functions[i] != NULL; i++) {
        const uintptr_t start = (uintptr_t)workload_functions[i];
        best = start <= pc && start > best ? start : best;
    }
    return pc - best < LONGEST_FUNCTION_BYTES ? best : 0;
}

static bool is_call(uintptr_t frame, uintptr_t return_address)
{
    return frame == arch_call_address(return_address) || frame == return_address; /* a trampoline */
}

/* Each known call must be there in its turn, with one frame of its function just inside it. */
static bool has_known_calls(const struct stack *stack)
{
    uint32_t at = stack->depth;

    for (unsigned i = 0; i < known_call_count; i++) {
        const uintptr_t function = known_calls[i].function;

        while (at > 0 && !is_call(stack->frames[at - 1], known_calls[i].return_address))
            at--;
        if (at-- < 2 || function_before(stack->frames[at - 1]) != function ||
            (at >= 2 && function != (uintptr_t)run_workload &&
             function_before(stack->frames[at - 2]) == function))
            return false;
    }
    return true;
}

static void fail(const struct stack *stack, enum unwind_stop stop, const char *how)
{
    dprintf(STDOUT_FILENO, "interruption %ld: the %s walk stopped for reason %d, in %u calls\n",
            interruptions, how, stop, known_call_count);
    for (uint32_t i = 0; i < stack->depth; i++) {
        Dl_info where = {.dli_fname = "nothing"};

        dladdr((void *)stack->frames[i], &where);
        dprintf(STDOUT_FILENO, "  %s+%#zx\n", where.dli_fname,
                (size_t)(stack->frames[i] - (uintptr_t)where.dli_fbase));
    }
    _exit(1);
}

static bool is_in(uintptr_t pc, const char *library)
{
    Dl_info where;
    return dladdr((void *)pc, &where) != 0 && strstr(where.dli_fname, library) != NULL;
}

static void note_place(uintptr_t pc)
{
    static bool seen[1 << 20];
    bool *place = &seen[mix_bits(pc) % COUNT_OF(seen)];

    places += !*place;
    *place = true;
}

/* The delay must outlast the return from the handler, however slow the machine is. */
static void interrupt_soon(uintptr_t pc)
{
    static uintptr_t last_pc;
    static uint64_t span_us = 16;

    span_us = pc == last_pc ? min_u64(span_us * 2, 10000) : max_u64(span_us * 7 / 8, 16);
    last_pc = pc;
    const struct itimerval once = {.it_value.tv_usec =
                                       1 + (long)(mix_bits((uint64_t)interruptions) % span_us)};
    setitimer(ITIMER_REAL, &once, NULL);
}

static void check_stack(const ucontext_t *context)
{
    struct unwind_cursor cursor = cursor_from_context(context);

    registers.known = UINT64_MAX;
    for (int i = 0; i < ARCH_REGISTERS; i++)
        registers.value[i] = arch_context_register(context, i);
    note_place(cursor.pc);

    pmcsdk_live_view_open(&live, &bounds, cursor.sp);
    pmcsdk_address_map_pinned(unwind_slowly, NULL);
    if (slow_stop != UNWIND_ROOT || !has_known_calls(&slow)) {
        /* Some of glibc's assembly has a wrong table, so the test sets a limit on these. */
        if (is_in(cursor.pc, "/libc.so"))
            wrong_in_libc++;
        else if (is_in(cursor.pc, "/ld"))
            wrong_in_loader++;
        else
            fail(&slow, slow_stop, "slow");
        return;
    }

    fast.depth = 0;
    const enum unwind_stop stop = pmcsdk_unwind(&rules, &live.view, &cursor, &fast);
    if (stop == UNWIND_COMPLEX)
        complex_stacks++;
    else if (stop != UNWIND_ROOT || fast.depth != slow.depth ||
             memcmp(fast.frames, slow.frames, fast.depth * sizeof *fast.frames) != 0)
        fail(&fast, stop, "fast");
}

static void on_interruption(int signo, siginfo_t *info, void *context)
{
    const int workload_errno = errno;

    (void)signo, (void)info;
    check_stack(context);
    interruptions = interruptions + 1;
    interrupt_soon(arch_context_register(context, ARCH_PC));
    errno = workload_errno;
}

int main(int count, char **arguments)
{
    struct sigaction action = {.sa_sigaction = on_interruption, .sa_flags = SA_SIGINFO};
    const long wanted = count == 2 ? strtol(arguments[1], NULL, 10) : 0;
    struct error error;

    sigfillset(&action.sa_mask);
    bounds = pmcsdk_stack_bounds(true, 0);
    if (pmcsdk_learning_start(&rules, &error) != 0 || sigaction(SIGALRM, &action, NULL) != 0)
        return 2;
    set_up_workload();
    interrupt_soon(0);
    for (long round = 1; interruptions < wanted; round++)
        run_workload(round);
    sigprocmask(SIG_BLOCK, &action.sa_mask, NULL);
    printf("places %ld\ncomplex %ld\nwrong_in_libc %ld\nwrong_in_loader %ld\n", places,
           complex_stacks, wrong_in_libc, wrong_in_loader);
    return 0;
}
