/* Preloaded into a program, to start the profiler as its main() would. With FIRST_DUMP set to some
 * paths, it dumps to them after a second, prints how many seconds that took, and ends the program.
 */
#include <pmcsdk/pmcsdk.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static void *dump_once(void *paths)
{
    struct timespec start, end;

    sleep(1);
    clock_gettime(CLOCK_MONOTONIC, &start);
    const int result = pmcsdk_dump(paths);
    clock_gettime(CLOCK_MONOTONIC, &end);
    dprintf(STDOUT_FILENO, "%f\n",
            (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) / 1e9);
    _Exit(result != 0);
}

__attribute__((constructor)) static void start(void)
{
    char *paths = getenv("FIRST_DUMP");
    pthread_t thread;

    if (pmcsdk_start(NULL) != 0 ||
        (paths != NULL && pthread_create(&thread, NULL, dump_once, paths) != 0))
        _Exit(1);
}
