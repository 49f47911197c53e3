/* Hosts whose events are known exactly. */
#include "tests/hosts/host.h"

#include "src/capture/thread.h"

#include <sys/resource.h>

enum { PAGES = 1000 };

static size_t page_bytes(void)
{
    return (size_t)getpagesize();
}

static char *fresh_pages(size_t count)
{
    char *pages = mmap(NULL, count * page_bytes(), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    REQUIRE(pages != MAP_FAILED);
    madvise(pages, count * page_bytes(), MADV_NOHUGEPAGE);
    return pages;
}

/* Faults in nothing but those pages: not even in a sanitizer's shadow of them. */
DISTINCT __attribute__((no_sanitize("address"))) static void touch(volatile char *pages,
                                                                   size_t count, size_t step)
{
    for (size_t i = 0; i < count; i++)
        pages[i * step] = 1;
}

DISTINCT static void touch_fresh(size_t count)
{
    touch(fresh_pages(count), count, page_bytes());
}

DISTINCT static void few(void)
{
    touch_fresh(PAGES / 4);
}

DISTINCT static void *many(void *unused)
{
    touch_fresh(PAGES);
    return unused;
}

/* ---- Sampling ---- */

SCENARIO(faults_in_two_threads)
{
    start_profiler();
    few(); /* a burst in code that is new to the unwinder is mostly cut short */
    REQUIRE(pmcsdk_dump("first.folded") == 0 && pmcsdk_reset() == 0);
    const pthread_t thread = launch(many, NULL);
    few();
    work(100);
    pthread_join(thread, NULL);
}

SCENARIO(faults_in_a_child_and_after_a_reset)
{
    start_profiler();
    few();
    const pid_t child = fork();
    if (child == 0) {
        many(NULL);
        exit(0);
    }
    await_success(child);
    REQUIRE(pmcsdk_reset() == 0);
    few();
    REQUIRE(pmcsdk_stop() == 0 && count_perf_descriptors() == 0);
}

/* A page that is read from the disk is waited for in a way that a signal interrupts. */
SCENARIO(faults_slowly)
{
    const size_t bytes = 64 * page_bytes();
    const int fd = open("cold", O_RDWR | O_CREAT, 0600);
    struct rusage usage;

    REQUIRE(write(fd, fresh_pages(64), bytes) == (ssize_t)bytes && fsync(fd) == 0);
    posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    start_profiler();
    char *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
    madvise(pages, bytes, MADV_RANDOM);
    touch(pages, 64, page_bytes());
    getrusage(RUSAGE_SELF, &usage);
    fact("major", (double)usage.ru_majflt);
}

SCENARIO(faults_with_the_signal_blocked)
{
    const uint64_t urgent = UINT64_C(1) << (SIGURG - 1);
    char *pages = fresh_pages(20);

    start_profiler();
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &urgent, NULL, sizeof urgent);
    touch(pages, 20, page_bytes());
    syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &urgent, NULL, sizeof urgent);
}

static void on_urgent(int signo)
{
    (void)signo;
    _exit(3);
}

SCENARIO(takes_the_signal_between_faults)
{
    start_profiler();
    few();
    (void)signal(SIGURG, on_urgent);
    few();
}

enum { TABLE_PAGES = 100, LARGEST_PAGE_BYTES = 1 << 16 };

static char table[TABLE_PAGES * LARGEST_PAGE_BYTES] __attribute__((aligned(LARGEST_PAGE_BYTES)));

static void touch_table(void)
{
    madvise(table, sizeof table, MADV_NOHUGEPAGE);
    touch(table, TABLE_PAGES, page_bytes());
}

SCENARIO(touches_a_variable_and_a_file)
{
    const int fd = open("mapped", O_RDWR | O_CREAT, 0600);

    REQUIRE(ftruncate(fd, (off_t)(50 * page_bytes())) == 0);
    start_profiler();
    touch_table();
    touch(mmap(NULL, 50 * page_bytes(), PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0), 50,
          page_bytes());
}

DISTINCT static void start_with_events(const char *events)
{
    struct pmcsdk_options options = PMCSDK_OPTIONS_INIT;

    options.events = events;
    REQUIRE(pmcsdk_start(&options) == 0);
}

