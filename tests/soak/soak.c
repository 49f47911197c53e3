/* soak MINUTES: threads, forks, plugins, dumps and restarts all churn at 10 kHz. It fails on any
 * fault, and if memory, mappings or descriptors end higher than they began. */
#include "tests/hosts/host.h"

#include <dlfcn.h>
#include <malloc.h>
#include <math.h>

enum { CHECKS = 20 };

static char folder[] = "/tmp/pmcsdk-soak-XXXXXX";
static char outputs[256], incidents[256];
static bool must_pause;

struct churn {
    const char *name;
    void (*once)(unsigned turn);
    pthread_t thread;
    unsigned turns;
};

static void *brief_thread(void *rounds)
{
    struct pmcsdk_task *task;
    char id[16];

    (void)snprintf(id, sizeof id, "%d", gettid());
    PMC_SCOPE("brief");
    PMC_LABEL("id", id);
    REQUIRE(pmcsdk_task_create(&task, PMCSDK_TASK_INHERIT) == 0 && pmcsdk_task_resume(task) == 0);
    spin((long)(intptr_t)rounds);
    REQUIRE(pmcsdk_task_suspend(task) == 0 && pmcsdk_task_resume(task) == 0);
    REQUIRE(pmcsdk_task_destroy(task) == 0);
    return NULL;
}

static void churn_threads(unsigned turn)
{
    pthread_t threads[4];

    for (size_t i = 0; i < LENGTH(threads); i++)
        threads[i] = launch(brief_thread, (void *)(intptr_t)(turn % 64 == 0 ? 10000000 : 20000));
    for (size_t i = 0; i < LENGTH(threads); i++)
        pthread_join(threads[i], NULL);
}

static void churn_forks(unsigned turn)
{
    const pid_t child = fork();

    if (child == 0) {
        alarm(60);
        pthread_join(launch(brief_thread, (void *)200000), NULL);
        if (turn % 3 == 0)
            execlp("true", "true", (char *)NULL);
        _exit(turn % 3 == 1 ? pmcsdk_stop() : 0);
    }
    await_success(child);
}

static void churn_plugins(unsigned turn)
{
    PMC_SCOPE("plugin");
    void *plugin =
        dlopen(turn % 2 != 0 ? "tests/hosts/apple.so" : "tests/hosts/melon.so", RTLD_NOW);
    void *run = plugin != NULL ? dlsym(plugin, "run_plugin") : NULL;

    REQUIRE(run != NULL);
    ((void (*)(long))(uintptr_t)run)(50000);
    REQUIRE(dlclose(plugin) == 0);
}

static void churn_dumps(unsigned turn)
{
    REQUIRE(turn % 2 != 0 ? pmcsdk_dump(outputs) == 0 : pthread_kill(pthread_self(), SIGUSR2) == 0);
    REQUIRE(pmcsdk_mark("dumped") == 0);
    usleep(300000);
}

static void start(unsigned turn)
{
    struct pmcsdk_options options = PMCSDK_OPTIONS_INIT;

    options.ignore_environment = 1;
    options.hz = 10000;
    options.memory = 4 << 20;
    options.slow = "brief>50us,plugin>1ms";
    options.events = turn % 5 == 1   ? "cpu,page-faults?"
                     : turn % 5 == 3 ? "cpu,wall,mutex"
                     : turn % 5 == 2 ? NULL
                                     : "cpu,heap/period=1K/";
    options.scope_counters = turn % 5 == 2 ? "cs,page-faults?,allocs" : NULL;
    options.output = turn % 8 == 0 ? outputs : NULL;
    options.dump_signal = turn % 8 == 0 ? 0 : PMCSDK_SIGNAL_NONE;
    options.triggers = turn % 2 != 0 ? "plugin>2ms,cpu>500%,rss>99%,deadlock,crash" : NULL;
    options.trigger_output = incidents;
    options.backend = (int)(turn % 3);
    if (pmcsdk_start(&options) != 0) {
        options.backend = PMCSDK_BACKEND_AUTO; /* perf may be refused here */
        REQUIRE(pmcsdk_start(&options) == 0);
    }
}

static void churn_restarts(unsigned turn)
{
    usleep(100000 * (1 + turn % 7));
    REQUIRE(turn % 4 == 3 ? pmcsdk_reset() == 0 : pmcsdk_stop() == 0);
    if (turn % 4 != 3)
        start(turn);
}

static void *keep_churning(void *argument)
{
    struct churn *churn = argument;

    name_thread(churn->name);
    while (!is_set(&must_pause))
        churn->once(churn->turns++);
    return NULL;
}

