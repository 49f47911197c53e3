/* A program that knows nothing of the profiler, with something for each event to find. */
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#define DISTINCT __attribute__((noinline))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *volatile kept;

DISTINCT static void compute(void)
{
    for (const clock_t end = clock() + CLOCKS_PER_SEC / 2; clock() < end;)
        for (volatile int i = 0; i < 100000; i = i + 1)
            continue;
}

DISTINCT static void hoard(void)
{
    for (int i = 0; i < 100; i++)
        kept = malloc(1 << 20);
}

DISTINCT static void nap_with_lock(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 800000000}, NULL);
}

static void *await_lock(void *unused)
{
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
    return unused;
}

int main(void)
{
    pthread_t waiter;

    compute();
    hoard();
    pthread_mutex_lock(&lock);
    if (pthread_create(&waiter, NULL, await_lock, NULL) != 0)
        return 1;
    nap_with_lock();
    pthread_mutex_unlock(&lock);
    return pthread_join(waiter, NULL);
}
