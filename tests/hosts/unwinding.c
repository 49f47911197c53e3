/* Code that is hard to unwind. */
#include "tests/hosts/assembly.h"
#include "tests/hosts/host.h"

#include <setjmp.h>
#include <ucontext.h>

static void run_wild(wild_function *function)
{
    char *guard = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uintptr_t loop[4] = {(uintptr_t)loop, (uintptr_t)function + 8, (uintptr_t)loop};
    const uintptr_t junk[] = {0,
                              1,
                              UINTPTR_MAX - 20,
                              UINTPTR_MAX / 2,
                              (uintptr_t)guard - 4,
                              (uintptr_t)loop,
                              (uintptr_t)loop + 3,
                              (uintptr_t)function};

    for (size_t i = 0; i < LENGTH(junk); i++)
        FOR_CPU_MS(10)
            function(200000, junk[i]);
}

DISTINCT static void jump_about(void)
{
    static jmp_buf back;

    FOR_CPU_MS(150)
        for (volatile int i = 0; i < 1000; i = i + 1)
            if (setjmp(back) == 0)
                longjmp(back, 1);
}

static ucontext_t left, right;

DISTINCT static void switch_back(void)
{
    for (;;)
        swapcontext(&right, &left);
}

DISTINCT static void switch_about(void)
{
    static char stack[64 * 1024];

    getcontext(&right);
    right.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&right, switch_back, 0);
    FOR_CPU_MS(150)
        for (int i = 0; i < 100; i++)
            swapcontext(&left, &right);
}

SCENARIO(runs_wild)
{
    char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct sigaction before, after;

    memcpy(code, generated_code, (uintptr_t)generated_code_end - (uintptr_t)generated_code);
    __builtin___clear_cache(code, code + 4096);
    REQUIRE(mprotect(code, 4096, PROT_READ | PROT_EXEC) == 0);
    wild_function *const functions[] = {undescribed,
                                        trusts_junk,
                                        claims_a_huge_frame,
                                        claims_to_be_a_signal,
                                        follows_junk,
                                        runs_on_junk,
                                        (wild_function *)(uintptr_t)code};

    sigaction(SIGSEGV, NULL, &before);
    start_profiler();
    sigaction(SIGSEGV, NULL, &after);
    REQUIRE(before.sa_handler == after.sa_handler);
    for (size_t i = 0; i < LENGTH(functions); i++)
        run_wild(functions[i]);
    jump_about();
    switch_about();
}

/* ---- Awkward, but correct ---- */

DISTINCT static void in_the_vdso(void)
{
    struct timespec now;

    FOR_CPU_MS(150)
        for (int i = 0; i < 10000; i++)
            clock_gettime(CLOCK_MONOTONIC, &now);
}

DISTINCT static void through_odd_frames(void)
{
    FOR_CPU_MS(200) {
        keeps_its_frame_in_a_register(100000, spin);
        saves_its_stack_pointer(100000, spin);
    }
}

DISTINCT static void in_own_handler(int signo)
{
    (void)signo;
    work(100); /* it only reads a clock */
}

DISTINCT static void interrupted(int flags)
{
    const struct sigaction action = {.sa_handler = in_own_handler, .sa_flags = flags};

    REQUIRE(sigaction(SIGUSR1, &action, NULL) == 0 && raise(SIGUSR1) == 0);
}

DISTINCT static void above_a_large_frame(void)
{
    volatile char large[300 * 1024];

    large[0] = 1;
    work(100 * large[0]);
}

DISTINCT static void on_a_fiber(void)
{
    work(150);
}

/* The first samples may be cut where the stack is farther than a copy of it reaches. */
SCENARIO(has_awkward_frames)
{
    static char altstack[128 * 1024];

    start_profiler();
    REQUIRE(sigaltstack(&(stack_t){.ss_sp = altstack, .ss_size = sizeof altstack}, NULL) == 0);
    for (int round = 0; round < 2; round++) {
        REQUIRE(round == 0 || (pmcsdk_dump("warm.json") == 0 && pmcsdk_reset() == 0));
        in_the_vdso();
        through_odd_frames();
        interrupted(0);
        interrupted(SA_ONSTACK);
        above_a_large_frame();
        run_on_fiber(on_a_fiber, 64 << 10);
    }
    REQUIRE(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0);
}
