/* Threads that wait for ever, each in another way. This is built in several styles. */
#include "tests/hosts/host.h"

#include <alloca.h>
#include <poll.h>
#include <sys/epoll.h>

/* After a call, so that it is no tail call. */
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;
static int silent_pipe[2];
static int thread_count;

DISTINCT static void in_mutex(void)
{
    pthread_mutex_lock(&held);
    KEEP_FRAME();
}

DISTINCT static void in_condition(void)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t never = PTHREAD_COND_INITIALIZER;

    pthread_mutex_lock(&mutex);
    for (;;)
        pthread_cond_wait(&never, &mutex);
}

DISTINCT static void in_nanosleep(void)
{
    for (;;)
        nanosleep(&(struct timespec){1000, 0}, NULL);
}

DISTINCT static void in_poll(void)
{
    for (;;)
        poll(&(struct pollfd){silent_pipe[0], POLLIN, 0}, 1, -1);
}

DISTINCT static void in_epoll(void)
{
    const int epoll = epoll_create1(0);

    for (struct epoll_event event;;)
        epoll_wait(epoll, &event, 1, -1);
}

DISTINCT static void in_read(void)
{
    char byte;

    REQUIRE(read(silent_pipe[0], &byte, 1) == 1);
}

/* ---- Frames that lie over those of earlier calls ---- */

DISTINCT static void litter(int depth, void (*at_the_bottom)(bool waits))
{
    static void (*volatile indirectly)(int, void (*)(bool)) = litter;

    if (depth == 0)
        at_the_bottom(false);
    else if (depth % 2 == 0)
        litter(depth - 1, at_the_bottom);
    else
        indirectly(depth - 1, at_the_bottom);
    KEEP_FRAME();
}

DISTINCT static void with_buffer(bool waits)
{
    char buffer[10000];

    KEEP(buffer);
    if (waits)
        pthread_mutex_lock(&held);
    KEEP_FRAME();
}

DISTINCT static void over_litter(void)
{
    litter(100, with_buffer);
    with_buffer(true);
    KEEP_FRAME();
}

DISTINCT static void with_alloca(bool waits)
{
    static volatile size_t bytes = 3000;
    char *buffer = alloca(waits ? bytes : 1);

    KEEP(buffer);
    if (waits)
        pthread_mutex_lock(&held);
    KEEP_FRAME();
}

DISTINCT static void over_litter_with_alloca(void)
{
    litter(20, with_alloca);
    with_alloca(true);
    KEEP_FRAME();
}

/* ---- Other ways to get there ---- */

DISTINCT static void jumps(void)
{
    in_mutex();
}

DISTINCT static void by_tail_call(void)
{
    jumps();
    KEEP_FRAME();
}

DISTINCT static void on_signal(int signo)
{
    (void)signo;
    in_read();
    KEEP_FRAME();
}

DISTINCT static void in_handler(void)
{
    REQUIRE(signal(SIGUSR1, on_signal) != SIG_ERR && raise(SIGUSR1) == 0);
}

DISTINCT static void fiber(void)
{
    in_read();
    KEEP_FRAME();
}

DISTINCT static void on_fiber(void)
{
    run_on_fiber(fiber, 256 << 10);
    KEEP_FRAME();
}

DISTINCT static void *waiter(void *place)
{
    __atomic_add_fetch(&thread_count, 1, __ATOMIC_RELAXED);
    (*(void (*const *)(void))place)();
    KEEP_FRAME();
    return NULL;
}

SCENARIO(waits_everywhere)
{
    static void (*const places[])(void) = {
        in_mutex,     in_condition, in_nanosleep, in_poll,
        in_epoll,     in_read,      over_litter,  over_litter_with_alloca,
        by_tail_call, in_handler,   on_fiber};

    REQUIRE(pipe(silent_pipe) == 0 && pthread_mutex_lock(&held) == 0);
    start_profiler();
    for (size_t i = 0; i < LENGTH(places); i++)
        launch(waiter, (void *)&places[i]);
    while (__atomic_load_n(&thread_count, __ATOMIC_RELAXED) < (int)LENGTH(places))
        usleep(1000);
    usleep(300000);
    REQUIRE(pmcsdk_stop() == 0);
    _exit(0);
}
