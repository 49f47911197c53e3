/* Heaps whose truth is known. */
#include "tests/heap/blocks.h"

#include <pmcsdk/render.h>

DISTINCT static void keeps(const char *tenant, size_t bytes)
{
    PMC_LABEL("tenant", tenant);
    PMC_SCOPE("keeping");
    for (size_t i = 0; i < bytes / (16 * KIB); i++)
        used(malloc(i % 2 != 0 ? 31 * KIB : KIB));
}

DISTINCT static void spikes(void)
{
    static void *blocks[100];

    for (size_t i = 0; i < LENGTH(blocks); i++)
        blocks[i] = used(malloc(MIB));
    for (size_t i = 0; i < LENGTH(blocks); i++)
        free(blocks[i]);
}

DISTINCT static void churns(void)
{
    for (size_t i = 0; i < 400000; i++)
        free(used(malloc(500)));
}

static void *keep_on_a_thread(void *unused)
{
    name_thread("keeper");
    keeps("small", 16 * MIB);
    return unused;
}

SCENARIO(keeps_spikes_and_churns)
{
    start_profiler();
    keeps("large", 48 * MIB);
    spikes();
    pthread_join(launch(keep_on_a_thread, NULL), NULL);
    churns();
}

static int write_to(void *path, const void *data, size_t size)
{
    FILE *file = fopen(path, "w");

    REQUIRE(file != NULL && fwrite(data, 1, size, file) == size && fclose(file) == 0);
    return 0;
}

SCENARIO(spikes_in_one_window)
{
    struct pmcsdk_window *window;

    start_profiler();
    keeps("large", 16 * MIB);
    REQUIRE(pmcsdk_window_open(&window) == 0);
    spikes();
    REQUIRE(pmcsdk_window_render(window, "pmclog", write_to, "first.pmclog") == 0);
    REQUIRE(pmcsdk_window_render(window, "pmclog", write_to, "second.pmclog") == 0);
    pmcsdk_window_close(window);
    REQUIRE(pmcsdk_render("metrics", write_to, "metrics.txt") == 0);
    REQUIRE(pmcsdk_reset() == 0);
}

DISTINCT static void keeps_for_endless_ids(void)
{
    char id[16];

    for (int i = 0; i < 20000; i++) {
        (void)snprintf(id, sizeof id, "%d", i);
        PMC_LABEL("id", id);
        used(malloc(1000));
    }
}

SCENARIO(fills_the_table)
{
    start_profiler();
    keeps("large", 64 * MIB);
    keeps_for_endless_ids();
    REQUIRE(pmcsdk_render("metrics", write_to, "metrics.txt") == 0);
}

DISTINCT static void balloons(void)
{
    for (int i = 0; i < 100; i++)
        used(malloc(MIB));
}

SCENARIO(waits_to_be_killed)
{
    start_profiler();
    spikes();
    spikes();
    balloons();
    sleep(90);
}

DISTINCT static void leaks(const char *tenant, bool forgets)
{
    PMC_LABEL("tenant", tenant);
    void *block = used(malloc(10 * KIB));

    if (!forgets)
        free(block);
}

DISTINCT static void caches(size_t turn)
{
    static void *cache[200];

    free(cache[turn % LENGTH(cache)]);
    cache[turn % LENGTH(cache)] = used(malloc(100 * KIB));
}

/* By the clock, so that a busy machine does not change the rate. */
SCENARIO(leaks_beside_a_cache)
{
    const double start_ms = now_ms();

    start_profiler();
    for (size_t turn = 0; turn < 4000; turn++) {
        leaks(turn % 2 != 0 ? "acme" : "blue", turn % 2 != 0);
        caches(turn);
        while (now_ms() < start_ms + (double)turn)
            usleep(1000);
    }
}

static void *touched(void *memory, size_t bytes)
{
    return memset(used(memory), 1, bytes);
}

static void *go_deep(void *unused)
{
    char frame[4 * MIB];

    memset(frame, 1, sizeof frame);
    __asm__ volatile("" : : "r"(frame) : "memory");
    REQUIRE(pmcsdk_stop() == 0);
    return unused;
}

/* 40 MiB stay live, among 40 that are free. */
SCENARIO(fragments)
{
    static void *blocks[20480];
    pthread_attr_t attributes;

    start_profiler();
    used(malloc(100 * MIB));
    touched(mmap(NULL, 24 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
            24 * MIB);
    for (size_t i = 0; i < LENGTH(blocks); i++)
        blocks[i] = touched(malloc(4000), 4000);
    for (size_t i = 0; i < LENGTH(blocks); i += 2)
        free(blocks[i]);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 8 * MIB);
    pthread_setattr_default_np(&attributes);
    pthread_join(launch(go_deep, NULL), NULL);
}