SCENARIO(filters_by_data_and_code)
{
    const uintptr_t code = (uintptr_t)touch & ~(uintptr_t)1;
    char events[256];

    (void)snprintf(events, sizeof events,
                   "page-faults/period=1,name=in-data,data=%p-%p/,page-faults/"
                   "period=1,name=in-code,code=%#lx-%#lx/",
                   (void *)(table + 10 * page_bytes()), (void *)(table + 40 * page_bytes()),
                   (unsigned long)code, (unsigned long)code + 128);
    start_with_events(events);
    touch_table();
    memset(fresh_pages(10), 1, 10 * page_bytes());
}

SCENARIO(works_in_the_kernel)
{
    static char block[1 << 16];
    const int fd = open("/dev/urandom", O_RDONLY);

    start_profiler();
    FOR_CPU_MS(150)
        (void)!read(fd, block, sizeof block);
}

/* ---- Watches ---- */

static volatile uint32_t guarded __attribute__((aligned(64))), other __attribute__((aligned(64)));
static bool may_write;

DISTINCT static void write_to(volatile uint32_t *variable, unsigned times)
{
    for (unsigned i = 0; i < times; i++)
        *variable = i;
}

DISTINCT static void *culprit(void *unused)
{
    await_flag(&may_write);
    write_to(&guarded, 30);
    return unused;
}

DISTINCT static void after_the_move(void)
{
    write_to(&other, 7);
    write_to(&guarded, 1000);
}

SCENARIO(watches_a_variable)
{
    REQUIRE(pmcsdk_watch("guarded", &guarded, sizeof guarded) == -ENODATA);
    start_profiler();
    const pthread_t before = launch(culprit, NULL);
    write_to(&guarded, 1000);
    REQUIRE(pmcsdk_watch("guarded", &guarded, 3) == -EINVAL);
    REQUIRE(pmcsdk_watch("cpu", &guarded, sizeof guarded) == -EEXIST);
    REQUIRE(pmcsdk_watch("guarded", &guarded, sizeof guarded) == 0);
    const pthread_t after = launch(culprit, NULL);
    set_flag(&may_write);
    pthread_join(before, NULL);
    pthread_join(after, NULL);
    write_to(&guarded, 100); /* afterwards: a first burst can take every slot for deferred stacks */
    REQUIRE(pmcsdk_watch("guarded", &other, sizeof other) == 0);
    after_the_move();
    REQUIRE(pmcsdk_watch("guarded", NULL, 0) == 0);
    write_to(&other, 1000);
}

SCENARIO(names_a_breakpoint)
{
    char events[64];

    (void)snprintf(events, sizeof events, "mem:%p/4:w", (void *)(uintptr_t)&guarded);
    start_with_events(events);
    write_to(&guarded, 100);
}

/* ---- Records that only hardware makes ---- */

/* Puts a ring with this record in place of the first sampler's, until the handler has read it. */
static void play_record(const struct perf_event_header *record)
{
    struct perf_event_mmap_page *ring = (void *)fresh_pages(2);

    start_with_events("alignment-faults/period=5000,addr/,cpu");
    struct sampler *sampler = &this_thread()->events[0].sampler;
    struct perf_event_mmap_page *real = sampler->ring;
    memcpy((char *)ring + page_bytes(), record, record->size);
    ring->data_offset = ring->data_size = page_bytes();
    ring->data_head = record->size;
    sampler->sample_type |= PERF_SAMPLE_WEIGHT;
    STORE(sampler->ring, ring, SEQ_CST);
    while (*(volatile __u64 *)&ring->data_tail == 0)
        spin(1000000);
    STORE(sampler->ring, real, SEQ_CST);
}

SCENARIO(gets_a_precise_record)
{
    const struct {
        struct perf_event_header header;
        uint64_t ip, address, latency;
    } record = {
        {PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER | PERF_RECORD_MISC_EXACT_IP, sizeof record},
        (uintptr_t)write_to + 4,
        (uintptr_t)&guarded,
        321};

    play_record(&record.header);
}

SCENARIO(is_throttled)
{
    const struct {
        struct perf_event_header header;
        uint64_t time, id, stream_id;
    } record = {.header = {PERF_RECORD_THROTTLE, 0, sizeof record}};

    play_record(&record.header);
}

/* ---- Counters in scopes ---- */

static void recurse(char *pages, int levels)
{
    PMC_SCOPE("recursive");
    touch(pages, 1, 0);
    if (levels > 1)
        recurse(pages + page_bytes(), levels - 1);
}

