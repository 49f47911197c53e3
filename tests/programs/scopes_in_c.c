#include "tests/programs/scopes_in_c.h"

#include <pmcsdk/pmcsdk.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#define APART __attribute__((noinline))

void named_after_its_function(void)
{
    PMC_SCOPE();
}

void leave_in_every_way(int way)
{
    PMC_SCOPE("outer");
    for (int i = 0; i < 1; i++) {
        PMC_SCOPE("inner");
        if (way == 0)
            return;
        if (way == 1)
            goto out;
        if (way == 2)
            break;
    }
out:;
    PMC_SCOPE("after");
}

void recurse(int levels)
{
    PMC_SCOPE();
    usleep(1000);
    if (levels > 1)
        recurse(levels - 1);
}

static void pong(int levels)
{
    PMC_SCOPE();
    if (levels > 1)
        ping(levels - 1);
}

void ping(int levels)
{
    PMC_SCOPE();
    if (levels > 1)
        pong(levels - 1);
}

static jmp_buf recovery;

APART static void fail(void)
{
    PMC_SCOPE("fail");
    longjmp(recovery, 1);
}

APART static void handle(void)
{
    PMC_SCOPE("handle");
    fail();
}

APART static void carry_on(int extra_depth)
{
    if (extra_depth > 0) {
        carry_on(extra_depth - 1);
    } else {
        PMC_SCOPE("carry on");
    }
    __asm__ volatile("");
}

void jump_out(int times, int extra_depth)
{
    for (volatile int i = 0; i < times; i = i + 1)
        if (setjmp(recovery) == 0)
            handle();
    carry_on(extra_depth);
}

APART static void recurse_and_recover(int levels)
{
    PMC_SCOPE("recovering");
    if (levels > 0)
        recurse_and_recover(levels - 1);
    else if (setjmp(recovery) == 0)
        fail();
}

void jump_out_of_recursion(void)
{
    recurse_and_recover(2);
}

static void *exit_in_scope(void *unused)
{
    PMC_SCOPE("exiting");
    pthread_exit(unused);
}

void exit_thread_in_scope(void)
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, exit_in_scope, NULL) == 0)
        pthread_join(thread, NULL);
}

static ucontext_t scheduler, fibers[2];

static void first_fiber(void)
{
    for (;;) {
        PMC_SCOPE("first");
        swapcontext(&fibers[0], &scheduler);
    }
}

static void second_fiber(void)
{
    for (;;) {
        PMC_SCOPE("second");
        swapcontext(&fibers[1], &scheduler);
    }
}

void take_turns_on_fibers(int rounds)
{
    static char stacks[2][128 * 1024];
    PMC_SCOPE("scheduler");

    for (volatile int i = 0; i < 2; i = i + 1) {
        getcontext(&fibers[i]);
        fibers[i].uc_stack = (stack_t){.ss_sp = stacks[i], .ss_size = sizeof stacks[i]};
        makecontext(&fibers[i], i == 0 ? first_fiber : second_fiber, 0);
    }
    for (volatile int i = 0; i < 2 * (rounds + 1); i = i + 1)
        swapcontext(&scheduler, &fibers[i % 2]);
}

static volatile sig_atomic_t handled;

static void in_handler(int signo)
{
    PMC_SCOPE("handler"); /* it is safe there */
    PMC_LABEL("in", "handler");
    handled = handled + (signo == SIGALRM);
}

void enter_scopes_in_a_handler(int signals)
{
    const struct itimerval often = {{0, 50}, {0, 50}}, never = {{0, 0}, {0, 0}};

    (void)signal(SIGALRM, in_handler);
    setitimer(ITIMER_REAL, &often, NULL);
    for (int i = 0; handled < signals; i++)
        ping(1 + i % 8);
    setitimer(ITIMER_REAL, &never, NULL);
}
