/* ageing PERCENT: a long life in a short time. At 100, a million distinct stacks go by, 100,000
 * label values and thread names, and 50,000 plugin paths. A fresh window must then be as good as
 * the first, memory within the cap, and the total must still have its heaviest rows. What such a
 * window costs is printed and not judged, since that needs an idle machine.
 *
 * Samples are taken by calling the signal handler, since a timer would need minutes for so many. A
 * run of less than 100 has a smaller cap, and times nothing. */
#include "src/capture/overflow.h"
#include "src/capture/thread.h"
#include "tests/hosts/host.h"

#include <dlfcn.h>
#include <limits.h>
#include <pmcsdk/render.h>
#include <sys/resource.h>
#include <ucontext.h>

enum { WINDOWS = 41, WINDOW_SAMPLES = 2000, PATH_BITS = 20 };

static char folder[] = "/tmp/pmcsdk-ageing-XXXXXX";
static char plugin_path[64];
static bool has_failed;

static void judge(bool holds, const char *what, double figure)
{
    printf("%-7s %s: %.4g\n", holds ? "ok" : "FAILED", what, figure);
    has_failed |= !holds;
}

/* ---- The work ---- */

DISTINCT static void take_sample(void)
{
    siginfo_t info = {.si_code = SI_TIMER};
    ucontext_t context;

    sys_mask(SIG_BLOCK, signal_bit(pmcsdk_capture.signo)); /* or a real one could interrupt it */
    while (ring_used(&this_thread()->ring) > this_thread()->ring.capacity / 2)
        usleep(200);
    this_thread()->ns_to_name = 0;
    info.si_value.sival_int = CPU_TIMER_COOKIE;
    getcontext(&context);
    pmcsdk_on_signal(pmcsdk_capture.signo, &info, &context);
}

/* Each `path` gives another stack. */
DISTINCT static void descend(unsigned path, int levels)
{
    if (levels == 0) {
        take_sample();
    } else if ((path & 1) != 0) {
        descend(path >> 1, levels - 1);
        __asm__ volatile("nop");
    } else {
        descend(path >> 1, levels - 1);
        __asm__ volatile("nop; nop");
    }
}

static void move_plugin(unsigned number)
{
    char path[sizeof plugin_path];

    (void)snprintf(path, sizeof path, "%s/plugin%u.so", folder, number);
    REQUIRE(rename(plugin_path, path) == 0);
    memcpy(plugin_path, path, sizeof path);
}

static void visit_plugin(void (*call_back)(void))
{
    void *plugin = dlopen(plugin_path, RTLD_NOW);
    void *visit = plugin != NULL ? dlsym(plugin, "visit") : NULL;

    REQUIRE(visit != NULL);
    ((void (*)(void (*)(void)))(uintptr_t)visit)(call_back);
    REQUIRE(dlclose(plugin) == 0);
}

static void *be_a_stranger(void *number)
{
    char name[16];

    (void)snprintf(name, sizeof name, "t%u", (unsigned)(uintptr_t)number);
    name_thread(name);
    PMC_LABEL("tenant", name);
    take_sample();
    return NULL;
}

DISTINCT static void old_favourite(unsigned samples)
{
    while (samples-- > 0)
        take_sample();
}

DISTINCT static void todays_work(void)
{
    for (unsigned i = 0; i < WINDOW_SAMPLES; i++)
        descend(i, 6);
}

/* ---- Looking ---- */

static int keep_text(void *text, const void *data, size_t size)
{
    *(char **)text = strndup(data, size);
    return 0;
}

/* The caller frees it. */
DISTINCT static char *rendering(struct pmcsdk_window *window, const char *format)
{
    char *text = NULL;
    const int result = window != NULL ? pmcsdk_window_render(window, format, keep_text, &text)
                                      : pmcsdk_render(format, keep_text, &text);

    REQUIRE(result == 0 && text != NULL);
    return text;
}

/* Of the folded stacks that have `frames`. */
static double weight_of(const char *folded, const char *frames)
{
    double weight = 0;

    for (const char *line = folded, *end; (end = strchr(line, '\n')) != NULL; line = end + 1)
        if (memmem(line, (size_t)(end - line), frames, strlen(frames)) != NULL)
            weight += strtod(memrchr(line, ' ', (size_t)(end - line)), NULL);
    return weight;
}

static double collected_bytes(void)
{
    static const char series[] = "\npmcsdk_memory_bytes ";
    char *metrics = rendering(NULL, "metrics");
    const double bytes = strtod(strstr(metrics, series) + strlen(series), NULL);

    free(metrics);
    return bytes;
}

static double process_ms(void)
{
    struct timespec now;

    REQUIRE(clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now) == 0);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Plain work to hold a time against, since a virtual CPU's speed varies by a third. */
