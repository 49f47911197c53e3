/* usage: gated same|doubled|tail|heap
 *
 * A fixed number of requests, with arithmetic, library calls, misses of the cache and a heap. The
 * argument names the regression that it has. */
#include <pmcsdk/pmcsdk.h>

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { REQUESTS = 1500, ROWS = 1 << 20 };

static uint64_t rows[ROWS];
static void *volatile kept;

static inline __attribute__((always_inline)) void compute(long steps)
{
    for (uint64_t value = 3; steps-- > 0; value *= value)
        __asm__ volatile("" : "+r"(value));
}

__attribute__((noinline)) static void check_rights(long steps)
{
    compute(steps);
}

__attribute__((noinline)) static void rank(long steps)
{
    PMC_SCOPE("rank");
    compute(steps + 1);
}

__attribute__((noinline)) static void join(void)
{
    static uint64_t key;

    PMC_SCOPE("join");
    for (int i = 0; i < 4000; i++)
        key = (key + ++rows[key >> 44]) * 0x9e3779b97f4a7c15;
}

__attribute__((noinline)) static void format_reply(size_t kept_bytes)
{
    char line[64];

    PMC_SCOPE("reply");
    for (int i = 0; i < 1000; i++)
        (void)snprintf(line, sizeof line, "%d: %g", i, i / 7.0);
    kept = malloc(kept_bytes);
}

int main(int count, char **arguments)
{
    const char *flaw = count == 2 ? arguments[1] : "";

    for (int i = 0; i < REQUESTS; i++) {
        PMC_SCOPE("request");
        check_rights(strcmp(flaw, "doubled") == 0 ? 200000 : 100000);
        join();
        rank(550000);
        format_reply(strcmp(flaw, "heap") == 0 ? 80000 : 40000);
        if (i % 40 == 0)
            usleep(strcmp(flaw, "tail") == 0 ? 12000 : 3000);
    }
    return 0;
}
