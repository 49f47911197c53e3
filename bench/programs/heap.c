/* heap pairs THREADS COUNT   the CPU time of a malloc() and a free(), in nanoseconds
 * heap sqlite MEGABYTES      SQLite's own count of its bytes, with a dump in heap.json
 * heap dump MEGABYTES        the seconds that a dump takes, and the bytes of our data
 *
 * It starts the profiler if PMCSDK_EVENTS is set. */
#include <pmcsdk/render.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { LIVE_BLOCKS = 64, MOST_THREADS = 64 };

static void require(int holds)
{
    if (!holds) {
        (void)fprintf(stderr, "failed: %s\n", pmcsdk_last_error());
        exit(1);
    }
}

static double seconds_by(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Of 16 to 256 bytes. */
static void *allocate_and_free(void *count)
{
    void *volatile blocks[LIVE_BLOCKS] = {NULL};

    for (size_t i = 0, end = *(const size_t *)count; i < end; i++) {
        free(blocks[i % LIVE_BLOCKS]);
        blocks[i % LIVE_BLOCKS] = malloc(16 + i * 7 % 16 * 16);
    }
    return NULL; /* NOLINT(clang-analyzer-unix.Malloc): the process is about to end */
}

static void run_threads(size_t thread_count, size_t count)
{
    pthread_t threads[MOST_THREADS];

    require(thread_count <= MOST_THREADS);
    for (size_t i = 0; i < thread_count; i++)
        require(pthread_create(&threads[i], NULL, allocate_and_free, &count) == 0);
    for (size_t i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
}

/* The first round lets a profiler learn the code, which it does only once. */
static void time_pairs(size_t thread_count, size_t count)
{
    run_threads(thread_count, count / 8);
    usleep(20000);
    const double before = seconds_by(CLOCK_PROCESS_CPUTIME_ID);

    run_threads(thread_count, count);
    const double seconds = seconds_by(CLOCK_PROCESS_CPUTIME_ID) - before;

    printf("%f\n", 1e9 * seconds / (double)(thread_count * count));
}

static void fill_sqlite(long long bytes)
{
    sqlite3 *database = NULL;

    require(sqlite3_open(":memory:", &database) == SQLITE_OK &&
            sqlite3_exec(database, "create table books (text)", NULL, NULL, NULL) == SQLITE_OK);
    while (sqlite3_memory_used() < bytes)
        require(sqlite3_exec(database, "insert into books values (zeroblob(100000) || '')", NULL,
                             NULL, NULL) == SQLITE_OK);
    require(pmcsdk_dump("heap.json") == 0);
    printf("%lld\n", sqlite3_memory_used());
}

static int print_our_bytes(void *unused, const void *metrics, size_t size)
{
    static const char series[] = "\npmcsdk_memory_bytes ";
    const char *found = memmem(metrics, size, series, strlen(series));

    (void)unused;
    require(found != NULL);
    printf("%lld\n", strtoll(found + strlen(series), NULL, 10));
    return 0;
}

/* Each block has a label of its own, so that each sample is a row. */
static void time_dump(size_t bytes)
{
    static const char outputs[] = "heap.txt,heap.html,heap.pb.gz";
    static void *volatile block;
    char id[24];

    for (size_t i = 0; i < bytes / 250000; i++) {
        (void)snprintf(id, sizeof id, "%zu", i);
        PMC_LABEL("id", id);
        require((block = malloc(250000)) != NULL);
        require(i != 100 || pmcsdk_dump(outputs) == 0); /* which looks up the names */
    }
    const double before = seconds_by(CLOCK_MONOTONIC);

    require(pmcsdk_dump(outputs) == 0);
    printf("%f\n", seconds_by(CLOCK_MONOTONIC) - before);
    require(pmcsdk_render("metrics", print_our_bytes, NULL) == 0);
}

int main(int count, char **arguments)
{
    require(count >= 3 && (getenv("PMCSDK_EVENTS") == NULL || pmcsdk_start(NULL) == 0));
    const size_t number = strtoul(arguments[2], NULL, 10);

    if (strcmp(arguments[1], "pairs") == 0 && count == 4)
        time_pairs(number, strtoul(arguments[3], NULL, 10));
    else if (strcmp(arguments[1], "sqlite") == 0)
        fill_sqlite(1000000LL * (long long)number);
    else
        time_dump(1000000 * number);
    return 0;
}