DISTINCT static void *count_in_scopes(void *unused)
{
    char *pages = fresh_pages(3 * PAGES + 10);
    const size_t step = page_bytes();

    for (size_t i = 0; i < 3; i++) {
        PMC_SCOPE("outer");
        {
            PMC_SCOPE("touch");
            touch(pages + i * PAGES * step, PAGES, step);
        }
        {
            PMC_SCOPE("spin");
            spin(20000000);
        }
    }
    recurse(pages + 3 * PAGES * step, 10);
    for (int i = 0; i < 20; i++) {
        PMC_SCOPE("sleep");
        usleep(1000);
    }
    return unused;
}

/* The first round brings in the code, and the stack. */
static void *count_twice(void *unused)
{
    name_thread("counted");
    count_in_scopes(unused);
    REQUIRE(pmcsdk_reset() == 0);
    return count_in_scopes(unused);
}

SCENARIO(counts_in_scopes)
{
    start_profiler();
    pthread_join(launch(count_twice, NULL), NULL);
    REQUIRE(pmcsdk_stop() == 0 && count_perf_descriptors() == 0);
}

static double reads_so_far(void)
{
    char text[512] = "";
    const int fd = open("/proc/thread-self/io", O_RDONLY);

    (void)!read(fd, text, sizeof text - 1);
    close(fd);
    return strstr(text, "syscr: ") != NULL ? strtod(strstr(text, "syscr: ") + 7, NULL) : -1;
}

/* Every tenth call faults ten times, which a fixed stride would always see or never. */
SCENARIO(counts_a_pattern)
{
    enum { CALLS = 20000 };
    char *pages = fresh_pages(CALLS);
    const size_t step = page_bytes();

    start_profiler();
    const double before = reads_so_far();
    for (size_t i = 0; i < CALLS; i++) {
        PMC_SCOPE("call");
        touch(pages + i * step, i % 10 == 0 ? 10 : 0, step);
    }
    fact("reads", before < 0 ? -1 : reads_so_far() - before);
}

static bool must_end;

static void *keep_counting(void *unused)
{
    while (!is_set(&must_end)) {
        PMC_SCOPE("outer");
        PMC_SCOPE("inner");
    }
    return unused;
}

SCENARIO(restarts_while_threads_count)
{
    const pthread_t threads[] = {launch(keep_counting, NULL), launch(keep_counting, NULL)};

    for (int i = 0; i < 30; i++) {
        start_profiler();
        usleep(3000);
        REQUIRE(pmcsdk_stop() == 0 && count_perf_descriptors() == 0);
    }
    set_flag(&must_end);
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
    start_profiler();
    PMC_SCOPE("last");
}

SCENARIO(closes_the_counters)
{
    start_profiler();
    closefrom(3);
    const int own = open("own", O_RDWR | O_CREAT, 0600);
    REQUIRE(write(own, "the host's", 10) == 10 && lseek(own, 0, SEEK_SET) == 0);
    for (int fd = own + 1; fd < 20; fd++)
        REQUIRE(dup(own) == fd);
    {
        PMC_SCOPE("after");
        few();
    }
    REQUIRE(pmcsdk_stop() == 0 && lseek(own, 0, SEEK_CUR) == 0);
    for (int fd = own; fd < 20; fd++)
        REQUIRE(fcntl(fd, F_GETFD) == 0);
}

SCENARIO(computes_in_a_scope)
{
    start_profiler();
    PMC_SCOPE("compute");
    work(200);
}

SCENARIO(fails_to_start)
{
    REQUIRE(pmcsdk_start(NULL) < 0 && count_perf_descriptors() == 0);
    puts(pmcsdk_last_error());
}

static pthread_barrier_t stalling;

/* It only claims to be inside a read, so that the moment is certain. */
static void *stall_in_a_read(void *unused)
{
    STORE(this_thread()->counters.readers, 1, SEQ_CST);
    pthread_barrier_wait(&stalling);
    pthread_barrier_wait(&stalling);
    STORE(this_thread()->counters.readers, 0, SEQ_CST);
    return unused;
}

SCENARIO(stops_during_a_stalled_read)
{
    REQUIRE(pthread_barrier_init(&stalling, NULL, 2) == 0);
    start_profiler();
    const pthread_t thread = launch(stall_in_a_read, NULL);
    pthread_barrier_wait(&stalling);
    REQUIRE(pmcsdk_stop() == 0);
    fact("kept", count_perf_descriptors());
    pthread_barrier_wait(&stalling);
    pthread_join(thread, NULL);
    fact("left", count_perf_descriptors());
}
