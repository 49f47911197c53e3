/* A host that links the library, and uses threads, the allocator, a signal, fork and a dump. */
#include <pmcsdk/pmcsdk.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

__attribute__((noinline)) static void *allocating(void *unused)
{
    struct timespec used = {0, 0};

    while (used.tv_nsec < 150000000 && used.tv_sec == 0) {
        PMC_SCOPE("allocating");
        for (size_t size = 1; size < 3000; size += 17) {
            char *volatile block = malloc(size);
            free(block);
        }
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    }
    return unused;
}

int main(void)
{
    pthread_t threads[2];
    int status = 0;

    if (pmcsdk_start(NULL) != 0) {
        puts(pmcsdk_last_error());
        return 1;
    }
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < 2; i++)
            pthread_create(&threads[i], NULL, allocating, NULL);
        status |= pmcsdk_dump("meanwhile.txt") | raise(SIGURG);
        for (int i = 0; i < 2; i++)
            pthread_join(threads[i], NULL);
    }
    const pid_t child = fork();
    if (child == 0)
        execlp("true", "true", (char *)NULL);
    return child <= 0 || status != 0 || waitpid(child, &status, 0) != child || status != 0;
}
