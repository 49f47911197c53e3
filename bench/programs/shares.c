/* usage: shares SECONDS PERIOD_US PERCENT...
 *
 * Gives each part of every period of the clock to a function of its own, and prints how many equal
 * pieces of work each really did. All of it is in user mode. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { MOST_PARTS = 4 };

static volatile long pieces[MOST_PARTS];

/* Aligned alike, so that a piece takes the same time in each. */
#define PART(number)                                                                               \
    __attribute__((noinline, aligned(64))) static void part_##number(void)                         \
    {                                                                                              \
        for (uint64_t i = 0, value = 1; i < 1000; i++) {                                           \
            value *= value;                                                                        \
            __asm__ volatile("" : "+r"(value));                                                    \
        }                                                                                          \
        pieces[number]++;                                                                          \
    }
PART(0)
PART(1)
PART(2)
PART(3)

static uint64_t now_us(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

int main(int count, char **arguments)
{
    static void (*const parts[MOST_PARTS])(void) = {part_0, part_1, part_2, part_3};
    const int part_count = count - 3;
    uint64_t ends_us[MOST_PARTS], sum_us = 0;

    if (part_count < 1 || part_count > MOST_PARTS)
        return 2;
    const uint64_t until_us = now_us() + strtoull(arguments[1], NULL, 10) * 1000000;
    const uint64_t period_us = strtoull(arguments[2], NULL, 10);
    for (int i = 0; i < part_count; i++)
        ends_us[i] = sum_us += period_us * strtoull(arguments[3 + i], NULL, 10) / 100;
    if (period_us == 0 || sum_us != period_us)
        return 2;

    for (uint64_t us; (us = now_us()) < until_us;) {
        int part = 0;

        while (part < part_count - 1 && us % period_us >= ends_us[part])
            part++;
        parts[part]();
    }
    for (int i = 0; i < part_count; i++)
        printf("%ld\n", pieces[i]);
}
