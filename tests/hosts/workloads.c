/* Work whose true shape is known. */
#include "tests/hosts/host.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/prctl.h>
#include <unwind.h>

SCENARIO(never_starts)
{
    PMC_SCOPE("harmless");
    REQUIRE(pmcsdk_stop() == 0 && pmcsdk_reset() == 0 && pmcsdk_dump(NULL) == -ENODATA);
    REQUIRE(count_entries("/proc/self/task") == 1 && count_entries("/proc/self/fd") == 4);
    puts(pmcsdk_last_error());
}

DISTINCT static void larger_part(void)
{
    fact("larger_part", work(60));
}

DISTINCT static void smaller_part(void)
{
    fact("smaller_part", work(20));
}

DISTINCT static void *split_work(void *unused)
{
    name_thread("splitter");
    for (int i = 0; i < 8; i++) {
        PMC_SCOPE("round");
        larger_part();
        PMC_SCOPE("tail");
        smaller_part();
    }
    fact("thread_ms", cpu_ms());
    return unused;
}

SCENARIO(known_split)
{
    start_profiler();
    fact("start_ms", cpu_ms());
    const pthread_t other = launch(split_work, NULL);
    split_work(NULL);
    pthread_join(other, NULL);
}

DISTINCT static void in_system_calls(void)
{
    static char block[128 * 1024];
    const int zeros = open("/dev/zero", O_RDONLY);
    const double start = cpu_ms();

    FOR_CPU_MS(500)
        REQUIRE(read(zeros, block, sizeof block) > 0);
    fact("in_system_calls", cpu_ms() - start);
}

DISTINCT static void in_page_faults(void)
{
    const size_t bytes = 1 << 20;
    const double start = cpu_ms();

    FOR_CPU_MS(500) {
        volatile char *fresh = mmap(NULL, bytes, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        for (size_t at = 0; at < bytes; at += 4096)
            fresh[at] = 1;
        munmap((void *)fresh, bytes);
    }
    fact("in_page_faults", cpu_ms() - start);
}

DISTINCT static void in_user_mode(void)
{
    fact("in_user_mode", work(500));
}

SCENARIO(kernel_and_user)
{
    if (getenv("AS_NOBODY") != NULL) {
        load_libunwind();
        REQUIRE(setuid(65534) == 0 && prctl(PR_SET_DUMPABLE, 1) == 0);
    }
    start_profiler();
    in_user_mode();
    in_system_calls();
    in_page_faults();
}

DISTINCT static void early_in_the_millisecond(void)
{
    while (now_us() % 1000 < 250)
        continue;
}

DISTINCT static void late_in_the_millisecond(void)
{
    while (now_us() % 1000 >= 250)
        continue;
}

SCENARIO(periodic_work)
{
    start_profiler();
    FOR_CPU_MS(2000) {
        early_in_the_millisecond();
        late_in_the_millisecond();
    }
}

SCENARIO(serves_until_told)
{
    if (getenv("BLOCK_EVERYTHING") != NULL)
        block_everything();
    start_profiler();
    PMC_SCOPE("serving");
    work(50);
    fact("ready", 1);
    while (access("stop", F_OK) != 0) {
        PMC_SCOPE("request");
        work(2);
    }
}

DISTINCT static void descend(int levels, double ms)
{
    if (levels > 0)
        descend(levels - 1, ms);
    else
        work(ms);
}

DISTINCT static void shallow_enough(void)
{
    descend(200, 150);
}

SCENARIO(deep_stacks)
{
    start_profiler();
    shallow_enough();
    descend(5000, 300);
}

DISTINCT static void wide_frame(int levels)
{
    volatile char room[2048];

    room[0] = 0;
    if (levels > 0)
        wide_frame(levels - 1);
    else
        work(300 + room[0]);
}

/* Its first sample finds no rule, 200 KiB from the root. */
SCENARIO(wide_frames)
{
    start_profiler();
    wide_frame(100);
}

/* ---- Locks ---- */

DISTINCT static void *load_and_unload(void *unused)
{
    FOR_CPU_MS(400) {
        void *plugin = dlopen(sibling_path("apple.so"), RTLD_NOW);
        REQUIRE(plugin != NULL && dlclose(plugin) == 0);
    }
    return unused;
}

DISTINCT static int with_loader_locked(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)object, (void)size, (void)unused;
    spin(2000);
    return 0;
}

DISTINCT static void *list_objects(void *unused)
{
    FOR_CPU_MS(400)
        dl_iterate_phdr(with_loader_locked, NULL);
    return unused;
}

DISTINCT static void *allocate(void *unused)
{
    void *blocks[64] = {0};

    FOR_CPU_MS(400) {
        for (size_t i = 0; i < 1000; i++) {
            free(blocks[i * 7 % LENGTH(blocks)]);
            blocks[i * 7 % LENGTH(blocks)] = malloc(2000 + i * 61);
        }
    }
    for (size_t i = 0; i < LENGTH(blocks); i++)
        free(blocks[i]);
    return unused;
}

DISTINCT static _Unwind_Reason_Code count_frame(struct _Unwind_Context *frame, void *count)
{
    (void)frame;
    return ++*(int *)count < 32 ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void *trace_back(void *unused)
{
    FOR_CPU_MS(400) {
        for (int i = 0, count = 0; i < 20; i++, count = 0) {
            _Unwind_Backtrace(count_frame, &count);
            REQUIRE(count > 0);
        }
    }
    return unused;
}

SCENARIO(holds_locks)
{
    start_profiler();
    const pthread_t threads[] = {launch(load_and_unload, NULL), launch(list_objects, NULL),
                                 launch(allocate, NULL), launch(trace_back, NULL)};
    for (size_t i = 0; i < LENGTH(threads); i++)
        pthread_join(threads[i], NULL);
}

/* ---- System calls ---- */

SCENARIO(keeps_errno)
{
    volatile int *const code = &errno;

    start_profiler();
    for (int value = 1; cpu_ms() < 300; value++) {
        *code = value;
        {
            PMC_SCOPE("changes nothing");
            spin(100000);
        }
        REQUIRE(*code == value);
    }
}

/* ---- Names ---- */

static void run_fruit(const char *name, void **where)
{
    void *plugin = dlopen(sibling_path(name), RTLD_NOW);
    REQUIRE(plugin != NULL);
    *where = dlsym(plugin, "run_plugin");
    REQUIRE(*where != NULL);
    FOR_CPU_MS(12)
        ((void (*)(long))(uintptr_t)*where)(50000);
    REQUIRE(dlclose(plugin) == 0);
}

DISTINCT static void wants_apple(void **where)
{
    run_fruit("apple.so", where);
}

DISTINCT static void wants_melon(void **where)
{
    run_fruit("melon.so", where);
}

SCENARIO(swaps_plugins)
{
    start_profiler();
    for (int i = 0; i < 25; i++) {
        void *apple, *melon;

        wants_apple(&apple);
        wants_melon(&melon);
        fact("same_address", apple == melon);
    }
}
