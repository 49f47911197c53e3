/* usage: workload THREADS PAGES WAITS [PROGRAM]
 * Thread N, from 1, is called "toucherN", touches N * PAGES fresh pages, and waits WAITS times.
 * Then it executes PROGRAM, if there is one. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MOST_THREADS = 16 };

static size_t pages;
static long waits;
static char **program;

/* A sanitizer would fault on its own pages too. */
__attribute__((no_sanitize("address"))) static void touch(size_t count)
{
    const size_t page_bytes = (size_t)getpagesize(), bytes = (1 + count) * page_bytes;
    char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED)
        exit(1);
    madvise(memory, bytes, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < count; i++)
        ((volatile char *)memory)[i * page_bytes] = 1;
    munmap(memory, bytes);
}

static void *work(void *number)
{
    struct rusage usage;
    char name[16];

    (void)snprintf(name, sizeof name, "toucher%u", (unsigned)(size_t)number % 100);
    pthread_setname_np(pthread_self(), name);
    touch((size_t)number * pages);
    while (getrusage(RUSAGE_THREAD, &usage) == 0 && usage.ru_nvcsw < waits)
        usleep(100);
    if (program[0] != NULL)
        execv(program[0], program);
    return NULL;
}

int main(int count, char **arguments)
{
    pthread_t threads[MOST_THREADS];
    const size_t wanted = count >= 4 ? strtoul(arguments[1], NULL, 10) : 0;

    if (wanted == 0 || wanted > MOST_THREADS)
        return 2;
    pages = strtoul(arguments[2], NULL, 10);
    waits = strtol(arguments[3], NULL, 10);
    program = arguments + 4;
    for (size_t i = 0; i < wanted; i++)
        if (pthread_create(&threads[i], NULL, work, (void *)(i + 1)) != 0)
            return 1;
    for (size_t i = 0; i < wanted; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
