/* A server that forks its workers. It starts the profiler once, before it forks, and a daemon()
 * may come before or after that. With PMCSDK_TREE=on or PMCSDK_LISTEN, one profile has them all. */
#include <pmcsdk/pmcsdk.h>

#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WORKERS = 3, REQUESTS = 50 };

static void serve(void)
{
    PMC_SCOPE("request");
    for (volatile int i = 0; i < 1000000;)
        i = i + 1;
}

int main(void)
{
    if (pmcsdk_start(NULL) != 0)
        (void)fprintf(stderr, "not profiling: %s\n", pmcsdk_last_error());
    for (int i = 0; i < WORKERS; i++) {
        if (fork() != 0)
            continue;
        prctl(PR_SET_NAME, "worker"); /* reports group processes by this */
        for (int request = 0; request < REQUESTS; request++)
            serve();
        _exit(0);
    }
    while (wait(NULL) > 0)
        continue;
    return 0;
}