struct usage {
    double resident_kib, heap_kib, mappings, descriptors;
};

/* Taken at rest, so that it shows what was kept and not what happened to be in use. */
static struct usage measure(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    struct usage usage = {0};

    REQUIRE(maps != NULL && pmcsdk_stop() == 0 && pmcsdk_reset() == 0);
    malloc_trim(0);
    for (int byte; (byte = fgetc(maps)) != EOF;)
        usage.mappings += byte == '\n';
    REQUIRE(fclose(maps) == 0 && count_entries("/proc/self/task") == 1);
    const struct mallinfo2 heap = mallinfo2();
    usage.heap_kib = (double)(heap.uordblks + heap.hblkhd) / 1024;
    usage.resident_kib = resident_kib();
    usage.descriptors = count_entries("/proc/self/fd");
    return usage;
}

static struct usage combine(struct usage a, struct usage b, double (*choose)(double, double))
{
    return (struct usage){choose(a.resident_kib, b.resident_kib), choose(a.heap_kib, b.heap_kib),
                          choose(a.mappings, b.mappings), choose(a.descriptors, b.descriptors)};
}

static void churn_for(struct churn *churns, size_t count, double seconds)
{
    struct timespec left = {(time_t)seconds, (long)((seconds - (double)(time_t)seconds) * 1e9)};

    alarm((unsigned)seconds + 120); /* the watchdog */
    must_pause = false;
    start(1);
    for (size_t i = 0; i < count; i++)
        churns[i].thread = launch(keep_churning, &churns[i]);
    REQUIRE(nanosleep(&left, NULL) == 0);
    set_flag(&must_pause);
    for (size_t i = 0; i < count; i++)
        pthread_join(churns[i].thread, NULL);
}

int main(int count, char **arguments)
{
    struct churn churns[] = {{.name = "threads", .once = churn_threads},
                             {.name = "forks", .once = churn_forks},
                             {.name = "plugins", .once = churn_plugins},
                             {.name = "dumps", .once = churn_dumps},
                             {.name = "restarts", .once = churn_restarts}};
    char *rest = "", command[64];
    const double minutes = count == 2 ? strtod(arguments[1], &rest) : 0;
    struct usage early = {0}, late = {INFINITY, INFINITY, INFINITY, INFINITY};

    if (!(minutes > 0 && minutes <= 10080) || *rest != '\0') {
        (void)fputs("usage: soak MINUTES\n", stderr);
        return 2;
    }
    /* malloc_trim leaves the free top of a thread's arena resident, and glibc lets each grow to
     * megabytes unless this threshold is set. That would look like a leak. */
    REQUIRE(mallopt(M_TRIM_THRESHOLD, 0) == 1 && mallopt(M_TOP_PAD, 0) == 1);
    REQUIRE(mkdtemp(folder) != NULL && signal(SIGUSR2, SIG_IGN) != SIG_ERR);
    (void)snprintf(outputs, sizeof outputs, "%s/out.txt,%s/out.pb.gz,%s/out.pmclog", folder, folder,
                   folder);
    (void)snprintf(incidents, sizeof incidents, "%s/out.incident.%%n.pmclog", folder);
    (void)snprintf(command, sizeof command, "rm -f %s/out.*", folder);

    for (int check = 1; check <= CHECKS; check++) {
        churn_for(churns, LENGTH(churns), minutes * 60 / CHECKS);
        const struct usage now = measure();
        if (check <= CHECKS / 2)
            early = combine(early, now, fmax);
        if (check > CHECKS * 3 / 4)
            late = combine(late, now, fmin);
        printf("%3d%%: %6.0f KiB resident, %4.0f KiB of heap, %3.0f mappings, %2.0f descriptors;",
               check * 100 / CHECKS, now.resident_kib, now.heap_kib, now.mappings, now.descriptors);
        for (size_t i = 0; i < LENGTH(churns); i++)
            printf(" %s %u", churns[i].name, churns[i].turns);
        REQUIRE(puts("") >= 0 && fflush(stdout) == 0);
        REQUIRE(system(command) == 0);
    }

    /* What glibc keeps of stacks and arenas comes and goes, so the least of the last quarter is
     * held against the most of the first half. The fixed pools may yet become more resident. */
    const bool flat = late.resident_kib <= early.resident_kib + 2048 &&
                      late.heap_kib <= early.heap_kib + 32 && late.mappings <= early.mappings + 8 &&
                      late.descriptors <= early.descriptors;
    puts(flat ? "flat, and no fault" : "FAILED: it grew");
    return rmdir(folder) != 0 || !flat;
}
