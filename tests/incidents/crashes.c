/* Hosts that crash, each after some work in a request. */
#include "tests/incidents/parking.h"

#include <setjmp.h>

static volatile int *volatile bad_pointer = (int *)16;

DISTINCT static void warm_cache(void)
{
    work(100);
}

static void in_request(void (*crash)(void))
{
    PMC_SCOPE("request");
    PMC_LABEL("tenant", "acme");

    crash();
}

static void begin(void)
{
    start_profiler();
    warm_cache();
}

DISTINCT static void write_badly(void)
{
    *bad_pointer = 1;
}

SCENARIO(faults)
{
    begin();
    in_request(write_badly);
}

DISTINCT static void call_nothing(void)
{
    ((void (*)(void))(uintptr_t)bad_pointer)();
}

SCENARIO(calls_a_bad_pointer)
{
    begin();
    in_request(call_nothing);
}

DISTINCT static void give_up(void)
{
    abort();
}

SCENARIO(aborts)
{
    begin();
    in_request(give_up);
}

static void *fault_in_request(void *all_are_ready)
{
    if (all_are_ready != NULL)
        pthread_barrier_wait(all_are_ready);
    in_request(write_badly);
    return NULL;
}

SCENARIO(faults_with_signals_blocked)
{
    begin();
    block_everything();
    pthread_join(launch(fault_in_request, NULL), NULL);
}

SCENARIO(faults_in_two_threads)
{
    pthread_barrier_t all_are_ready;

    begin();
    pthread_barrier_init(&all_are_ready, NULL, 2);
    launch(fault_in_request, &all_are_ready);
    fault_in_request(&all_are_ready);
}

/* Without us, the fault would have ended the process long before the exit. */
SCENARIO(exits_during_a_crash)
{
    begin();
    park("doomed", (void (*)(void *))(void (*)(void))fault_in_request, NULL);
    exit(0);
}

/* ---- Stacks and heaps ---- */

DISTINCT static void descend(void) /* NOLINT(misc-no-recursion) */
{
    volatile char frame[200];

    frame[0] = 1;
    if (bad_pointer != NULL)
        descend();
    frame[1] = frame[0];
}

static void *overflow_in_request(void *unused)
{
    in_request(descend);
    return unused;
}

SCENARIO(overflows_its_stack)
{
    begin();
    overflow_in_request(NULL);
}

SCENARIO(overflows_a_threads_stack)
{
    begin();
    pthread_join(launch(overflow_in_request, NULL), NULL);
}

/* glibc finds the damage with its arena locked, and any later malloc() would wait for that. */
DISTINCT static void damage_the_heap(void)
{
    static void *volatile blocks[2];

    blocks[0] = malloc(100000);
    blocks[1] = malloc(100000);
    free(blocks[0]);
    free(blocks[0]); /* NOLINT(clang-analyzer-unix.Malloc) */
}

SCENARIO(aborts_inside_malloc)
{
    begin();
    in_request(damage_the_heap);
}

/* ---- Handlers of the host's ---- */

static void report_and_exit(int signo, siginfo_t *info, void *context)
{
    (void)context;
    _exit(signo == SIGSEGV && info->si_code == SEGV_MAPERR && info->si_addr == bad_pointer ? 42
                                                                                           : 1);
}

static void handle(void (*handler)(int, siginfo_t *, void *))
{
    const struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO};
    struct sigaction old;

    REQUIRE(sigaction(SIGSEGV, &action, &old) == 0 && old.sa_handler == SIG_DFL);
    REQUIRE(sigaction(SIGSEGV, NULL, &old) == 0 && old.sa_sigaction == handler);
}

SCENARIO(had_a_handler_first)
{
    handle(report_and_exit);
    begin();
    in_request(write_badly);
}

SCENARIO(sets_a_handler_later)
{
    begin();
    handle(report_and_exit);
    in_request(write_badly);
}

static sigjmp_buf recovery;

static void recover(int signo, siginfo_t *info, void *context)
{
    (void)signo, (void)info, (void)context;
    siglongjmp(recovery, 1);
}

SCENARIO(recovers_from_faults)
{
    begin();
    handle(recover);
    for (volatile int i = 0; i < 1000; i++)
        if (sigsetjmp(recovery, 1) == 0)
            write_badly();
}
