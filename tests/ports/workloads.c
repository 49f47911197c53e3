/* Programs whose counts of instructions are known. */
#include "tests/hosts/assembly.h"
#include "tests/hosts/host.h"

#include <sys/prctl.h>

enum { ROUNDS = 20000000 };

DISTINCT static void *three_parts(void *rounds)
{
    two_instructions(3 * (long)rounds);
    return NULL;
}

DISTINCT static void *one_part(void *rounds)
{
    two_instructions((long)rounds);
    return NULL;
}

static void split(long rounds)
{
    const pthread_t threads[] = {launch(three_parts, (void *)rounds),
                                 launch(one_part, (void *)rounds)};

    for (size_t i = 0; i < LENGTH(threads); i++)
        pthread_join(threads[i], NULL);
}

SCENARIO(splits_three_to_one)
{
    start_profiler();
    split(5L * ROUNDS);
}

SCENARIO(splits_as_nobody)
{
    REQUIRE(setuid(65534) == 0 && prctl(PR_SET_DUMPABLE, 1) == 0);
    splits_three_to_one();
}

SCENARIO(loops_in_scopes)
{
    start_profiler();
    for (int i = 0; i < 3; i++) {
        PMC_SCOPE("outer");
        two_instructions(ROUNDS);
        {
            PMC_SCOPE("inner");
            two_instructions(ROUNDS);
        }
    }
    fact("inner", 3 * 2.0 * ROUNDS);
}
