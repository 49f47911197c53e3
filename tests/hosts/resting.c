/* Hosts that do nothing for long enough that the profiler's threads rest too. */
#include "tests/hosts/host.h"

#include <glob.h>

enum { SETTLING_US = 3500000 };

/* How often our thread of that name has gone to sleep. */
static double sleeps_of(const char *name)
{
    double sleeps = -1;
    char wanted[32], line[128];
    glob_t files;

    (void)snprintf(wanted, sizeof wanted, "Name:\t%s\n", name);
    REQUIRE(glob("/proc/self/task/*/status", 0, NULL, &files) == 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        FILE *file = fopen(files.gl_pathv[i], "r");
        const bool is_it =
            file != NULL && fgets(line, sizeof line, file) != NULL && strcmp(line, wanted) == 0;

        while (is_it && fgets(line, sizeof line, file) != NULL)
            if (strncmp(line, "voluntary_ctxt_switches:", 24) == 0)
                sleeps = strtod(line + 24, NULL);
        if (file != NULL)
            (void)fclose(file);
    }
    globfree(&files);
    return sleeps;
}

static void rest_and_count(const char *name)
{
    start_profiler();
    usleep(SETTLING_US);
    const double before = sleeps_of(name);

    sleep(2);
    if (before >= 0)
        fact("wake_ups", sleeps_of(name) - before);
}

DISTINCT static void after_the_rest(void)
{
    fact("worked_ms", work(300));
}

SCENARIO(works_after_a_rest)
{
    rest_and_count("pmcsdk");
    after_the_rest();
}

DISTINCT static void brief_wait(void)
{
    PMC_SCOPE("request");
    usleep(60000);
}

SCENARIO(is_slow_after_a_rest)
{
    rest_and_count("pmcsdk-wall");
    for (int i = 0; i < 2; i++) {
        brief_wait();
        usleep(1500000);
    }
}
