// usage: footprint idle-threads|plain-threads|scopes|dump COUNT
//
// Prints what the profiler takes of memory, or of time for a dump.
#include "bench/profiling.h"

#include <atomic>
#include <fstream>
#include <optional>
#include <semaphore.h>
#include <string>
#include <sys/mman.h>
#include <sys/resource.h>
#include <thread>
#include <unistd.h>

namespace
{

// Counted from the page tables, because the kernel's running totals lag.
long ResidentKib()
{
    std::ifstream sums("/proc/self/smaps_rollup");
    std::string word;
    long kib = 0;

    while (sums >> word && word != "Rss:")
        continue;
    Require(!!(sums >> kib), "cannot read the resident size");
    return kib;
}

// Each has been in a scope, and has run for long enough to be sampled.
void IdleThreads(long count)
{
    static sem_t ready;
    const long before = ResidentKib();

    sem_init(&ready, 0, 0);
    for (long i = 0; i < count; i++) {
        std::thread([] {
            PMC_SCOPE("idle");
            while (Seconds(CLOCK_THREAD_CPUTIME_ID) < 0.015)
                continue;
            sem_post(&ready);
            pause();
        }).detach();
        sem_wait(&ready);
    }
    printf("%f\n", double(ResidentKib() - before) / double(count));
}

// After a tenth of them, and after all.
void Scopes(long count)
{
    for (int tenth = 1; tenth <= 10; tenth++) {
        for (long i = 0; i < count / 20; i++) {
            PMC_SCOPE("outer");
            PMC_SCOPE("inner");
        }
        if (tenth == 1 || tenth == 10)
            printf("%ld\n", ResidentKib());
    }
}

// The bits of `path` choose the callers. The leaf's page fault is a sample.
template <int Side>
__attribute__((noinline)) void Descend(int levels, long path, volatile char *page)
{
    if (levels == 0)
        *page = Side;
    else if (path % 2 == 0)
        Descend<0>(levels - 1, path / 2, page);
    else
        Descend<1>(levels - 1, path / 2, page);
}

long Sleeps()
{
    rusage usage = {};

    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

// Prints its seconds, and how often another thread was made to wait meanwhile.
void Dump(long stacks)
{
    std::atomic<bool> is_done = false;
    long sleeps = 0;

    for (long path = 0; path < stacks; path++) {
        alignas(4096) static char page[4096];

        madvise(page, sizeof page, MADV_DONTNEED);
        Descend<0>(20, path, page);
        if (path % 50 == 0)
            usleep(1000); // for the collector
    }
    std::thread host([&] {
        for (sleeps = Sleeps(); !is_done;) {
            PMC_SCOPE("meanwhile");
        }
        sleeps = Sleeps() - sleeps;
    });
    const double start = Seconds();
    RequireSuccess(pmcsdk_dump("dump.txt,dump.html,dump.pb.gz"));
    const double seconds = Seconds() - start;
    is_done = true;
    host.join();
    RequireSuccess(pmcsdk_dump("dump.folded"));
    printf("%f\n%ld\n", seconds, sleeps);
}

} // namespace

int main(int count, char **arguments)
{
    Require(count == 3, "usage: footprint idle-threads|plain-threads|scopes|dump COUNT");
    const std::string what = arguments[1];
    const long amount = std::stol(arguments[2]);
    pmcsdk_options options = Options();
    std::optional<Profiling> profiling;

    options.events = what == "dump" ? "page-faults/period=1/" : "cpu";
    if (what != "plain-threads")
        profiling.emplace(options);
    (what == "dump" ? Dump : what == "scopes" ? Scopes : IdleThreads)(amount);
}