static double yardstick_ms(void)
{
    const double before_ms = cpu_ms();
    char text[64];

    for (unsigned i = 0; i < 20000; i++)
        (void)snprintf(text, sizeof text, "%u %x", i, i);
    return cpu_ms() - before_ms;
}

/* Each has the same work, by a new tenant on a thread of a new name. Returns the median CPU time of
 * one, with its samples and its rendering, in yardsticks. */
static double run_windows(const char *name, size_t count)
{
    struct pmcsdk_window *window;
    double costs[WINDOWS], least_named = 1;

    name_thread(name);
    PMC_LABEL("tenant", name);
    REQUIRE(pmcsdk_window_open(&window) == 0);
    for (size_t i = 0; i < count; i++) {
        const double before_ms = process_ms();

        visit_plugin(todays_work);
        char *folded = rendering(window, "folded");
        const double named = weight_of(folded, "visit;todays_work;descend") / WINDOW_SAMPLES;
        const double used_ms = process_ms() - before_ms;

        costs[i] = used_ms / yardstick_ms();
        least_named = i != 0 && named < least_named ? named : least_named; /* 0 learns the code */
        free(folded);
    }
    judge(least_named >= 0.99, "the least share of a window's samples with all their names",
          least_named);
    todays_work();
    char *report = rendering(window, "json");
    judge(strstr(report, name) != NULL && strstr(report, "[other]") == NULL,
          "windows that lack the new tenant, or have [other]", strstr(report, "[other]") != NULL);
    free(report);
    pmcsdk_window_close(window);
    qsort(costs, count, sizeof *costs, ascending);
    return costs[count / 2];
}

/* Returns the most memory that it saw in use. */
static double grow_old(unsigned percent)
{
    double most_bytes = 0;

    for (unsigned step = 0; step < percent * 500; step++) {
        for (unsigned i = 0; i < 20; i++)
            descend(step * 20 + i, PATH_BITS);
        for (uintptr_t i = 0; i < 2; i++)
            pthread_join(launch(be_a_stranger, (void *)(step * 2 + i)), NULL);
        move_plugin(step + 1);
        visit_plugin(take_sample);
        if (step % 100 == 0) {
            const double bytes = collected_bytes();
            most_bytes = bytes > most_bytes ? bytes : most_bytes;
        }
    }
    return most_bytes;
}

static double peak_kib(void)
{
    struct rusage usage;

    REQUIRE(getrusage(RUSAGE_SELF, &usage) == 0);
    return (double)usage.ru_maxrss;
}

int main(int count, char **arguments)
{
    const unsigned percent = count == 2 ? (unsigned)strtoul(arguments[1], NULL, 10) : 0;
    struct pmcsdk_options options = PMCSDK_OPTIONS_INIT;
    char command[PATH_MAX + 128];

    if (percent < 1 || percent > 100) {
        (void)fputs("usage: ageing PERCENT\n", stderr);
        return 2;
    }
    REQUIRE(mkdtemp(folder) != NULL);
    (void)snprintf(plugin_path, sizeof plugin_path, "%s/plugin0.so", folder);
    (void)snprintf(command, sizeof command, "cp '%s' %s", sibling_path("visit.so"), plugin_path);
    REQUIRE(system(command) == 0);
    options.ignore_environment = 1;
    options.hz = 1000;
    options.backend = PMCSDK_BACKEND_TIMER;
    options.memory = 64 * MIB / 100 * percent;
    REQUIRE(pmcsdk_start(&options) == 0);

    const size_t windows = percent == 100 ? WINDOWS : 3;
    const double first_cost = run_windows("first-day", windows), young_kib = peak_kib();

    old_favourite(percent * 100);
    const double most_bytes = grow_old(percent), grown_kib = peak_kib() - young_kib;

    move_plugin(0);
    const double last_cost = run_windows("last-day", windows);
    char *total = rendering(NULL, "folded");

    judge(most_bytes <= (double)options.memory, "collected data, as a share of the cap",
          most_bytes / (double)options.memory);
    judge(weight_of(total, "[other]") > 0, "samples that the total has folded",
          weight_of(total, "[other]"));
    judge(weight_of(total, "old_favourite") >= percent * 99.0,
          "the share that the total keeps of an old, heavy stack",
          weight_of(total, "old_favourite") / (percent * 100.0));
    if (percent == 100) {
        judge(grown_kib * 1024 <= (double)options.memory,
              "growth of the peak resident size, as a share of the cap",
              grown_kib * 1024 / (double)options.memory);
        printf("        the cost of a window, against the first day's: %.3g\n",
               last_cost / first_cost);
    }
    free(total);
    return pmcsdk_stop() != 0 || unlink(plugin_path) != 0 || rmdir(folder) != 0 || has_failed;
}
